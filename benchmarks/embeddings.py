"""Wide vectors at large k: equal work beside the exact peers, and cost for time beside all."""

from functools import partial

import faiss
import numpy as np
from superkmeans import SuperKMeans

from benchmarks import inputs
from benchmarks.equal_work import table
from benchmarks.harness import duration, header, race, row, squared_error
from kentroid import KMeans


def cases(settings):
    scale = 5 if settings.quick else 1
    yield "patches 96,000 x 300", 1024, partial(inputs.patches, 96_000 // scale, 10)
    yield "patches 20,000 x 1,452", 256, partial(inputs.patches, 20_000 // scale, 22)
    yield "Gaussian 30,000 x 768", 512, partial(inputs.gaussian, 30_000 // scale, 768)
    if settings.data:
        yield "MNIST 5,000 x 784", 256, partial(settings.matrix, "other/mnist_5k")
        yield "SIFT 5,000 x 128", 256, partial(settings.matrix, "other/sift_5k")


def faiss_default(rows, k):
    model = faiss.Kmeans(rows.shape[1], k)
    model.train(rows)
    return model.centroids


def cost_for_time(rows, k):
    def ours(**settings):
        return lambda: KMeans(k, random_state=0, **settings).fit(rows).cluster_centers_

    def superkmeans(**settings):
        return lambda: SuperKMeans(k, rows.shape[1], **settings).train(rows)

    runs = {
        'kentroid, search="lloyd", max_iter=1': ours(search="lloyd", max_iter=1),
        'kentroid, search="lloyd", max_iter=10': ours(search="lloyd", max_iter=10),
        "kentroid, default": ours(),
        "superkmeans, hierarchical": superkmeans(hierarchical=True),
        "superkmeans, default": superkmeans(),
        "superkmeans, all rows": superkmeans(hierarchical=False, sampling_fraction=1.0),
        "faiss, default": partial(faiss_default, rows, k),
    }
    seconds, centers = race(runs, rounds=1)
    header(f"Patches {len(rows):,} x {rows.shape[1]}, k = {k:,}", "Time", "Cost")
    for name in runs:
        row(name, duration(seconds[name]), f"{squared_error(rows, centers[name]):,.0f}")


def run(settings):
    chosen = [
        (name, k, np.float32, make) for name, k, make in cases(settings) if settings.wants(name)
    ]
    if chosen:
        table(settings, chosen, iterations=10)
    if settings.wants("cost for time"):
        cost_for_time(inputs.patches(19_200 if settings.quick else 96_000, 10), 1024)
