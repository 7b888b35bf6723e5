"""How often k is found, and how fast: labeled sets, generated mixtures and ten million rows."""

import time

import numpy as np
import pandas as pd
import sklearn.cluster
from sklearn.metrics import silhouette_score

import kentroid
from benchmarks.harness import duration, header, race, row
from benchmarks.inputs import clustered


def labeled_sets(settings):
    for path in sorted(settings.data.glob("labelled/*.csv.gz")) if settings.data else ():
        frame = pd.read_csv(path)
        k = frame.pop("label").nunique()
        yield path.name.removesuffix(".csv.gz"), np.ascontiguousarray(frame, np.float64), k


def mixtures(gap, count=20):
    """Gaussians whose closest pair is `gap` deviations apart. Each other trait is drawn."""
    rng = np.random.default_rng([2027, gap])
    for k in np.resize([1, 2, 3, 5, 8, 13, 25, 50, 100, 200], count):
        columns = rng.choice([1, 2, 3, 8, 20, 60, 500])
        spreads, shares = (rng.choice([1, most]) ** rng.random(k) for most in (3.0, 10.0))
        centers, apart = _scattered(rng, k, columns), np.inf
        for at in range(1, k):
            distances = np.linalg.norm(centers[:at] - centers[at], axis=1)
            apart = min(apart, (2 * distances / (spreads[:at] + spreads[at])).min())
        labels = rng.choice(k, max(1500, 60 * k), p=shares / shares.sum())
        rows = rng.normal(size=(len(labels), columns)) * spreads[labels, None]
        rows += centers[labels] * (gap / apart)
        noise = rng.choice([0, len(rows) // 50]) * (k > 1)
        rows[:noise] = rng.uniform(rows.min(axis=0), rows.max(axis=0), (noise, columns))
        yield f"{k} in {columns} columns", rows, k


def _scattered(rng, k, columns):
    """Of 3k random points, each next one is the farthest from those before."""
    pool, picks, distances = rng.random((3 * k, columns)), [0], np.inf
    while len(picks) < k:
        distances = np.minimum(distances, np.square(pool - pool[picks[-1]]).sum(axis=1))
        picks.append(distances.argmax())
    return pool[picks]


def chosen_k(rows, search="auto"):
    return kentroid.KMeans("auto", search=search, random_state=0).fit(rows).n_clusters_


def sweep(rows, high):
    """The usual recipe. Silhouettes are quadratic, so they get 10,000 rows at most."""

    def silhouette(k):
        labels = sklearn.cluster.KMeans(k, random_state=0).fit_predict(rows)
        return silhouette_score(rows, labels, sample_size=10_000, random_state=0)

    return max(range(2, high + 1), key=silhouette)


def accuracy(settings):
    header("Sets", "Search", "True k found", "Misses")
    groups = {f"mixtures, gap {gap}": mixtures(gap) for gap in (8, 6, 4)}
    for group, sets in {"labeled": labeled_sets(settings), **groups}.items():
        sets = list(sets) if settings.wants(f"accuracy: {group}") else []
        for search in ("auto", "aspso") if sets else ():
            found = [(name, chosen_k(rows, search), k) for name, rows, k in sets]
            misses = [f"{name}: {got}" for name, got, k in found if got != k]
            row(group, search, f"{len(sets) - len(misses)} of {len(sets)}", "; ".join(misses))


def against_the_sweep(settings):
    header("Set", "kentroid", "Sweep", "Ratio")
    chosen_k(warm := clustered(9000, 2, 5, np.float64))
    chosen_k(clustered(900, 64, 5, np.float64))
    sweep(warm[:500], 3)
    for name, rows, k in list(labeled_sets(settings))[:: 5 if settings.quick else 1]:
        ours = race({"": lambda rows=rows: chosen_k(rows)}, rounds=1)[0][""]
        started = time.perf_counter()
        sweep(rows, max(30, k + k // 4))
        theirs = time.perf_counter() - started
        row(name, duration(ours), duration(theirs), f"{theirs / ours:.0f}x")


def at_scale():
    header("10,000,000 x 8", "Chosen", "k given", "k chosen")
    for k in (10, 100):
        rows = clustered(10_000_000, 8, k)
        fits = {count: kentroid.KMeans(count, random_state=0) for count in (k, "auto")}
        seconds, _ = race({n: lambda f=f, rows=rows: f.fit(rows) for n, f in fits.items()}, 1)
        row(f"{k} blobs", fits["auto"].n_clusters_, *map(duration, seconds.values()))


def run(settings):
    accuracy(settings)
    if settings.wants("speed: sweep"):
        against_the_sweep(settings)
    if settings.wants("speed: scale"):
        at_scale()
