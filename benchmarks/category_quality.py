"""Default KModes and KPrototypes: cost beside kmodes' best of ten, time beside one peer's start."""

from functools import partial

import kmodes.kmodes
import kmodes.kprototypes
import numpy as np

import kentroid
from benchmarks.categories import as_codes, cost, fasterkmodes, klusterfudge, read
from benchmarks.harness import duration, header, race, row, timed

K, SEEDS = 10, 3
CATEGORICAL = {"votes": "Class", "soybean_large": "class", "mushroom": "class", "nursery": "class"}
MIXED = {"heart_cleveland": "num", "credit_approval": "class", "german_credit": "class"}


def modes(frame):
    codes = as_codes(frame.astype(str).fillna("?"))
    fits = [partial(kentroid.KModes(K, random_state=seed).fit, codes) for seed in range(SEEDS)]
    peers = {"kluster-fudge": partial(klusterfudge, codes), "faster": partial(fasterkmodes, codes)}
    ours, *theirs = race({"kentroid": fits[0]} | peers)[0].values()
    best = kmodes.kmodes.KModes(K, n_init=10, init="Huang", random_state=0).fit(codes)
    costs = [cost(codes, fit().cluster_centers_) for fit in fits]
    return ours, min(theirs), np.mean(costs), cost(codes, best.cluster_centroids_)


def prototypes(frame):
    """Both libraries get z-scores, and a mismatch costs 1."""
    numbers = frame.select_dtypes("number")
    codes = as_codes(frame.drop(columns=numbers.columns).fillna("?"))
    numbers = ((numbers - numbers.mean()) / numbers.std()).fillna(0).to_numpy()
    rows, width = np.hstack([numbers, codes]), numbers.shape[1]
    categorical = list(range(width, rows.shape[1]))

    def score(centers):
        centers = np.asarray(centers, float)
        return cost(codes, centers[:, width:], numbers, centers[:, :width])

    ours = partial(kentroid.KPrototypes, K, gamma=1, categorical=categorical)
    fits = [partial(ours(random_state=seed).fit, rows) for seed in range(SEEDS)]
    peer = kmodes.kprototypes.KPrototypes(K, gamma=1, n_init=10, random_state=0)
    seconds, best = timed(partial(peer.fit, rows, categorical=categorical))
    costs = [score(fit().cluster_centers_) for fit in fits]
    return timed(fits[0])[0], seconds / 10, np.mean(costs), score(best.cluster_centroids_)


def run(settings):
    header("Table", "kentroid", "Fastest peer, one start", "Speed-up", "Cost over the best of ten")
    for tables, compare in [(CATEGORICAL, modes), (MIXED, prototypes)] if settings.data else []:
        for name in filter(settings.wants, tables):
            ours, theirs, found, best = compare(read(settings, name, tables[name], na_values="?"))
            row(
                name,
                duration(ours),
                duration(theirs),
                f"{theirs / ours:.1f}x",
                f"{found / best:.3f}",
            )
