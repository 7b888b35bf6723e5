"""The bee colony against published costs, and against breathing k-means at equal time."""

import numpy as np
from bkmeans import BKMeans

from benchmarks.harness import duration, header, row, timed_cost
from benchmarks.quality import instances
from kentroid import BeeColony, KMeans

BREATHING = [
    ("u1060", 50),
    ("pcb3038", 100),
    ("segmentation", 50),
    ("page_blocks", 40),
    ("pendigits", 50),
]


def published(settings):
    header("Published cost", "Instances", "Within 0.01%", "Worst excess", "Mean time", "Longest")
    runs = {True: [], False: []}
    for result, rows in list(instances(settings))[:: 5 if settings.quick else 1]:
        seconds, cost = timed_cost(KMeans(result.k, search="colony", random_state=0), rows)
        runs[result.status == "optimal"].append((seconds, cost / result.objective - 1))
    for proven, found in runs.items():
        if found:
            seconds, excess = np.transpose(found)
            kind, times = (
                "Proven optimum" if proven else "Best known",
                (seconds.mean(), seconds.max()),
            )
            row(
                kind,
                len(found),
                (excess < 1e-4).sum(),
                f"{excess.max():+.3%}",
                *map(duration, times),
            )


def breathing(settings):
    """The best cost known is the least of the published one and of every run here."""
    header("Instance", "k", "Breathing: time", "Excess", "Colony: time", "Excess")
    records = {(result.name, result.k): result.objective for result, _ in instances(settings)}
    for name, k in BREATHING:
        if not settings.wants(name):
            continue
        rows, runs = settings.matrix(f"mssc/{name}"), []
        best = timed_cost(KMeans(k, search="colony", random_state=9), rows)[1]
        BKMeans(n_clusters=k).fit(rows)
        for seed in range(3):
            peer = timed_cost(BKMeans(n_clusters=k, random_state=seed), rows)
            # The limit leaves room for the last cycle and the finish.
            colony = BeeColony(time_limit=0.85 * peer[0])
            runs.append([*peer, *timed_cost(KMeans(k, search=colony, random_state=seed), rows)])
        best = min(best, records.get((name, k), np.inf), np.min(np.array(runs)[:, 1::2]))
        sides = np.mean(runs, axis=0).reshape(2, 2)
        row(
            name,
            k,
            *(cell for t, cost in sides for cell in (duration(t), f"{cost / best - 1:.2%}")),
        )


def run(settings):
    if settings.data:
        KMeans(3, search="colony").fit(np.random.default_rng(0).random((99, 2)))
        published(settings)
        breathing(settings)
