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
    load,
    load_first,
    maximum,
    minimum,
    multiply_add,
    round_to_pairs,
    store,
    total,
    transpose,
    where,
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
        staged.units[center] = 1
        stage_row(centers, center, origin, scale, staged, center)
        staged.units[center] *= -2
        staged.norms[center] *= 1 - slack
        if not staged.norms[center] < 2.0**120:
            # Too far out for float32: this score is always the best, and is always rechecked.
            staged.norms[center] = -np.inf
            staged.words[center] = 0
            staged.units[center] = 0


@step
def fill_tile(tile: Array, words: Array, places: Array, first: int) -> None:
    """Lay out TILE staged rows word by word."""
    for half in range(0, TILE, LANES):
        rows = load(places, first + half, LANES)
        for word in range(0, words.shape[1], LANES):
            transpose(tile, (word, half), words, rows, word)


@step
def score_tile(
    tile: Array, depth: int, units: Vector, centers: Staged, first: int, last: int, scores: Array
) -> tuple[Vector, Vector, Vector]:
    """Store each |c|² - 2 x·c, and return each row's best center, its score and the second best."""
    infinite = broadcast(np.float32(np.inf), TILE)
    ranking = broadcast(np.uint32(first), TILE), infinite, infinite
    for center in range(first, last, PANEL):
        panel = _dot_panel(tile, depth, centers.words, center)
        for member in range(PANEL):
            unit, norm = centers.units[center + member], centers.norms[center + member]
            dots = convert(panel[member], np.float32)
            score = multiply_add(dots if holds_floats(tile) else dots * units, unit, norm)
            store(scores, (center + member - first, 0), score)
            ranking = _rank(ranking, center + member, score)
    return ranking


@step
def _dot_panel(tile: Array, depth: int, words: Array, center: int) -> Any:
    a = b = c = d = e = zeros_like(tile, TILE)
    for word in range(depth):
        rows = load(tile, (word, 0), TILE)
        a = add_products(a, rows, words[np.uint64(center), word])
        b = add_products(b, rows, words[np.uint64(center + 1), word])
        c = add_products(c, rows, words[np.uint64(center + 2), word])
        d = add_products(d, rows, words[np.uint64(center + 3), word])
        e = add_products(e, rows, words[np.uint64(center + 4), word])
    return a, b, c, d, e


@step
def _rank(ranking: Any, center: int, score: Vector) -> Any:
    nearest, best, second = ranking
    nearest = where(score < best, center, nearest)
    return nearest, minimum(score, best), minimum(maximum(score, best), second)
