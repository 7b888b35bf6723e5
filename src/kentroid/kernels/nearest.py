"""The truly nearest center of each row, with as little arithmetic as bounds and the filter allow.

Centers come in groups. Each row keeps an upper bound on the distance to its own center, and for
each group a lower bound on the distances to the others (Yinyang; with one group, Hamerly). Only
where the bounds cross is a group scored, and only where scores come within their error of each
other is a distance measured exactly. Bounds are float32, in the frame's scale, rounded outward.
"""

from typing import Any, NamedTuple

import numpy as np

from kentroid.block import Array
from kentroid.kernels.compiler import kernel, step
from kentroid.kernels.rowwise import exact_loss
from kentroid.kernels.scores import TILE, Staged, frame_tile, rank_scores, score_tile, stage_row
from kentroid.kernels.vector import (
    MASK,
    Vector,
    absolute,
    bits,
    broadcast,
    gather,
    holds_floats,
    item,
    load,
    low_bits,
    maximum,
    minimum,
    next_bit,
    reinterpret,
    scatter,
    sqrt,
    store,
    transpose,
)

CHUNK = 512
"""Rows staged together: they stay in cache while every group is scored."""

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
    mask: int
    """Enough low bits to number the centers of a group."""
    drift: Array
    """How far each center has moved since the last pass."""
    group_drift: Array


class Bounds(NamedTuple):
    """What a block remembers between passes."""

    slots: Array
    upper: Array
    lower: Array
    """Chunks by groups by rows."""


class Workspace(NamedTuple):
    """Buffers for one chunk of rows."""

    origin: Array
    """The frame's, in the rows' precision."""
    staged: Staged
    places: Array
    """The rows of the chunk that need work."""
    least: Array
    """The least lower bound over the groups."""
    floor: Array
    """A lower bound on the distance to the row's own center."""
    raw: Array
    """A tile in the rows' precision."""
    tile: Array
    scores: Array
    nearest: Array
    ranges: Array
    """For each lane: how near and how far its best center may be, how near the others,
    and what turns its scores into lower bounds."""


@kernel
def measure_drift(old: Array, targets: Targets) -> None:
    """How far each center has moved, and the farthest in each group."""
    for slot in range(len(old)):
        drift = _above(exact_loss(old, slot, targets.exact, slot), targets.scale)
        group = slot // targets.group_size
        targets.drift[slot], targets.group_drift[group] = (
            drift,
            max(targets.group_drift[group], drift),
        )


@kernel
def assign(rows: Array, targets: Targets, bounds: Bounds, work: Workspace) -> bool:
    """Bring the slots up to date. Returns False if a row is not at a finite distance."""
    finite = True
    groups = len(targets.group_drift)
    for start in range(0, len(rows), CHUNK):
        chunk, slots, upper = (
            rows[start : start + CHUNK],
            bounds.slots[start:],
            bounds.upper[start:],
        )
        local = Bounds(slots, upper, bounds.lower[start // CHUNK])
        _loosen(targets, local, len(chunk), work.least)
        count = _select(work.least, upper, len(chunk), work.places)
        if groups > 1:
            _tighten(chunk, targets, local, count, work)
            count = _select(work.least, upper, len(chunk), work.places)
        if not holds_floats(work.tile):
            for place in work.places[:count]:
                stage_row(chunk, place, work.origin, targets.scale, work.staged, place)
        for group in range(groups):
            if groups > 1:
                count = _select(local.lower[group], upper, len(chunk), work.places)
            for first in range(0, count, TILE):
                pending = _score(chunk, targets, group, local, first, work)
                pending &= low_bits(min(count - first, TILE))
                while pending:
                    lane, pending = next_bit(pending)
                    place = item(work.places, first + lane)
                    if not _settle(targets, group, local, place, lane, work):
                        finite &= _recheck(chunk, targets, group, local, place, lane, work)
    return finite


@step
def _loosen(targets: Targets, bounds: Bounds, size: int, least: Array) -> None:
    """Widen the bounds by as much as the centers have moved."""
    for row in range(0, size, TILE):
        moved = gather(targets.drift, load(bounds.slots, row, TILE))
        store(bounds.upper, row, (load(bounds.upper, row, TILE) + moved) * _UP)
        lowest = broadcast(_FARTHEST, TILE)
        for group in range(len(bounds.lower)):
            lower = (load(bounds.lower, (group, row), TILE) - targets.group_drift[group]) * _DOWN
            store(bounds.lower, (group, row), lower)
            lowest = minimum(lower, lowest)
        store(least, row, lowest)


@step
def _select(lower: Array, upper: Array, size: int, places: Array) -> int:
    """List the rows whose bounds cross, and repeat the last to fill its tile."""
    count = np.uint64(0)
    for first in range(0, size, MASK):
        crossed = bits(load(lower, first, MASK) <= load(upper, first, MASK)) & low_bits(
            size - first
        )
        while crossed:
            offset, crossed = next_bit(crossed)
            places[count] = first + offset
            count += np.uint64(1)
    store(places, count, broadcast(places[np.int64(count) - 1], TILE))
    return int(np.int64(count))


@step
def _tighten(rows: Array, targets: Targets, bounds: Bounds, count: int, work: Workspace) -> None:
    """Measure the listed rows against their own centers. A row that has none keeps its bounds."""
    for row in work.places[:count]:
        work.floor[row] = _FARTHEST
        if bounds.upper[row] < np.inf:
            loss = exact_loss(rows, row, targets.exact, bounds.slots[row])
            bounds.upper[row] = _above(loss, targets.scale)
            work.floor[row] = _below(loss, targets.scale)


@step
def _score(
    rows: Array, targets: Targets, group: int, bounds: Bounds, first: int, work: Workspace
) -> Any:
    """Score the next tile of listed rows against a group. Returns the unsettled lanes."""
    places = load(work.places, first, TILE)
    if holds_floats(work.tile):
        transpose(rows, places, work.raw, targets.depth)
        norms = units = frame_tile(work.raw, targets.depth, work.origin, targets.scale, work.tile)
    else:
        transpose(work.staged.words, places, work.tile, work.staged.words.shape[1])
        norms, units = gather(work.staged.norms, places), gather(work.staged.units, places)
    slot = group * targets.group_size
    count = min(targets.group_size, len(targets.numbers) - slot)
    score_tile(work.tile, targets.depth, units, targets.staged, slot, count, work.scores)
    nearest, near, far, others = _ranges(targets, slot, count, norms, work)
    if len(bounds.lower) > 1:
        scatter(bounds.lower[group], places, near)
        return bits(near <= gather(bounds.upper, places))
    scatter(bounds.slots, places, nearest)
    scatter(bounds.upper, places, far)
    scatter(bounds.lower[0], places, others)
    return ~bits(far < others)


@step
def _ranges(
    targets: Targets, slot: int, count: int, norms: Vector, work: Workspace
) -> tuple[Vector, ...]:
    """Turn a tile's scores into ranges of distance that hold whatever the rounding."""
    base = norms - norms * targets.slack - _UNDERFLOW
    member, best, second = rank_scores(work.scores, count, base, targets.mask)
    nearest, best = reinterpret(member + slot, np.uint32), maximum(best, 0)
    error = (norms + absolute(gather(targets.staged.norms, nearest))) * (2.5 * targets.slack)
    near = minimum(sqrt(best), _FARTHEST)
    far = minimum(sqrt(best * (1 + targets.mask * 2.0**-22) + error + 2 * _UNDERFLOW), np.inf)
    others = minimum(sqrt(maximum(second, 0)), _FARTHEST)
    store(work.nearest, 0, nearest)
    for line, values in enumerate((near, far, others, base)):
        store(work.ranges, (line, 0), values)
    return nearest, near, far, others


@step
def _settle(
    targets: Targets, group: int, bounds: Bounds, row: int, lane: int, work: Workspace
) -> bool:
    """Give the row to the group's best center, if the ranges leave no doubt."""
    near, far, others = work.ranges[0, lane], work.ranges[1, lane], work.ranges[2, lane]
    inside = 0 <= bounds.slots[row] - group * targets.group_size < targets.group_size
    if not (far < others and (inside or far < work.floor[row])):
        return False
    if not inside:
        _release(targets, bounds, row, work.floor[row])
    bounds.slots[row] = work.nearest[lane]
    bounds.upper[row], work.floor[row], bounds.lower[group, row] = far, near, others
    return True


@step
def _recheck(
    rows: Array, targets: Targets, group: int, bounds: Bounds, row: int, lane: int, work: Workspace
) -> bool:
    """Measure the row's center, and every center of the group whose score leaves it a chance."""
    holder = winner = int(np.int64(bounds.slots[row]))
    held = least = exact_loss(rows, row, targets.exact, holder)
    reach = min(np.float64(work.ranges[1, lane]), _above(held, targets.scale)) ** 2
    runner_up, unmeasured = np.inf, _FARTHEST * _FARTHEST
    first, base = group * targets.group_size, work.ranges[3, lane]
    for slot in range(first, min(first + targets.group_size, len(targets.numbers))):
        rough = item(work.scores, (slot - first, lane)) + base
        if slot == holder:
            continue
        if rough > reach:
            unmeasured = min(unmeasured, rough)
            continue
        loss = exact_loss(rows, row, targets.exact, slot)
        if loss < least or (loss == least and targets.numbers[slot] < targets.numbers[winner]):
            loss, least, winner = (np.inf if winner == holder else least), loss, slot
        runner_up = min(runner_up, loss)
    bounds.lower[group, row] = min(_below(runner_up, targets.scale), _below(float(unmeasured), 1.0))
    if winner != holder:
        _release(targets, bounds, row, _below(held, targets.scale))
    bounds.slots[row] = winner
    bounds.upper[row], work.floor[row] = _above(least, targets.scale), _below(least, targets.scale)
    return bool(least < np.inf)


@step
def _release(targets: Targets, bounds: Bounds, row: int, distance: float) -> None:
    """Count the row's center among the others of its group."""
    group = bounds.slots[row] // np.uint32(targets.group_size)
    bounds.lower[group, row] = min(bounds.lower[group, row], distance)


@step
def _above(loss: float, scale: float) -> float:
    distance = np.sqrt(loss) * scale * _UP + _UNDERFLOW
    return float(distance if distance < _FARTHEST else np.inf)


@step
def _below(loss: float, scale: float) -> float:
    distance = np.sqrt(loss) * scale * _DOWN - _UNDERFLOW
    return float(distance if distance < _FARTHEST else _FARTHEST)
