"""The weight of each (cluster, column, level): dense for narrow columns, sparse for wide ones."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from kentroid.block import Array, Floats
from kentroid.kernels.rowwise import COST
from kentroid.spaces.base import Summary

_DENSE_LEVELS = 256
_DENSE_COUNTS = 2**15
"""A column with more levels is still dense if its counts for all clusters are no more than this."""
_LOOSE_ENTRIES = 2**20


class Cells(NamedTuple):
    """Some columns' levels, numbered end to end. Each column's last cell is for unseen values."""

    starts: Array
    """Each column's first cell, or -1 if it is not among these."""
    column_of: Array
    code_of: Array
    seen: Array

    @classmethod
    def of(cls, levels: Array, chosen: Array) -> "Cells":
        sizes = (levels + 1) * chosen
        starts, column_of = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(levels)), sizes)
        code_of = np.arange(len(column_of)) - starts[column_of]
        return cls(np.where(chosen, starts, -1), column_of, code_of, code_of < levels[column_of])

    @property
    def size(self) -> int:
        return len(self.seen)


def split_cells(levels: tuple[int, ...], k: int) -> tuple[Cells, Cells]:
    """The cells that are counted densely, and the rest."""
    return _split_cells(levels, min(max(_DENSE_LEVELS, _DENSE_COUNTS // k), max(levels, default=0)))


@lru_cache(maxsize=8)
def _split_cells(levels: tuple[int, ...], limit: int) -> tuple[Cells, Cells]:
    sizes = np.array(levels, np.int64)
    return Cells.of(sizes, sizes <= limit), Cells.of(sizes, sizes > limit)


class Counts(NamedTuple):
    """The levels that have weight, in rising order within a cluster's column."""

    clusters: Array
    columns: Array
    codes: Array
    weights: Floats


@dataclass(eq=False)
class CountSummary(Summary):
    """A line of totals holds the dense counts, then the sums of the numbers."""

    entries: list[tuple[Array, Floats]]
    """Sparse counts, as keys (cluster * cells + cell) and weights. Keys may repeat."""
    length: int

    def merge(self, other: Self) -> Self:
        self.entries += other.entries
        self.length += other.length
        if self.length > _LOOSE_ENTRIES and self.length > 2 * len(self.entries[0][0]):
            self._compact()
        return super().merge(other)

    def _compact(self) -> tuple[Array, Floats]:
        """Weights add up in row order, so it never matters when this runs."""
        keys, weights = map(np.concatenate, zip(*self.entries, strict=True))
        if keys.max(initial=0) < 8 * len(keys):
            sums = np.bincount(keys, weights)
            keys = np.flatnonzero(sums)
            sums = sums[keys]
        else:
            keys, places = np.unique(keys, return_inverse=True)
            sums = np.bincount(places, weights)
        self.entries, self.length = [(keys, np.asarray(sums, np.float64))], len(keys)
        return self.entries[0]

    def sums(self, width: int) -> Floats:
        return self.by_cluster()[:, COST - width : COST]

    def counts(self, levels: tuple[int, ...]) -> Counts:
        dense, sparse = split_cells(levels, self.k)
        table = self.by_cluster()[:, : dense.size]
        keys = np.flatnonzero(table > 0)
        counts = _seen_counts(dense, keys, table.take(keys))
        if not sparse.size:
            return counts
        more = _seen_counts(sparse, *self._compact())
        return Counts(*map(np.concatenate, zip(counts, more, strict=True)))


def _seen_counts(cells: Cells, keys: Array, weights: Floats) -> Counts:
    clusters = keys // max(cells.size, 1)
    at = keys - clusters * cells.size
    counts = Counts(clusters, cells.column_of[at], cells.code_of[at], weights)
    kept = cells.seen[at] & (weights > 0)
    return counts if kept.all() else Counts(*(column[kept] for column in counts))
