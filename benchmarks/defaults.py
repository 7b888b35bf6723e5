"""Each library's default fit on 100,000 rows and more: time, and the cost on all rows."""

from functools import partial

import numpy as np
import sklearn.cluster
import sklearnex.cluster

import kentroid
from benchmarks import inputs
from benchmarks.harness import duration, geometric_mean, header, row, timed_cost

SIDES = {
    "kentroid": kentroid.KMeans,
    "scikit-learn": sklearn.cluster.KMeans,
    "intelex": sklearnex.cluster.KMeans,
}


def cases(settings):
    yield "clustered 100,000 x 8", 3, partial(inputs.clustered, 100_000, 8, 3)
    yield "clustered 1,000,000 x 30", 10, partial(inputs.clustered, 1_000_000, 30, 10)
    yield "clustered 200,000 x 30", 100, partial(inputs.clustered, 200_000, 30, 100)
    yield "clustered 100,000 x 128", 64, partial(inputs.clustered, 100_000, 128, 64)
    yield "uniform 200,000 x 2", 100, partial(inputs.uniform, 200_000, 2)
    yield "uniform 200,000 x 30", 10, partial(inputs.uniform, 200_000, 30)
    yield "photo pixels", 64, inputs.pixels
    yield "photo patches 100,000 x 48", 50, partial(inputs.patches, 100_000, 4)
    if settings.data:
        yield "skin", 25, partial(settings.matrix, "mssc/skin")
        yield "birch1", 100, partial(settings.matrix, "labelled/birch1")


def run(settings):
    header("Input", "k", *SIDES, "Speed-up", "Cost over the lower peer's")
    speedups = []
    for name, k, make in cases(settings):
        if not settings.wants(name):
            continue
        rows = make()
        for cls in SIDES.values():
            cls(k).fit(rows[:: len(rows) // 8000])
        seeds = range(1 if settings.quick else 3)
        runs = [[timed_cost(cls(k, random_state=s), rows) for cls in SIDES.values()] for s in seeds]
        seconds, costs = np.mean(runs, axis=0).T
        speedups.append(seconds[1:].min() / seconds[0])
        row(
            name,
            k,
            *map(duration, seconds),
            f"{speedups[-1]:.1f}x",
            f"{costs[0] / costs[1:].min():.4f}",
        )
    print(f"\nGeometric mean: {geometric_mean(speedups):.1f}x. Least: {min(speedups):.1f}x.")
