"""Starting centers."""

from typing import Any

import numpy as np

from kentroid.block import Array, Block, Floats
from kentroid.kernels.sampling import pick_greedily
from kentroid.spaces.base import Space

_MOST_LOSSES = 2**22
"""The size of the table of losses in one round."""


def kmeans_plus_plus(
    space: Space[Any, Any],
    sample: Block,
    k: int,
    rng: np.random.Generator,
    trials: int | None = None,
) -> Array:
    """Greedy k-means++: each center is the best of a few rows drawn by their loss so far.

    Candidates for many centers are measured in one round. With too few distinct rows, the
    first center repeats.
    """
    trials = trials or 2 + int(np.log(k))
    picks = np.repeat(draw_by(sample.weights, 1, rng), k)
    nearest = space.losses(sample.rows, space.centers_at(sample.rows[picks[:1]]))[0].astype(
        np.float64
    )
    count = 1
    while count < k and (odds := nearest * sample.weights).any():
        batch = min(1 + count // 4, k - count + 1, _MOST_LOSSES // (trials * len(sample)) + 1)
        pool = draw_by(odds, batch * trials, rng)
        bars = nearest[pool] * rng.random(len(pool))
        losses = np.ascontiguousarray(
            space.losses(sample.rows, space.centers_at(sample.rows[pool]))
        )
        count += pick_greedily(pool, bars, losses, sample.weights, trials, nearest, picks[count:])
    return space.centers_at(sample.rows[picks])


def random_rows(space: Space[Any, Any], sample: Block, k: int, rng: np.random.Generator) -> Array:
    """Rows drawn by weight, without replacement."""
    order = np.argsort(rng.exponential(size=len(sample)) / sample.weights)
    return space.centers_at(sample.rows[np.resize(order[:k], k)])


def draw_by(odds: Floats, count: int, rng: np.random.Generator) -> Array:
    """Positions drawn with replacement, in proportion to their odds."""
    steps = np.cumsum(odds)
    return np.asarray(np.searchsorted(steps, (1 - rng.random(count)) * steps[-1]))
