"""Which space serves each method, and how encoded columns meet its rows and centers."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from kentroid.block import Array, Rows
from kentroid.errors import InputError
from kentroid.tables.preparation import Encoded, Preparation

if TYPE_CHECKING:
    from kentroid.spaces.base import Space

METHODS = ("kmeans", "frequencies", "kmodes", "kprototypes")
EDITS = ("edit", "normalized_edit")
METRICS = ("euclidean", "manhattan", "cosine", "hamming", "jaccard", *EDITS)
_GAMMA = {"frequencies": 2.5, "kprototypes": 1.0}
"""The cost of a mismatch, against numbers of variance one. With 2.5, splitting rows by an even
two-valued category gains what splitting them by a normally distributed number does."""


@dataclass(frozen=True)
class Method:
    """Spaces are imported on use: Numba takes half a second, and `show` has no need of it."""

    name: str
    numbers: int
    levels: tuple[int, ...]
    gamma: float

    @classmethod
    def of(cls, name: str, preparation: Preparation) -> "Method":
        numbers, levels = preparation.numbers, preparation.levels
        if name == "kmodes" and numbers:
            raise InputError("kmodes cannot take vectors; ignore them, or use kprototypes")
        name = "kmeans" if not levels else "frequencies" if name == "auto" else name
        gamma = _GAMMA[name] * preparation.variance if numbers and levels else 1.0
        return cls(name, numbers, levels, gamma)

    @property
    def width(self) -> int:
        """The numbers in a center."""
        return self.numbers + (sum(self.levels) if self.name == "frequencies" else len(self.levels))

    def space(self) -> "Space[Any, Any]":
        if not self.levels:
            from kentroid.spaces.euclidean import EuclideanSpace

            return EuclideanSpace()
        from kentroid.spaces.mixed import FrequencySpace, ModeSpace, PrototypeSpace

        if self.name == "frequencies":
            return FrequencySpace(self.levels, self.gamma)
        return (PrototypeSpace if self.numbers else ModeSpace)(self.levels, self.gamma)

    def shares(self, centers: Array) -> list[Array]:
        """For each category column of frequency centers, a view of its shares: k by levels."""
        return np.split(centers[:, self.numbers :], np.cumsum(self.levels)[:-1], axis=1)

    def typical_rows(self, centers: Array) -> Encoded:
        """Centers as rows: means, and each column's commonest category."""
        codes = centers[:, self.numbers :]
        if self.name == "frequencies":
            codes = np.column_stack([shares.argmax(axis=1) for shares in self.shares(centers)])
        return Encoded(centers[:, : self.numbers], codes)


def rows_of(encoded: Encoded) -> Rows:
    """Encoded columns in the form that their space reads."""
    if not encoded.codes.shape[1]:
        return encoded.numbers
    from kentroid.spaces.mixed import MixedRows

    return MixedRows(*encoded)


def encoded_of(rows: Rows) -> Encoded:
    """The reverse of `rows_of`."""
    if isinstance(rows, np.ndarray):
        return Encoded(rows, np.empty((len(rows), 0), np.uint8))
    return Encoded(rows.numbers, rows.codes)
