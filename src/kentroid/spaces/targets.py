"""Lays out centers, bounds and buffers for the nearest-center kernel."""

from dataclasses import dataclass

import numpy as np

from kentroid.block import Array, Floats, read_only
from kentroid.kernels.nearest import Bounds, Workspace
from kentroid.kernels.scores import CHUNK, PANEL, Targets, Tiles
from kentroid.kernels.staging import INT16_NORM, TILE, Staged, stage_centers
from kentroid.kernels.vector import LANES

_SKETCH_WIDTH = 64


def padded(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


@dataclass(frozen=True, eq=False)
class Frame:
    """How the filter sees one run of centers. It decides the speed, and never a label."""

    origin: Floats
    scale: float
    single: bool
    """Whether float32 rows can be moved and scaled without widening them."""
    int16: bool
    group_size: int

    @classmethod
    def around(cls, centers: Floats) -> "Frame":
        k, width = centers.shape
        # A median keeps one remote center from costing all the others their precision.
        some = centers[:: -(-k // 63)]
        middle = np.partition(some, len(some) // 2, axis=0)[len(some) // 2]
        spread = np.abs(centers - middle).max() or np.abs(middle).max() or 1.0
        exponent = int(np.clip(30 - np.frexp(spread)[1], -500, 450))
        single = abs(exponent) < 120 and np.abs(middle).max() < min(spread * 2**24, 2.0**120)
        origin = np.zeros(padded(width, LANES))
        origin[:width] = middle.astype(np.float32) if single else middle
        return cls(origin, 2.0**exponent, single, width >= 24 and k >= 48, _group_size(k, width))

    def ungrouped(self, k: int) -> "Frame":
        return Frame(self.origin, self.scale, self.single, self.int16, padded(k, PANEL))

    def readable(self, rows: Array) -> Array:
        """The rows in a precision that this frame can work in."""
        return read_only(rows if self.single else np.asarray(rows, np.float64))

    def sort(self, centers: Floats) -> Array:
        """An order in which each run of `group_size` centers lies close together."""
        k, width = centers.shape
        if k > self.group_size and width >= 2 * _SKETCH_WIDTH:
            # Sums of columns keep distances well enough, and take a fraction of the time.
            whole = centers[:, : width - width % _SKETCH_WIDTH]
            centers = whole.reshape(k, -1, _SKETCH_WIDTH).sum(axis=1)
        return _bisect(centers, np.arange(k), self.group_size)

    def targets(self, centers: Floats, numbers: Array) -> Targets:
        k, width = centers.shape
        exact = np.zeros((k, len(self.origin)))
        exact[:, :width] = centers.take(numbers, axis=0)
        slack = (2 * width + 32) * 2.0**-24 + self.int16 * 1.1 * width**0.5 / INT16_NORM
        depth = -(-width // 2) if self.int16 else width
        shape = padded(k, PANEL), padded(depth, LANES)
        staged = Staged(
            np.zeros(shape, np.int32 if self.int16 else np.float32),
            np.full(shape[0], np.inf, np.float32),
            np.zeros(shape[0], np.float32),
        )
        stage_centers(exact, self.origin, self.scale, slack, staged)
        mask = 2 ** (self.group_size - 1).bit_length() - 1
        drift = np.zeros(k, np.float32), np.zeros(-(-k // self.group_size), np.float32)
        return Targets(
            exact, numbers, staged, self.scale, slack, depth, self.group_size, mask, *drift
        )


def _group_size(k: int, width: int) -> int:
    """Large enough that scoring a group outweighs keeping its bound, and bounds stay small."""
    groups = min(k // max(40, 1200 // (width + 4)), 4 + width // 2)
    return padded(-(-k // groups) if groups > 3 else k, PANEL)


def _bisect(centers: Floats, numbers: Array, size: int) -> Array:
    if len(numbers) <= size:
        return numbers
    points = centers[numbers] - centers[numbers].mean(axis=0)
    along = np.einsum("ij,ij->i", points, points)
    for _ in range(3):  # Power iteration toward the principal axis.
        axis = np.einsum("i,ij->j", along / (np.abs(along).max() or 1), points)
        along = np.einsum("ij,j->i", points, axis)
    numbers = numbers[np.argsort(along)]
    cut = -(-len(numbers) // size) // 2 * size
    return np.concatenate([_bisect(centers, half, size) for half in (numbers[:cut], numbers[cut:])])


def open_bounds(rows: int, targets: Targets) -> Bounds:
    """Bounds that rule nothing out."""
    chunks = -(-rows // CHUNK)
    return Bounds(
        slots=np.zeros(chunks * CHUNK, np.uint32),
        upper=np.full(chunks * CHUNK, np.inf, np.float32),
        lower=np.zeros((chunks, len(targets.group_drift), CHUNK), np.float32),
    )


def tiles(rows: Array, frame: Frame, targets: Targets) -> Tiles:
    depth, dtype = targets.staged.words.shape[1], targets.staged.words.dtype
    staged = np.empty((min(len(rows), CHUNK) * frame.int16, depth), dtype)
    return Tiles(
        origin=frame.origin.astype(rows.dtype),
        places=np.zeros(CHUNK + 2 * TILE, np.uint32),
        staged=Staged(staged, np.empty(CHUNK, np.float32), np.empty(CHUNK, np.float32)),
        raw=aligned((0 if frame.int16 else depth, TILE), rows.dtype),
        words=aligned((depth, TILE), dtype),
        scores=aligned((targets.group_size, TILE), np.dtype(np.float32)),
    )


def workspace(rows: Array, frame: Frame, targets: Targets) -> Workspace:
    return Workspace(
        tiles(rows, frame, targets),
        least=np.zeros(CHUNK, np.float32),
        floor=np.zeros(CHUNK, np.float32),
        nearest=np.empty(TILE, np.uint32),
        ranges=np.empty((4, TILE), np.float32),
    )


def aligned(shape: tuple[int, int], dtype: np.dtype) -> Array:
    """A buffer that starts on a cache line, so that no vector straddles two."""
    spare = np.empty(shape[0] * shape[1] * dtype.itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, spare, -spare.__array_interface__["data"][0] % 64)
