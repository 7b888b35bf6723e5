"""The default search: split where the error is, remove what is missed least, keep what helps."""

from kentroid.search.moves import Mover
from kentroid.spaces.base import Partition

_WORTHWHILE = 1e-3
"""The share of the cost that a run of moves must gain for the search to go on."""


def swap_sample_size(rows: int, k: int) -> int:
    """Enough rows to tell solutions apart, at a fraction of the cost of finishing on all."""
    size = max(4096, 16 * k, min(rows // 8, 256 * k), min(rows // 64, 65536))
    return rows if rows <= size * 3 // 2 else size


def swap(mover: Mover, start: Partition, rows: int) -> tuple[Partition, list[float]]:
    """The best partition found, and the best cost after each move. The sample stands for `rows`."""
    best, history = start, [start.cost]
    budget = mover.work + 3e7 + start.work * (4 + min(rows / len(mover.sample), 16) / 2)
    patience = min(max(2 + start.k // 2, 7), 14)
    # Many moves at once clear the gross faults of a large k. Single ones are left at the end.
    breadth, improved = start.k // 8, True
    while best.k > 1 and best.cost > 0 and mover.work < budget:
        if improved and mover.is_beyond_swaps(best):
            break
        count = max(breadth, int(mover.rng.integers(1, min(best.k // 2, 3) + 1)))
        # Among few centers the least missed is usually the new one, which undoes the move.
        trial = mover.split_and_remove(best, count, noise=max(0.2, 2 / best.k))
        improved, best = trial is not best, trial
        if not improved:
            breadth //= 2
        history.append(best.cost)
        if len(history) > patience and best.cost > history[-patience - 1] * (1 - _WORTHWHILE):
            break
    return best, history
