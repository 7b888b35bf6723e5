"""The truly nearest center of each row, with as little arithmetic as bounds and the filter allow.

Centers come in groups. Each row keeps an upper bound on the distance to its own center, and for
each group a lower bound on the distances to the others (Yinyang; with one group, Hamerly). Only
where the bounds cross is a group scored, and only where scores come within their error of each
other is a distance measured exactly. Bounds are float32, in the frame's scale, rounded outward.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from kentroid.block import Array
from kentroid.kernels.compiler import kernel, step
from kentroid.kernels.rowwise import exact_loss
from kentroid.kernels.scores import TILE, Staged, fill_tile, score_tile, stage_row
from kentroid.kernels.vector import bits, gather, load, maximum, minimum, sqrt, store

CHUNK = 512
"""Rows staged together: they stay in cache while every group is scored."""
MASK = 64
"""Rows whose bounds are compared together. Bounds are padded to a multiple of it."""

_UP, _DOWN = np.float32(1 + 2**-21), np.float32(1 - 2**-21)
_UNDERFLOW = np.float32(2**-100)
_FARTHEST = np.float32(2**62)


class Targets(NamedTuple):
    """The centers, sorted into groups of equal size. A center's place in that order is its slot."""

    exact: Array
    numbers: Array
    """The cluster number in each slot, which decides ties."""
    staged: Staged
    scale: float
    slack: float
    depth: int
    """Words a row."""
    group_size: int


class Bounds(NamedTuple):
    """What a block remembers between passes."""

    slots: Array
    upper: Array
    lower: Array
    """Groups by rows."""
    stale: Array
    """The slots whose members or center have changed since they were summed."""


class Workspace(NamedTuple):
    """Buffers for one chunk of rows. A row's position in the chunk is its place."""

    staged: Staged
    places: Array
    least: Array
    """The least lower bound over the groups."""
    floor: Array
    """A lower bound on the distance to the row's own center."""
    tile: Array
    scores: Array
    nearest: Array
    ranges: Array
    """For each lane: how near and how far its best center may be, and how near the others."""


@kernel
def drifts(
    old: Array, new: Array, scale: float, group_size: int, drift: Array, group_drift: Array
) -> None:
    """How far each center has moved, and the farthest in each group."""
    for slot in range(len(new)):
        moved = False
        for column in range(new.shape[1]):
            moved |= new[slot, column] != old[slot, column]
        drift[slot] = _above(exact_loss(new, slot, old, slot), scale) if moved else 0
        group_drift[slot // group_size] = max(group_drift[slot // group_size], drift[slot])


@kernel
def assign(
    rows: Array,
    origin: Array,
    targets: Targets,
    drift: Array,
    group_drift: Array,
    bounds: Bounds,
    work: Workspace,
) -> bool:
    """Bring the slots up to date. Returns False if a row is not at a finite distance."""
    finite = True
    groups = len(group_drift)
    for slot in range(len(drift)):
        bounds.stale[slot] |= drift[slot] > 0
    for start in range(0, len(rows), CHUNK):
        size = min(CHUNK, len(rows) - start)
        _loosen(bounds, drift, group_drift, start, size, work.least)
        count = _select(work.least, bounds.upper[start:], size, work.places)
        if groups > 1:
            _tighten(rows, targets, bounds, start, count, work)
            count = _select(work.least, bounds.upper[start:], size, work.places)
        for place in work.places[:count]:
            stage_row(rows, start + place, origin, targets.scale, work.staged, place)
        for group in range(groups):
            if groups > 1:
                count = _select(
                    bounds.lower[group, start:], bounds.upper[start:], size, work.places
                )
            for first in range(0, count, TILE):
                _score(targets, group, first, work)
                for lane in range(min(TILE, count - first)):
                    place = work.places[first + lane]
                    if not _settle(targets, group, bounds, start + place, place, lane, work):
                        finite &= _recheck(
                            rows, targets, group, bounds, start + place, place, lane, work
                        )
    return finite


@step
def _loosen(
    bounds: Bounds, drift: Array, group_drift: Array, start: int, size: int, least: Array
) -> None:
    """Widen the bounds by as much as the centers have moved."""
    for row in range(start, start + size, TILE):
        moved = gather(drift, load(bounds.slots, row, TILE))
        store(bounds.upper, row, (load(bounds.upper, row, TILE) + moved) * _UP)
    least[:] = np.inf
    for group in range(len(group_drift)):
        for place in range(0, size, TILE):
            at = (group, start + place)
            lower = (load(bounds.lower, at, TILE) - group_drift[group]) * _DOWN
            store(bounds.lower, at, lower)
            store(least, place, minimum(lower, load(least, place, TILE)))


@step
def _select(lower: Array, upper: Array, size: int, places: Array) -> int:
    """List the places where the bounds cross."""
    count = np.uint64(0)
    for first in range(0, size, MASK):
        crossed = bits(load(lower, first, MASK) <= load(upper, first, MASK))
        crossed &= ~np.uint64(0) >> np.uint64(max(first + MASK - size, 0))
        while crossed:
            places[count] = np.uint64(first) + trailing_zeros(crossed)
            count += np.uint64(1)
            crossed &= crossed - np.uint64(1)
    return int(np.int64(count))


@step
def _tighten(
    rows: Array, targets: Targets, bounds: Bounds, start: int, count: int, work: Workspace
) -> None:
    """Measure the listed rows against their own centers. A row that has none keeps its bounds."""
    for place in work.places[:count]:
        row = start + place
        work.floor[place] = _FARTHEST
        if bounds.upper[row] < np.inf:
            loss = exact_loss(rows, row, targets.exact, bounds.slots[row])
            bounds.upper[row] = _above(loss, targets.scale)
            work.floor[place] = _below(loss, targets.scale)


@step
def _score(targets: Targets, group: int, first: int, work: Workspace) -> None:
    """Score the next TILE listed rows against a group, and turn the scores into distance ranges."""
    places = load(work.places, first, TILE)
    fill_tile(work.tile, work.staged.words, work.places, first)
    slot = group * targets.group_size
    nearest, best, second = score_tile(
        work.tile,
        targets.depth,
        gather(work.staged.units, places),
        targets.staged,
        slot,
        min(slot + targets.group_size, len(targets.numbers)),
        work.scores,
    )
    norms = gather(work.staged.norms, places)
    base = norms - norms * targets.slack - _UNDERFLOW
    error = (norms + gather(targets.staged.norms, nearest)) * (2.5 * targets.slack) + 2 * _UNDERFLOW
    store(work.nearest, 0, nearest)
    store(work.ranges, (0, 0), minimum(sqrt(maximum(best + base, 0)), _FARTHEST))
    store(work.ranges, (1, 0), sqrt(best + base + error))
    store(work.ranges, (2, 0), minimum(sqrt(maximum(second + base, 0)), _FARTHEST))


@step
def _settle(
    targets: Targets, group: int, bounds: Bounds, row: int, place: int, lane: int, work: Workspace
) -> bool:
    """Decide between a row's center and the group's best, if the ranges leave no doubt."""
    near, far, others = work.ranges[0, lane], work.ranges[1, lane], work.ranges[2, lane]
    if near > bounds.upper[row]:
        bounds.lower[group, row] = near
        return True
    inside = _in_group(targets, bounds.slots[row], group)
    if not (others > far and (inside or far < work.floor[place])):
        return False
    if not inside:
        _release(targets, bounds, row, work.floor[place])
    _move(bounds, row, work.nearest[lane])
    bounds.upper[row], work.floor[place], bounds.lower[group, row] = far, near, others
    return True


@step
def _recheck(
    rows: Array,
    targets: Targets,
    group: int,
    bounds: Bounds,
    row: int,
    place: int,
    lane: int,
    work: Workspace,
) -> bool:
    """Measure the row's center, and every center of the group whose score leaves it a chance."""
    holder = winner = int(np.int64(bounds.slots[row]))
    held = least = exact_loss(rows, row, targets.exact, holder)
    far, reach = work.ranges[1, lane], _above(held, targets.scale)
    reach = far if far < reach else reach
    base = work.staged.norms[place] - work.staged.norms[place] * targets.slack - _UNDERFLOW
    runner_up, unmeasured = np.inf, np.float64(_FARTHEST) ** 2
    first = group * targets.group_size
    for slot in range(first, min(first + targets.group_size, len(targets.numbers))):
        rough = work.scores[slot - first, lane] + base
        if slot == holder:
            continue
        if rough > reach * reach:
            unmeasured = min(unmeasured, rough)
            continue
        loss = exact_loss(rows, row, targets.exact, slot)
        if loss < least or (loss == least and targets.numbers[slot] < targets.numbers[winner]):
            loss, least, winner = (np.inf if winner == holder else least), loss, slot
        runner_up = min(runner_up, loss)
    bounds.lower[group, row] = min(_below(runner_up, targets.scale), _below(unmeasured, 1.0))
    if winner != holder:
        _release(targets, bounds, row, _below(held, targets.scale))
        _move(bounds, row, winner)
    bounds.upper[row], work.floor[place] = (
        _above(least, targets.scale),
        _below(least, targets.scale),
    )
    return bool(least < np.inf)


@step
def _in_group(targets: Targets, slot: int, group: int) -> bool:
    return bool(np.uint64(slot - group * targets.group_size) < np.uint64(targets.group_size))


@step
def _release(targets: Targets, bounds: Bounds, row: int, distance: float) -> None:
    """Count the row's center among the others of its group."""
    group = bounds.slots[row] // np.uint32(targets.group_size)
    bounds.lower[group, row] = min(bounds.lower[group, row], distance)


@step
def _move(bounds: Bounds, row: int, slot: int) -> None:
    if slot != bounds.slots[row]:
        bounds.stale[bounds.slots[row]] = bounds.stale[slot] = True
        bounds.slots[row] = slot


@step
def _above(loss: float, scale: float) -> float:
    distance = np.sqrt(loss) * scale * _UP + _UNDERFLOW
    return float(distance if distance < _FARTHEST else np.inf)


@step
def _below(loss: float, scale: float) -> float:
    distance = np.sqrt(loss) * scale * _DOWN - _UNDERFLOW
    return float(distance if distance < _FARTHEST else _FARTHEST)
