"""Totals by cluster for mixed rows, and the modes that they elect."""

import numpy as np

from kentroid.block import Array
from kentroid.kernels.compiler import kernel, step


@kernel
def add_numbers(numbers: Array, weights: Array, labels: Array, losses: Array, out: Array) -> None:
    """Add up each cluster's numbers, then its cost, weight and size."""
    width = numbers.shape[1]
    for row in range(len(weights)):
        line, weight = out[np.uint32(labels[row])], weights[row]
        for column in range(width):
            line[column] += weight * numbers[row, column]
        line[np.uint64(width)] += weight * losses[row]
        line[np.uint64(width + 1)] += weight
        line[np.uint64(width + 2)] += 1


@kernel
def move_counts(
    codes: Array, weights: Array, old: Array, new: Array, columns: Array, starts: Array, out: Array
) -> None:
    """Move the counts of the rows whose label changed. A label of -1 was never counted."""
    for row in range(len(weights)):
        if old[row] != new[row]:
            if old[row] >= 0:
                _count(codes[row], -weights[row], columns, starts, out[old[row]])
            _count(codes[row], weights[row], columns, starts, out[new[row]])


@step
def _count(codes: Array, weight: float, columns: Array, starts: Array, line: Array) -> None:
    for place in range(len(columns)):
        line[np.uint64(starts[place] + codes[columns[place]])] += weight


@kernel
def elect_modes(
    clusters: Array, columns: Array, codes: Array, counts: Array, best: Array, modes: Array
) -> None:
    """Take the heaviest codes, which come in rising order. A tie keeps the mode, or the lowest."""
    for entry in range(len(counts)):
        if codes[entry] == modes[clusters[entry], columns[entry]]:
            best[clusters[entry], columns[entry]] = counts[entry]
    for entry in range(len(counts)):
        at = clusters[entry], columns[entry]
        if counts[entry] > best[at]:
            best[at], modes[at] = counts[entry], codes[entry]
