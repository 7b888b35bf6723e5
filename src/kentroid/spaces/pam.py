"""The medoid spaces' local search: FasterPAM on a pool of candidates, with no n by n matrix.

On small samples the pool is every row. On others it grows in rounds. Its table of distances, read
the other way, estimates what any row would gain as a medoid, and the most promising rows join.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kentroid.block import Array, Block, Floats, Rows, read_only
from kentroid.kernels import medoids as kernels
from kentroid.kernels.medoids import Medoids, Ranking
from kentroid.kernels.sampling import rank_two
from kentroid.kernels.vector import MASK
from kentroid.spaces.base import Partition
from kentroid.spaces.metrics import Metric
from kentroid.spaces.targets import padded

_SMALL_TABLE, _LARGEST_TABLE = 2**20, 2**25
_ROUNDS = 6
_CHUNK = 2**21
"""The distances that one call to the metric makes."""


def _pool_size(k: int) -> int:
    return 192 + 8 * k


def sample_size(k: int) -> int:
    """The rows whose table has room for a full pool."""
    return min(_LARGEST_TABLE // _pool_size(k), 2**15)


def as_centers(packed: Sequence[bytes]) -> Array:
    return np.array(packed, object).reshape(-1, 1)


def medoids_of(centers: Array) -> list[bytes]:
    packed: list[bytes] = (centers if centers.ndim == 1 else centers[:, 0]).tolist()
    return packed


def elected(seats: Array, scores: Floats) -> Array:
    """The entrant with the least score for each seat that has any, in the order of the seats."""
    winners = np.full(seats.max(initial=0) + 1, -1)
    kernels.elect(seats, scores, winners)
    return winners[winners >= 0]


@dataclass(eq=False)
class _Pool:
    """Candidates, and their distances to every row of the sample. Partitions share it."""

    rows: Rows
    """The sample, prepared."""
    members: Array
    table: Array
    scale: float
    """A power of two that brings distances into the range of float32."""
    k: int


@dataclass(eq=False)
class _Partition(Partition):
    pool: _Pool
    distances: Array


@dataclass(frozen=True)
class Pam:
    metric: Metric
    sample: Block

    def __call__(
        self, parent: Partition | None, kept: Array, fresh: Array, tolerance: float
    ) -> Partition:
        packed = (medoids_of(parent.centers[kept]) if parent else []) + medoids_of(fresh)
        size, k = len(self.sample), len(packed)
        if k * size > 2 * _LARGEST_TABLE:
            return self._only_ranked(packed)
        if isinstance(parent, _Partition) and k <= 2 * parent.pool.k + 8:
            pool, known, grow = parent.pool, parent.distances[kept], False
        else:
            pool, known, grow = self._empty_pool(packed), None, True
        medoids = self._medoids(pool, known, packed)
        ranking = _ranked(medoids)
        measured = k - (0 if known is None else len(known))
        if grow:
            scans = self._grow(pool, medoids, ranking, zlib.crc32(b"".join(packed)))
            measured += len(pool.members)
        else:
            scans = self._swap(pool, 0, medoids, ranking, tolerance)

        swapped = np.flatnonzero(medoids.origins >= 0)
        centers = as_centers(packed)
        chosen = self.sample.rows[pool.members[medoids.origins[swapped]]]
        centers[swapped] = as_centers(self.metric.pack(chosen))
        labels, runners = ranking.labels[:size], ranking.runners[:size]
        losses, runner_losses = (np.float64(1 / pool.scale) * d[:size] for d in ranking[2:])
        cost = float((losses * self.sample.weights).sum())
        steps = measured * self.metric.effort(self.sample.rows) + scans * (0.1 + 3 / k) + k
        work = 1e5 + size * (steps + 8 * len(swapped))
        return _Partition(
            centers, labels, runners, losses, runner_losses, cost, work, pool, medoids.distances
        )

    def _empty_pool(self, packed: list[bytes]) -> _Pool:
        size, k = len(self.sample), len(packed)
        room = min(size, max(_SMALL_TABLE // size, min(_pool_size(k), _LARGEST_TABLE // size)))
        rows = self.metric.prepare(self.sample.rows, rough=room < size)
        farthest = float(self._measure(packed[:1]).max())
        scale = 2.0 ** -max(int(np.frexp(farthest)[1]), -900)
        table = np.empty((room, padded(size, MASK)), np.float32)
        return _Pool(rows, np.arange(0), table, scale, k)

    def _measure(self, packed: list[bytes], rows: slice = slice(None)) -> Array:
        metric = self.metric
        medoids = metric.prepare(metric.unpack(packed))
        return metric.between(metric.prepare(self.sample.rows[rows]), medoids)

    def _medoids(self, pool: _Pool, known: Array | None, packed: list[bytes]) -> Medoids:
        k, size, done = len(packed), len(self.sample), 0
        distances = np.zeros((k, pool.table.shape[1]), np.float32)
        if known is not None:
            distances[: (done := len(known))] = known
        for start in range(done, k, length := _CHUNK // size + 1):
            losses = self._measure(packed[start : start + length])
            np.multiply(losses, pool.scale, out=distances[start : start + length, :size])
        ceiling = np.inf if k > 1 else 2.0**10
        return Medoids(distances, np.full(k, -1), np.empty(k), np.empty(k), ceiling)

    def _grow(self, pool: _Pool, medoids: Medoids, ranking: Ranking, seed: int) -> float:
        """Fill the pool, swapping as it fills. Returns the work, in scans of one candidate."""
        size, room, rng = len(self.sample), len(pool.table), np.random.default_rng(seed)
        self._admit(pool, rng.permutation(size)[: room if room == size else room // 3])
        scans = self._swap(pool, 0, medoids, ranking, 0.0)
        proxies, reach, counted = np.zeros(size, np.uint32), np.full(size, np.inf, np.float32), 0
        for rounds_left in range(_ROUNDS * (room < size), 0, -1):
            count = len(pool.members)
            kernels.find_proxies(pool.table[:count], counted, proxies, reach)
            changes = self._estimate(
                pool, ranking, np.bincount(proxies, self.sample.weights, count)
            )
            # Every cluster puts forward its own rows, as one's best may be another's worst.
            seats = (room - count) // rounds_left
            quota = -(-seats // len(medoids.origins))
            lots = ranking.labels[:size] * np.int64(quota) + rng.integers(max(quota, 1), size=size)
            winners = elected(lots, changes)
            self._admit(pool, winners[np.argsort(changes[winners], kind="stable")[:seats]])
            scans += count // 2 + self._swap(pool, count, medoids, ranking, 0.0)
            counted = count
        return scans

    def _estimate(self, pool: _Pool, ranking: Ranking, masses: Array) -> Floats:
        """The change from each outsider's best swap. A member stands for the rows nearest it."""
        order = np.argsort(ranking.labels[pool.members], kind="stable")
        shares = (masses / masses.sum()).astype(np.float32)
        out = np.empty((3, len(self.sample)), np.float32)
        kernels.estimate_swaps(pool.table, order, pool.members, shares, ranking, out)
        changes: Floats = np.add(out[0], out[1], dtype=np.float64)
        changes[pool.members] = np.inf
        return changes

    def _admit(self, pool: _Pool, rows: Array) -> None:
        size = len(self.sample)
        for start in range(0, len(rows), length := _CHUNK // size + 1):
            some, first = rows[start : start + length], len(pool.members) + start
            losses = self.metric.between(pool.rows, pool.rows[some])
            np.multiply(losses, pool.scale, out=pool.table[first : first + len(some), :size])
        pool.members = np.concatenate([pool.members, rows])

    def _swap(
        self, pool: _Pool, start: int, medoids: Medoids, ranking: Ranking, tolerance: float
    ) -> int:
        if tolerance == np.inf:
            return 0
        table, weights = pool.table[: len(pool.members)], read_only(self.sample.weights)
        return kernels.swap_eagerly(table, start, weights, medoids, ranking, tolerance)

    def _only_ranked(self, packed: list[bytes]) -> Partition:
        """With so many medoids even their own table is too large, so only Lloyd will move them."""
        size, length = len(self.sample), _CHUNK // len(packed) + 1
        ranking = (*np.zeros((2, size), np.uint32), *np.full((2, size), np.inf))
        for start in range(0, size, length):
            table = np.ascontiguousarray(self._measure(packed, slice(start, start + length)))
            rank_two(table, *(column[start:] for column in ranking))
        labels, runners, losses, runner_losses = ranking
        cost = float((losses * self.sample.weights).sum())
        work = size * len(packed) * (1 + self.metric.effort(self.sample.rows))
        return Partition(as_centers(packed), labels, runners, losses, runner_losses, cost, work)


def _ranked(medoids: Medoids) -> Ranking:
    length = medoids.distances.shape[1]
    numbers = np.zeros((2, length), np.uint32)
    ranking = Ranking(*numbers, *np.full((2, length), medoids.ceiling, np.float32))
    rank_two(medoids.distances, *ranking)
    return ranking
