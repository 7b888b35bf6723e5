"""Wide vectors at large k: equal work beside the exact peers, and cost against time beside all."""

from functools import partial

import numpy as np

from benchmarks import inputs
from benchmarks.equal_work import table


def cases(settings):
    scale = 5 if settings.quick else 1
    yield "patches 96,000 x 300", 1024 // scale, partial(inputs.patches, 96_000 // scale, 10)
    yield "patches 40,000 x 1,452", 256, partial(inputs.patches, 40_000 // scale, 22)
    yield "patches 100,000 x 147", 16_384 // scale, partial(inputs.patches, 100_000 // scale, 7)
    yield "Gaussian 50,000 x 768", 512, partial(inputs.gaussian, 50_000 // scale, 768)
    if settings.data:
        yield "MNIST 5,000 x 784", 256, partial(settings.matrix, "other/mnist_5k")
        yield "SIFT 5,000 x 128", 256, partial(settings.matrix, "other/sift_5k")


def run(settings):
    table(settings, ((name, k, np.float32, make) for name, k, make in cases(settings)), 10)
