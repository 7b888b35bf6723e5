"""The in-memory summary of large data on which seeding and searches run."""

import operator
from functools import partial
from typing import Any

import numpy as np

from kentroid.block import Block, Floats
from kentroid.engines.base import Dataset
from kentroid.search.sampling import all_rows, by_weight, draw
from kentroid.search.seeding import kmeans_plus_plus
from kentroid.spaces.base import Aim, Space

_PILOT_ROWS = 1024
_PILOT_CENTERS = 10


def coreset(space: Space[Any, Any], data: Dataset, size: int, rng: np.random.Generator) -> Block:
    """All rows if they are no more than `size`, else a sample by importance.

    Half of a row's importance is its share of the weight, and half its share of a rough
    solution's cost. A uniform sample would lose small remote clusters.
    """
    weight = data.reduce(partial(checked_weight, space), operator.add)
    if data.rows <= size:
        return all_rows(space, data)
    pilot = draw(space, data, partial(by_weight, weight), _PILOT_ROWS, rng)
    aim = space.aim(kmeans_plus_plus(space, pilot, _PILOT_CENTERS, rng, trials=1))
    cost = float((space.label(pilot, aim)[1] * pilot.weights).sum())
    return draw(space, data, partial(_importance, space, aim, weight, cost), size, rng)


def checked_weight(space: Space[Any, Any], block: Block) -> float:
    space.check(block)
    return float(block.weights.sum())


def _importance(
    space: Space[Any, Any], aim: Aim, weight: float, cost: float, block: Block
) -> Floats:
    losses = space.label(block, aim)[1]
    block.scratch = None
    # If the pilot has no cost at all, any row that has one is worth keeping.
    shares = losses / cost if cost else (losses > 0).astype(np.float64)
    return block.weights * (shares * 0.5 + 0.5 / weight)
