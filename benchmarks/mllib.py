"""Beside Spark MLlib's two solvers in one warm session: Parquet to centers, with defaults."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pyspark.ml.clustering import KMeans
from pyspark.ml.feature import VectorAssembler

import kentroid
from benchmarks.commands import blobs
from benchmarks.harness import duration, header, row, squared_error, timed
from benchmarks.spark_jobs import session, write_parquet


def ours(frame, k, **options):
    model = kentroid.fit(frame, k, scale="none", **options)
    return model.prepared_centers, model.iterations


def mllib(solver, frame, k, max_iter=20):
    vectors = VectorAssembler(inputCols=frame.columns, outputCol="features").transform(frame)
    model = KMeans(k=k, seed=0, solver=solver, maxIter=max_iter).fit(vectors.select("features"))
    return np.array(model.clusterCenters()), model.summary.numIter


SIDES = {
    "kentroid": ours,
    "MLlib, row solver": partial(mllib, "row"),
    "MLlib, block solver": partial(mllib, "block"),
}


def run(settings):
    rows = blobs(100)(np.random.default_rng(0), 400_000 if settings.quick else 4_000_000)
    jobs = [(k, name) for k in (10, 100) for name in SIDES if settings.wants(f"{name}, k = {k}.")]
    with TemporaryDirectory() as folder, session("local[2]") as spark:
        small = spark.read.parquet(write_parquet(Path(folder, "small"), rows[:100_000], parts=2))
        frame = spark.read.parquet(write_parquet(Path(folder, "rows"), rows))
        blas = spark._jvm.dev.ludovic.netlib.blas.BLAS.getInstance().getClass().getSimpleName()
        header(f"{len(rows):,} x 30, {blas}", "k", "Time", "Iterations", "Cost")
        for k, name in jobs:
            SIDES[name](small, k, max_iter=2)
            seconds, (centers, steps) = timed(SIDES[name], frame, k)
            row(name, k, duration(seconds), steps, f"{squared_error(rows, centers):,.0f}")
