"""Float64 arithmetic along single rows: exact losses, and sums by cluster."""

import numpy as np

from kentroid.block import Array
from kentroid.kernels.compiler import kernel, step
from kentroid.kernels.vector import (
    DOUBLES,
    Vector,
    broadcast,
    convert,
    load,
    load_first,
    multiply_add,
    store,
    total,
)

COST, WEIGHT, SIZE = -3, -2, -1
"""A cluster's totals are its padded sums, then these."""


@step
def load_doubles(rows: Array, row: int, column: int) -> Vector:
    """One register of a row, with zeros past the row's end."""
    remaining = rows.shape[1] - column
    if remaining >= DOUBLES:
        return convert(load(rows, (row, column), DOUBLES), np.float64)
    return convert(load_first(rows, (row, column), DOUBLES, remaining), np.float64)


@step
def exact_loss(rows: Array, row: int, centers: Array, center: int) -> float:
    """The squared distance by direct differences. Centers are padded with zeros."""
    even = odd = broadcast(0.0, DOUBLES)
    for column in range(0, rows.shape[1], DOUBLES):
        gap = load_doubles(rows, row, column) - load(centers, (center, column), DOUBLES)
        # Two sums hide the latency. A fused multiply would break ties that hold by symmetry.
        even, odd = odd, even + gap * gap
    return float(total(even + odd))


@kernel
def measure(rows: Array, centers: Array, labels: Array, losses: Array) -> None:
    """Each row's squared distance to its own center."""
    for row in range(len(rows)):
        losses[row] = exact_loss(rows, row, centers, labels[row])


@kernel
def resum(
    rows: Array, weights: Array, centers: Array, labels: Array, stale: Array, totals: Array
) -> None:
    """Rebuild the totals of the stale clusters in row order, so that history leaves no trace."""
    for center in range(len(totals)):
        if stale[center]:
            totals[center] = 0.0
    for row in range(len(rows)):
        if stale[labels[row]]:
            _add_row(rows, row, weights[row], centers, labels[row], totals)
    stale[:] = False


@step
def _add_row(
    rows: Array, row: int, weight: float, centers: Array, center: int, totals: Array
) -> None:
    squares = broadcast(0.0, DOUBLES)
    for column in range(0, rows.shape[1], DOUBLES):
        at = (center, column)
        values = load_doubles(rows, row, column)
        store(totals, at, multiply_add(values, weight, load(totals, at, DOUBLES)))
        gap = values - load(centers, at, DOUBLES)
        squares = multiply_add(gap, gap, squares)
    totals[center, COST] += weight * total(squares)
    totals[center, WEIGHT] += weight
    totals[center, SIZE] += 1
