"""Exact losses: float64 differences along single rows."""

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
    total,
)

COST, WEIGHT, SIZE = -3, -2, -1
"""A cluster's line of totals ends with these."""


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
