"""The unit of work that engines hand to spaces."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]

Rows: TypeAlias = Any
"""Rows in the form that their space reads. Others may only index them by a slice or an array."""


@dataclass(slots=True, eq=False)
class Block:
    """Consecutive rows of a data set."""

    rows: Rows
    weights: Floats
    start: int = 0
    """The position of the first row in the data set."""
    scratch: Any = None
    """What a space remembers from the last pass. An engine may drop it: no result depends on it."""

    def __len__(self) -> int:
        return len(self.weights)


def block_length(rows: int, width: int) -> int:
    """Rows per block, from the shape alone, so that threads and memory never change a result."""
    cache_sized = min(max(2**19 // max(width, 1), 4096), 65536)
    longest = min(cache_sized, max(2**23 // max(width, 1), 64))
    shortest = min(max(2**16 // max(width, 1), 512), 4096)
    # Small data still gets up to 16 blocks, and an even count keeps two threads level.
    count = max(-(-rows // longest), min(rows // shortest, 16) // 2 * 2, 1)
    return max(-(-rows // count), 1)
