"""Every squared distance between two sets of rows, by direct differences."""

from kentroid.block import Array
from kentroid.kernels.compiler import kernel, step
from kentroid.kernels.vector import LANES, Vector, load, multiply_add, store, zeros_like

STRIP = 2 * LANES
"""Rows measured together, one to a lane."""


@kernel
def squared_distances(centers: Array, rows: Array, strip: Array, out: Array) -> None:
    """Fill `out`, centers by rows padded to whole strips. `strip` is a buffer, columns by STRIP."""
    last = len(centers) - 1
    for start in range(0, len(rows), STRIP):
        for lane in range(STRIP):
            row = min(start + lane, len(rows) - 1)
            for column in range(rows.shape[1]):
                strip[column, lane] = rows[row, column]
        for first in range(0, len(centers), 4):
            four = first, min(first + 1, last), min(first + 2, last), min(first + 3, last)
            a = b = c = d = zeros_like(strip, STRIP)
            for column in range(rows.shape[1]):
                values = load(strip, (column, 0), STRIP)
                a = _add_square(a, values - centers[four[0], column])
                b = _add_square(b, values - centers[four[1], column])
                c = _add_square(c, values - centers[four[2], column])
                d = _add_square(d, values - centers[four[3], column])
            for member, losses in enumerate((a, b, c, d)):
                store(out, (four[member], start), losses)


@step
def _add_square(squares: Vector, gap: Vector) -> Vector:
    return multiply_add(gap, gap, squares)
