"""Yuan's experiment: 30,000 points in the plane, ten clusters. Draws docs/images/colony.png."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from benchmarks.harness import duration, header, row, timed_cost
from kentroid import BeeColony, KMeans

K, SEEDS, STEPS = 10, 8, [1, 2, 4, 8, 16, 32]
METHODS = {
    "Lloyd from random rows (iterations)": lambda n: {
        "search": "lloyd",
        "init": "random",
        "max_iter": n,
    },
    "Restarts of that (starts)": lambda n: {"search": "lloyd", "init": "random", "n_init": n},
    "The paper's moves (cycles)": lambda n: {
        "search": BeeColony(moves="yuan", cycles=n, sources=10, limit=10)
    },
    "The default moves (cycles)": lambda n: {"search": BeeColony(cycles=n)},
}
COLORS = ["#999999", "#E69F00", "#CC79A7", "#0072B2"]


def points():
    rng = np.random.default_rng(0)
    return rng.uniform(0, 40, (K, 2)).repeat(3000, axis=0) + rng.standard_normal((30_000, 2))


def run(settings):
    rows, curves = points(), {}
    for name, options in METHODS.items():
        KMeans(K, **options(1)).fit(rows)
        fits = [[KMeans(K, random_state=s, **options(n)) for s in range(SEEDS)] for n in STEPS]
        curves[name] = np.mean(
            [[timed_cost(fit, rows, rest=0) for fit in step] for step in fits], axis=1
        ).T
    best = min(costs.min() for _, costs in curves.values())
    header("Method", *STEPS)
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), sharey=True, layout="constrained")
    for (name, (seconds, costs)), color in zip(curves.items(), COLORS, strict=True):
        row(
            name,
            *(f"{c / best - 1:.1%} in {duration(t)}" for t, c in zip(seconds, costs, strict=True)),
        )
        left.semilogx(STEPS, costs / best, "o-", color=color, label=name, base=2)
        right.semilogx(seconds * 1000, costs / best, "o-", color=color)
    left.set(xlabel="Iterations, starts or cycles", ylabel="Cost over the best found")
    right.set(xlabel="Milliseconds")
    left.legend(frameon=False, fontsize=8)
    figure.savefig(Path(__file__).parents[1] / "docs/images/colony.png", dpi=110)
