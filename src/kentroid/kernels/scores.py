"""The filter: rough squared distances from a tile of rows to a group of centers.

Rows and centers are staged alike: moved to the frame's origin, scaled, and narrowed to 32-bit
words. A word is one float32 or, for wide rows, two int16, which multiply twice as fast.
A score lies within `slack * (|row|² + |center|²)` of the truth, whatever the rounding.
"""

from typing import Any, NamedTuple

import numpy as np

from kentroid.block import Array
from kentroid.kernels.compiler import kernel, step
from kentroid.kernels.vector import (
    LANES,
    Vector,
    add_products,
    broadcast,
    convert,
    holds_floats,
    item,
    load,
    load_first,
    maximum,
    minimum,
    multiply_add,
    reinterpret,
    round_to_pairs,
    store,
    total,
    zeros_like,
)

TILE = 2 * LANES
"""Rows scored together, one to a lane."""
PANEL = 5
"""Centers scored together: a tile by a panel fills ten of the sixteen AVX2 registers."""
INT16_NORM = 32767.0
"""The length of a row in int16. The product of two such rows fits an int32."""


class Staged(NamedTuple):
    """Rows or centers as the filter reads them."""

    words: Array
    norms: Array
    """Squared lengths."""
    units: Array
    """What one step of a word is worth."""


@step
def _framed(rows: Array, row: int, column: int, origin: Array, scale: float) -> Vector:
    remaining = rows.shape[1] - column
    if remaining >= LANES:
        values = load(rows, (row, column), LANES)
    else:
        values = load_first(rows, (row, column), LANES, remaining)
    return convert((values - load(origin, column, LANES)) * scale, np.float32)


@step
def stage_row(
    rows: Array, row: int, origin: Array, scale: float, staged: Staged, place: int
) -> None:
    even = odd = broadcast(np.float32(0), LANES)
    for column in range(0, rows.shape[1], LANES):
        values = _framed(rows, row, column, origin, scale)
        even, odd = odd, multiply_add(values, values, even)
        if holds_floats(staged.words):
            store(staged.words, (place, column), values)
    norm = staged.norms[place] = total(even + odd)
    if not holds_floats(staged.words):
        unit = staged.units[place] = np.sqrt(norm + 1e-30) / INT16_NORM
        for column in range(0, rows.shape[1], LANES):
            values = _framed(rows, row, column, origin, scale) * (1 / unit)
            store(staged.words, (place, column // 2), round_to_pairs(values))


@kernel
def stage_centers(
    centers: Array, origin: Array, scale: float, slack: float, staged: Staged
) -> None:
    """Stage centers, and fold in the constants of |c|² - 2 x·c. Their norms become lower bounds."""
    for center in range(len(centers)):
        stage_row(centers, center, origin, -2 * scale, staged, center)
        staged.norms[center] *= (1 - slack) / 4
        if not staged.norms[center] < 2.0**120:
            # Too far out for float32: this score is always the best, and is always rechecked.
            staged.norms[center] = -np.inf
            staged.words[center] = 0
            staged.units[center] = 0


@step
def frame_tile(raw: Array, width: int, origin: Array, scale: float, tile: Array) -> Vector:
    """Stage a tile of raw rows as float32, a column at a time, and return their norms."""
    norms = broadcast(np.float32(0), TILE)
    for column in range(width):
        values = convert((load(raw, (column, 0), TILE) - item(origin, column)) * scale, np.float32)
        store(tile, (column, 0), values)
        norms = multiply_add(values, values, norms)
    return norms


@step
def score_tile(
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
    """Each row's best center, and its best and second-best scores plus `base`, rounded down.

    Positive floats sort as their bits do, and integer comparisons are the faster. The center's
    number rides in the low bits that `mask` covers.
    """
    best = second = reinterpret(broadcast(np.float32(np.inf), TILE), np.int32)
    number = broadcast(np.int32(0), TILE)
    for center in range(count):
        key = reinterpret(load(scores, (0, center * TILE), TILE) + base, np.int32) & ~mask | number
        best, second = minimum(key, best), minimum(maximum(key, best), second)
        number = number + 1
    return (
        best & mask,
        reinterpret(best & ~mask, np.float32),
        reinterpret(second & ~mask, np.float32),
    )
