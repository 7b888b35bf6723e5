"""Rows and centers as the filter reads them.

Both are staged alike: moved to the frame's origin, scaled, and narrowed to 32-bit words. A word
is one float32 or, for wide rows, two int16, which multiply twice as fast.
"""

from typing import NamedTuple

import numpy as np

from kentroid.block import Array
from kentroid.kernels.compiler import kernel, step
from kentroid.kernels.vector import (
    LANES,
    Vector,
    broadcast,
    convert,
    holds_floats,
    item,
    load,
    load_first,
    multiply_add,
    round_to_pairs,
    store,
    total,
)

TILE = 2 * LANES
"""Rows scored together, one to a lane."""
INT16_NORM = 32767.0
"""The length of a row in int16. The product of two such rows fits an int32."""


class Staged(NamedTuple):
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
        length = np.sqrt(norm + np.float32(1e-30))
        staged.units[place] = length * np.float32(1 / INT16_NORM)
        for column in range(0, rows.shape[1], LANES):
            values = _framed(rows, row, column, origin, scale) * (np.float32(INT16_NORM) / length)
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
