"""The default search beside scikit-learn, on the instances with a published cost."""

import numpy as np
import pandas as pd
import sklearn.cluster

import kentroid
from benchmarks.harness import duration, header, row, timed_cost


def instances(settings, least_k=1):
    """Each published result with its rows."""
    records = pd.read_csv(settings.data / "mssc/best_known.csv")
    for name, results in records[records.k >= least_k].groupby("name"):
        if settings.wants(name):
            rows = settings.matrix(f"mssc/{name}")
            yield from ((result, rows) for result in results.itertuples())


SIDES = {
    "kentroid": lambda k, seed: kentroid.KMeans(k, random_state=seed),
    'kentroid, search="lloyd"': lambda k, seed: kentroid.KMeans(
        k, search="lloyd", random_state=seed
    ),
    "scikit-learn": lambda k, seed: sklearn.cluster.KMeans(k, random_state=seed),
    "scikit-learn, best of 10": lambda k, seed: sklearn.cluster.KMeans(
        k, n_init=10, random_state=seed
    ),
}


def run(settings):
    if not settings.data:
        return
    cases, seeds = list(instances(settings, least_k=10)), range(1 if settings.quick else 3)
    header(f"{len(cases)} instances", "Mean excess over the published cost", "Worst", "Total time")
    for side, make in SIDES.items():
        timed_cost(make(50, 0), np.random.default_rng(0).random((9000, 30)))
        timed_cost(make(10, 0), np.random.default_rng(0).random((9000, 2)))
        runs = np.array(
            [[timed_cost(make(r.k, seed), rows, rest=0) for r, rows in cases] for seed in seeds]
        )
        excess = runs[..., 1].mean(axis=0) / [result.objective for result, _ in cases] - 1
        row(
            side,
            f"{excess.mean():+.2%}",
            f"{excess.max():+.2%}",
            duration(runs[..., 0].sum(axis=1).mean()),
        )
