"""Small fits, predict and awkward layouts beside scikit-learn; memory; the first compile."""

import os
import tempfile
import tracemalloc
from functools import partial
from unittest import mock

import numpy as np
import pandas as pd
import sklearn.cluster

import kentroid
from benchmarks import commands, inputs
from benchmarks.equal_work import estimator
from benchmarks.harness import duration, header, race, row


def fits():
    wide = inputs.clustered(200_000, 32, 20)
    yield "1,000 x 2", inputs.uniform(1000, 2, np.float64), 8
    yield "1,000 x 20", inputs.uniform(1000, 20), 8
    yield "1,000,000 x 1", inputs.gaussian(1_000_000, 1), 8
    yield "5,000 x 5,000", inputs.clustered(5000, 5000, 30), 10
    yield "200,000 x 32", wide, 2
    yield "50,000 x 3", inputs.uniform(50_000, 3), 10_000
    yield "200,000 x 32, Fortran order", np.asfortranarray(wide), 20
    yield "200,000 x 16, strided", wide[:, ::2], 20
    yield "200,000 x 32, int64", (wide * 100).astype(np.int64), 20
    yield "200,000 x 32, uint8", (wide * 8 + 128).astype(np.uint8), 20
    yield "200,000 x 32, sorted", wide[wide[:, 0].argsort()], 20
    yield "200,000 x 32, 500 distinct rows", wide[np.arange(200_000) % 500], 20


def calls():
    """Each call's name, and a function that prepares it for a class."""
    for name, rows, k in fits():
        start = inputs.distinct_rows(rows, k)
        yield f"fit {name}, k = {k:,}", lambda cls, a=(rows, start, 20): partial(estimator, cls, *a)
    rows = inputs.clustered(1_000_000, 30, 100)
    for method, given, k in [
        ("predict", rows, 10),
        ("predict", rows, 100),
        ("predict", rows[:, :2].astype(np.float64), 100),
        ("predict", pd.DataFrame(rows), 100),
        ("predict", rows[:1], 100),
        ("transform", rows[:200_000], 100),
        ("score", rows, 100),
    ]:
        kind = "frame" if isinstance(given, pd.DataFrame) else given.dtype
        some = np.asarray(rows[:5000, : given.shape[1]], np.asarray(given).dtype)
        name = f"{method} {given.shape[0]:,} x {given.shape[1]} {kind}, k = {k}"
        yield (
            name,
            lambda cls, a=(some, some[:k], 20), m=method, x=given: partial(
                getattr(estimator(cls, *a), m), x
            ),
        )


def memory():
    header("Default fit", "Data", "Extra memory", "Allowed")
    for size, columns, k in [(5_000_000, 2, 100), (2_000_000, 30, 10), (200_000, 128, 256)]:
        rows = inputs.clustered(size, columns, k)
        tracemalloc.start()
        kentroid.KMeans(k).fit(rows)
        amounts = rows.nbytes, tracemalloc.get_traced_memory()[1], 2 * rows.nbytes + 32 * size + 3e8
        tracemalloc.stop()
        row(f"{size:,} x {columns}, k = {k}", *(f"{amount / 1e6:.0f} MB" for amount in amounts))


def first_compile():
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, NUMBA_CACHE_DIR=folder),
    ):
        np.savetxt(path := f"{folder}/rows.csv", inputs.uniform(10_000, 4), delimiter=",")
        cold, warm = (commands.kentroid("fit", path, "-k", 8).seconds for _ in range(2))
    print(
        f"\n`kentroid fit` on a small CSV: {duration(cold)} the first time, then {duration(warm)}."
    )


def run(settings):
    header("Call", "kentroid", "scikit-learn", "Speed-up")
    for name, prepare in calls():
        if settings.wants(name):
            sides = {"ours": prepare(kentroid.KMeans), "theirs": prepare(sklearn.cluster.KMeans)}
            ours, theirs = race(sides, 1 if settings.quick else 3)[0].values()
            row(name, duration(ours), duration(theirs), f"{theirs / ours:.1f}x")
    if settings.wants("memory"):
        memory()
    if settings.wants("compile"):
        first_compile()
