"""Timing, costs and tables that the benchmarks share."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

_REST = 0.15
"""OpenMP and BLAS threads spin for a while after a call, on the cores that the next side needs."""


@dataclass(frozen=True)
class Settings:
    """What a benchmark's `run(settings)` receives."""

    data: Path | None
    """The folder of public data sets. Inputs that need it are left out without it."""
    quick: bool
    only: str

    def wants(self, name):
        return self.only in name

    def matrix(self, relative):
        """The numeric columns of a public CSV file, less its `label`."""
        import pandas as pd

        frame = pd.read_csv(self.data / f"{relative}.csv.gz").drop(columns="label", errors="ignore")
        return np.ascontiguousarray(frame, np.float64)


def timed(function, *arguments, **options):
    """The seconds that one call takes, and its result."""
    started = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - started, result


def race(runs, rounds=3, warm=True):
    """Warm every side, then alternate them. Returns median seconds and last results, by name."""
    results = {name: run() for name, run in runs.items() if warm}
    seconds = {name: [] for name in runs}
    for _ in range(rounds):
        for name, run in runs.items():
            time.sleep(_REST)
            taken, results[name] = timed(run)
            seconds[name].append(taken)
    return {name: float(np.median(times)) for name, times in seconds.items()}, results


def timed_cost(estimator, rows, rest=_REST):
    """The seconds that one fit takes, and the cost of its centers."""
    time.sleep(rest)
    seconds, _ = timed(estimator.fit, rows)
    return seconds, squared_error(rows, estimator.cluster_centers_)


def squared_error(rows, centers):
    """The k-means cost of these centers on all rows, in float64, by none of the libraries."""
    middle = rows.mean(axis=0, dtype=np.float64)
    centers = np.asarray(centers, np.float64) - middle
    norms, length = (centers**2).sum(axis=1), max(2**22 // len(centers), 1)
    cost = 0.0
    for start in range(0, len(rows), length):
        part = rows[start : start + length] - middle
        cost += ((part - centers[(norms - 2 * part @ centers.T).argmin(axis=1)]) ** 2).sum()
    return cost


def geometric_mean(ratios):
    return float(np.exp(np.mean(np.log(ratios))))


def header(*names):
    """Start a Markdown table."""
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"
