"""The filter: rough squared distances from a tile of rows to a group of centers.

A score lies within `slack * (|row|² + |center|²)` of the truth, whatever the rounding.
"""

from typing import Any, NamedTuple

import numpy as np

from kentroid.block import Array
from kentroid.kernels.compiler import step
from kentroid.kernels.rowwise import prefetch_row
from kentroid.kernels.staging import TILE, Staged, frame_tile, stage_row
from kentroid.kernels.vector import (
    MASK,
    Vector,
    add_products,
    bits,
    broadcast,
    convert,
    gather,
    holds_floats,
    item,
    load,
    low_bits,
    maximum,
    minimum,
    next_bit,
    reinterpret,
    sqrt,
    store,
    transpose,
    zeros_like,
)

PANEL = 5
"""Centers scored together: a tile by a panel fills ten of the sixteen AVX2 registers."""
CHUNK = 512
"""Rows staged together: they stay in cache while every group is scored."""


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


class Tiles(NamedTuple):
    """The filter's buffers, for one chunk of rows."""

    origin: Array
    """The frame's, in the rows' precision."""
    places: Array
    """The rows of the chunk that are to be scored."""
    staged: Staged
    raw: Array
    """A tile in the rows' precision."""
    words: Array
    scores: Array


@step
def select(lower: Array, upper: Array, size: int, places: Array) -> int:
    """List the rows where `lower <= upper`, and repeat the last to fill its tile."""
    count = np.uint64(0)
    for first in range(0, size, MASK):
        crossed = bits(load(lower, first, MASK) <= load(upper, first, MASK))
        crossed &= low_bits(size - first)
        while crossed:
            offset, crossed = next_bit(crossed)
            places[count] = first + offset
            count += np.uint64(1)
    store(places, count, broadcast(places[np.int64(count) - 1], TILE))
    return int(np.int64(count))


@step
def stage_listed(rows: Array, count: int, scale: float, tiles: Tiles) -> None:
    """Rounding to int16 is done once for all groups. float32 tiles are staged as they are used."""
    if not holds_floats(tiles.words):
        for place, row in enumerate(tiles.places[:count]):
            prefetch_row(rows, item(tiles.places, place + 2))
            stage_row(rows, row, tiles.origin, scale, tiles.staged, row)


@step
def score_listed(
    rows: Array, first: int, targets: Targets, slot: int, count: int, tiles: Tiles
) -> Vector:
    """Score the listed rows from `first` on against `count` centers. Returns the rows' norms."""
    places = load(tiles.places, first, TILE)
    if holds_floats(tiles.words):
        transpose(rows, places, tiles.raw, targets.depth)
        if rows.strides[0] > 16:  # Narrower rows share lines, which the hardware fetches ahead.
            for place in range(first + TILE, first + 2 * TILE):
                prefetch_row(rows, item(tiles.places, place))
        norms = units = frame_tile(
            tiles.raw, targets.depth, tiles.origin, targets.scale, tiles.words
        )
    else:
        transpose(tiles.staged.words, places, tiles.words, tiles.staged.words.shape[1])
        norms, units = gather(tiles.staged.norms, places), gather(tiles.staged.units, places)
    _score_tile(tiles.words, targets.depth, units, targets.staged, slot, count, tiles.scores)
    return norms


@step
def _score_tile(
    tile: Array, depth: int, units: Vector, centers: Staged, first: int, count: int, scores: Array
) -> None:
    """Store |c|² - 2 x·c for `count` centers from `first` on."""
    for done in range(0, count, PANEL):
        panel = _dot_panel(tile, depth, centers.words, first + done)
        for member in range(PANEL):
            center, dots = first + done + member, convert(panel[member], np.float32)
            if not holds_floats(tile):
                dots = dots * units * item(centers.units, center)
            store(scores, (0, (done + member) * TILE), dots + item(centers.norms, center))


@step
def _dot_panel(tile: Array, depth: int, words: Array, center: int) -> Any:
    a = b = c = d = e = zeros_like(tile, TILE)
    for word in range(depth):
        rows = load(tile, (0, word * TILE), TILE)
        a = add_products(a, rows, item(words, (center, word)))
        b = add_products(b, rows, item(words, (center + 1, word)))
        c = add_products(c, rows, item(words, (center + 2, word)))
        d = add_products(d, rows, item(words, (center + 3, word)))
        e = add_products(e, rows, item(words, (center + 4, word)))
    return a, b, c, d, e


@step
def rank_scores(scores: Array, count: int, base: Vector, mask: int) -> tuple[Vector, ...]:
    """Each row's best and second-best key: a score plus `base`, and the center's number.

    Positive floats sort as their bits do, and integer comparisons are the faster. The center's
    number takes the low bits that `mask` covers, which rounds the score down.
    """
    best = second = reinterpret(broadcast(np.float32(np.inf), TILE), np.int32)
    number = broadcast(np.int32(0), TILE)
    for center in range(count):
        key = reinterpret(load(scores, (0, center * TILE), TILE) + base, np.int32) & ~mask | number
        best, second = minimum(key, best), minimum(maximum(key, best), second)
        number = number + 1
    return best, second


@step
def key_distance(key: Vector, mask: int) -> Vector:
    return sqrt(maximum(reinterpret(key & ~mask, np.float32), 0))


@step
def key_center(key: Vector, mask: int, first: int) -> Vector:
    return reinterpret((key & mask) + first, np.uint32)
