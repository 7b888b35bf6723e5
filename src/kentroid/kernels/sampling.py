"""Random draws: by a hash of the row's position, and by greedy k-means++."""

import numpy as np

from kentroid.block import Array
from kentroid.kernels.compiler import kernel
from kentroid.kernels.vector import DOUBLES, broadcast, convert, load, minimum, multiply_add, total


@kernel
def hash_uniform(seed: int, start: int, out: Array) -> None:
    """A number in (0, 1] for each position from `start` on (SplitMix64)."""
    for offset in range(len(out)):
        state = np.uint64(seed) + np.uint64(start + offset) * np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        out[offset] = (np.int64((state ^ (state >> np.uint64(31))) >> np.uint64(11)) + 1) * 2.0**-53


@kernel
def pick_greedily(
    pool: Array,
    bars: Array,
    losses: Array,
    weights: Array,
    trials: int,
    nearest: Array,
    picks: Array,
) -> int:
    """Pick centers from a pool of rows, each the best of `trials`, and return how many.

    `losses` is pool by rows, and `nearest` each row's loss so far. The pool was drawn before these
    picks, so a member counts only while its loss is above its bar: rejection restores the odds.
    """
    count, tried, best, least = 0, 0, -1, np.inf
    whole = len(nearest) // DOUBLES * DOUBLES
    for member in range(len(pool)):
        if not nearest[pool[member]] > bars[member]:
            continue
        sums = broadcast(0.0, DOUBLES)
        for row in range(0, whole, DOUBLES):
            loss = convert(load(losses, (member, row), DOUBLES), np.float64)
            loss = minimum(loss, load(nearest, row, DOUBLES))
            sums = multiply_add(loss, load(weights, row, DOUBLES), sums)
        cost = total(sums)
        for row in range(whole, len(nearest)):
            cost += weights[row] * min(losses[member, row], nearest[row])
        if cost < least or best < 0:
            best, least = member, cost
        tried += 1
        if tried == trials:
            for row in range(len(nearest)):
                nearest[row] = min(nearest[row], losses[best, row])
            picks[count] = pool[best]
            count, tried, best = count + 1, 0, -1
            if count == len(picks):
                break
    return count
