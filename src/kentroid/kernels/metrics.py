"""Distances that are a sum of one term a column, for dense and for sparse rows."""

import numpy as np

from kentroid.block import Array
from kentroid.kernels.compiler import kernel, step
from kentroid.kernels.pairwise import STRIP
from kentroid.kernels.vector import (
    DOUBLES,
    Vector,
    absolute,
    broadcast,
    convert,
    item,
    load,
    load_first,
    multiply_add,
    sqrt,
    store,
    total,
    transpose,
    where,
    zeros_like,
)

SQUARES, GAPS, MISMATCHES = range(3)
"""What a column adds: its squared difference, its absolute difference, or one if it differs."""

SPAN = 4 * DOUBLES
"""Centers that a sparse row meets together, one to a lane."""
_NOISE = 2.0**-47
"""A sparse distance below this share of the center's own length is only rounding."""


@step
def _add_term(sums: Vector, gap: Vector, term: int) -> Vector:
    if term == SQUARES:
        return multiply_add(gap, gap, sums)
    if term == GAPS:
        return sums + absolute(gap)
    return where(gap == 0.0, sums, sums + 1.0)


@step
def _add_columns(
    sums: tuple[Vector, ...],
    strip: Array,
    centers: Array,
    four: tuple[int, ...],
    span: range,
    term: int,
) -> tuple[Vector, ...]:
    a, b, c, d = sums
    for column in span:
        values = load(strip, (column, 0), STRIP)
        a = _add_term(a, values - item(centers, (four[0], column)), term)
        b = _add_term(b, values - item(centers, (four[1], column)), term)
        c = _add_term(c, values - item(centers, (four[2], column)), term)
        d = _add_term(d, values - item(centers, (four[3], column)), term)
    return a, b, c, d


@kernel
def dense_distances(
    centers: Array,
    rows: Array,
    places: Array,
    numbers: int,
    term: int,
    root: bool,
    strip: Array,
    out: Array,
) -> None:
    """Fill `out`, centers by rows padded to whole strips. Columns past `numbers` are categories.

    `places` counts the rows, and repeats the last through the padding. `strip` is a buffer.
    """
    last, width, zero = len(centers) - 1, rows.shape[1], zeros_like(strip, STRIP)
    for start in range(0, len(rows), STRIP):
        transpose(rows, load(places, start, STRIP), strip, width)
        for first in range(0, len(centers), 4):
            four = first, min(first + 1, last), min(first + 2, last), min(first + 3, last)
            sums = zero, zero, zero, zero
            if term == SQUARES:
                sums = _add_columns(sums, strip, centers, four, range(numbers), SQUARES)
            else:
                sums = _add_columns(sums, strip, centers, four, range(numbers), GAPS)
            sums = _add_columns(sums, strip, centers, four, range(numbers, width), MISMATCHES)
            for member, distances in enumerate(sums):
                store(out, (four[member], start), sqrt(distances) if root else distances)


@kernel
def sparse_distances(
    starts: Array,
    indices: Array,
    values: Array,
    table: Array,
    lengths: Array,
    term: int,
    out: Array,
) -> None:
    """Fill `out`, rows by centers, from a table of columns by centers padded to whole spans.

    A center's length is its distance from the zero row. Each entry of a row then corrects it.
    """
    for row in range(len(starts) - 1):
        for first in range(0, table.shape[1], SPAN):
            sums = length = load(lengths, first, SPAN)
            for entry in range(starts[row], starts[row + 1]):
                value, own = item(values, entry), load(table, (item(indices, entry), first), SPAN)
                if term == SQUARES:
                    sums = multiply_add(own * -2.0 + value, value, sums)
                else:
                    counted = _add_term(zeros_like(table, SPAN), own, term)
                    sums = _add_term(sums - counted, own - value, term)
            store(out, (row, first), where(sums <= length * _NOISE, 0.0, sums))


@kernel
def add_sparse_rows(
    starts: Array, indices: Array, values: Array, weights: Array, labels: Array, sums: Array
) -> None:
    """Add each weighted row to its cluster, in sums of columns by clusters."""
    for row in range(len(labels)):
        weight, label = weights[row], np.uint32(labels[row])
        for entry in range(starts[row], starts[row + 1]):
            sums[np.uint32(item(indices, entry)), label] += weight * item(values, entry)


@kernel
def normalize(starts: Array, values: Array, out: Array) -> None:
    """Scale each run of values to length one, at any magnitude. Zeros stay."""
    for row in range(len(starts) - 1):
        run, unit = values[starts[row] : starts[row + 1]], out[starts[row] : starts[row + 1]]
        scale, squares = 1.0, _sum_of_squares(run, 1.0)
        if squares < 1e-200:
            scale = 2.0**600
            squares = _sum_of_squares(run, scale)
        length = np.sqrt(squares) if squares else 1.0
        for entry in range(len(run)):
            unit[entry] = run[entry] * scale / length


@step
def _sum_of_squares(values: Array, scale: float) -> float:
    squares = broadcast(0.0, DOUBLES)
    for start in range(0, len(values), DOUBLES):
        some = convert(load_first(values, start, DOUBLES, len(values) - start), np.float64) * scale
        squares = multiply_add(some, some, squares)
    return float(total(squares))


@kernel
def find_zero_rows(rows: Array, zero: Array) -> None:
    for row in range(len(rows)):
        column = 0
        while column < rows.shape[1] and rows[row, column] == 0:
            column += 1
        zero[row] = column == rows.shape[1]
