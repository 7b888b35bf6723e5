"""k-medoids beside FasterPAM and OneBatchPAM, a million rows, and k-means on sparse rows."""

import multiprocessing
import time
from functools import partial
from pathlib import Path

import kmedoids
import numpy as np
import pandas as pd
import sklearn.cluster
from onebatch import OneBatchPAM
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.metrics import pairwise_distances

import kentroid
from benchmarks import inputs
from benchmarks.harness import duration, header, race, row


def words(rows, stems=300):
    """Strings of 6 to 14 letters: copies of some stems, with a fifth of the letters mistyped."""
    rng = np.random.default_rng(5)
    letters = rng.integers(97, 123, (stems, 14), np.uint8)
    letters[np.arange(14) >= rng.integers(6, 15, (stems, 1))] = 0
    typed = letters[rng.integers(stems, size=rows)]
    slips = (rng.integers(5, size=typed.shape, dtype=np.uint8) == 0) & (typed > 0)
    typed[slips] = rng.integers(97, 123, slips.sum(), np.uint8)
    return [word.decode() for word in typed.view("S14").ravel()]


def documents(rows, terms, length=60, topics=50):
    """TF-IDF of terms with Zipf's frequencies, half of them in a topic's own order."""
    rng = np.random.default_rng(6)
    ranks = (terms ** rng.random((rows, length))).astype(np.int64)
    shifts = rng.integers(topics, size=(rows, 1)) * (terms // topics) * (np.arange(length) % 2)
    cells = np.arange(rows).repeat(length), ((ranks + shifts) % terms).ravel()
    counts = sparse.csr_matrix((np.ones(rows * length), cells), (rows, terms))
    return TfidfTransformer().fit_transform(counts)


def distances(rows, others, metric):
    if metric == "edit":
        return cdist(rows, others, scorer=Levenshtein.distance, dtype=np.int32, workers=-1)
    return pairwise_distances(rows, others, metric, n_jobs=-1 if metric == "manhattan" else None)


def cost(rows, medoids, metric):
    chosen = [rows[medoid] for medoid in medoids]
    return distances(rows, chosen, metric).min(axis=1).sum(dtype=np.float64)


def ours(rows, k, metric):
    return kentroid.KMedoids(k, metric=metric, random_state=0).fit(rows).medoid_indices_


def faster_pam(rows, k, metric):
    return kmedoids.fasterpam(distances(rows, rows, metric), k, random_state=0).medoids


def one_batch_pam(rows, k, metric):
    return OneBatchPAM(k, distance=metric, random_state=0).fit(rows).medoid_indices_


def small_inputs(settings):
    yield "clustered 5,000 x 16", "euclidean", partial(inputs.clustered, 5000, 16, 30)
    yield "uniform 10,000 x 2", "euclidean", partial(inputs.uniform, 10_000, 2)
    yield "5,000 words", "edit", partial(words, 5000)
    if settings.data:
        yield "mnist_5k", "euclidean", partial(settings.matrix, "other/mnist_5k")
        yield "sift_5k", "cosine", partial(settings.matrix, "other/sift_5k")
        yield "pendigits", "manhattan", partial(settings.matrix, "mssc/pendigits")
        yield "letter", "euclidean", partial(settings.matrix, "mssc/letter")


LARGE_INPUTS = [
    ("clustered 100,000 x 30", "euclidean", partial(inputs.clustered, 100_000, 30, 50)),
    ("photo patches 100,000 x 48", "euclidean", partial(inputs.patches, 100_000, 4)),
]


def beside(settings, peer_name, peer, cases):
    header("Input", "Metric", "k", "kentroid", peer_name, "Speed-up", "Cost ratio")
    for name, metric, make in cases:
        if not settings.wants(f"{peer_name} {name}"):
            continue
        rows = make() if metric == "edit" else make().astype(np.float32)
        for k in (10, 100):
            runs = {side: partial(side, rows, k, metric) for side in (ours, peer)}
            seconds, found = race(runs, 1 if settings.quick or len(rows) > 15_000 else 3)
            ratio = cost(rows, found[ours], metric) / cost(rows, found[peer], metric)
            times, speedup = map(duration, seconds.values()), seconds[peer] / seconds[ours]
            row(name, metric, k, *times, f"{speedup:.1f}x", f"{ratio:.4f}")


def timed_alone(make, metric):
    """Seconds, and the megabytes by which the process's peak exceeds its size before the fit."""
    rows = make()
    ours(rows[:3000], 5, metric)
    before, started = _megabytes("VmRSS"), time.perf_counter()
    ours(rows, 100, metric)
    return time.perf_counter() - started, _megabytes("VmHWM") - before


def _megabytes(field):
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) / 1024


def million(settings):
    header("Input, k = 100", "Metric", "Time", "Memory beyond the data")
    rows = 100_000 if settings.quick else 1_000_000
    for name, metric, make in [
        (f"{rows:,} x 30 numbers", "euclidean", partial(inputs.clustered, rows, 30, 100)),
        (f"{rows:,} words", "edit", partial(words, rows)),
    ]:
        if settings.wants(f"million {name}"):
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                seconds, megabytes = pool.apply(timed_alone, (make, metric))
            row(name, metric, duration(seconds), f"{megabytes:,.0f} MB")


def banking(settings):
    return TfidfVectorizer().fit_transform(
        pd.read_csv(settings.data / "other/banking77.csv.gz").text
    )


def sparse_kmeans(settings):
    header("Input", "k", "Fit", "kentroid", "scikit-learn", "Speed-up", "Cost ratio")
    cases = [("100,000 documents x 30,000", partial(documents, 100_000, 30_000), (10, 50))]
    cases += [("banking77", partial(banking, settings), (10, 77))] if settings.data else []
    for name, make, ks in cases:
        if not settings.wants(f"sparse {name}"):
            continue
        rows = make()
        for k in ks:
            # Single documents as centers would leave most rows tied, so start from means.
            start = np.vstack([np.asarray(rows[c::k][:20].mean(axis=0)) for c in range(k)])
            equal_work = {"init": start, "n_init": 1, "max_iter": 10, "tol": 0}
            for fit, options in ("10 iterations", equal_work), ("defaults", {"random_state": 0}):
                models = [side(k, **options) for side in (kentroid.KMeans, sklearn.cluster.KMeans)]
                seconds, fits = race({model: partial(model.fit, rows) for model in models})
                (fast, slow), (mine, theirs) = seconds.values(), fits.values()
                figures = f"{slow / fast:.1f}x", f"{mine.inertia_ / theirs.inertia_:.4f}"
                row(name, k, fit, duration(fast), duration(slow), *figures)


def run(settings):
    beside(settings, "FasterPAM", faster_pam, small_inputs(settings))
    beside(settings, "OneBatchPAM", one_batch_pam, LARGE_INPUTS)
    million(settings)
    sparse_kmeans(settings)
