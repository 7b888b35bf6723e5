"""k-modes and k-prototypes, one start each, beside fasterkmodes, kluster-fudge and kmodes."""

from functools import partial

import FasterKModes
import kluster_fudge
import kmodes.kmodes
import kmodes.kprototypes
import numpy as np
import pandas as pd

import kentroid
from benchmarks.harness import duration, header, race, row, timed

K = 10
CENSUS_SHAPE = 2_458_285, 68


def census_like(rows, columns, groups=25):
    """Columns of 2 to 18 skewed levels. A row copies 60% of them from its group's typical row."""
    rng = np.random.default_rng(5)
    members = rng.choice(groups, rows, p=rng.dirichlet(np.full(groups, 2)))
    codes = np.empty((columns, rows), np.uint8)
    for column in codes:
        levels = 2 + int(17 * rng.random() ** 3)
        draw = partial(rng.choice, levels, p=rng.dirichlet(np.ones(levels)))
        column[:] = np.where(rng.random(rows) < 0.6, draw(groups)[members], draw(rows))
    return np.ascontiguousarray(codes.T)


def read(settings, name, label, **options):
    return pd.read_csv(settings.data / f"tables/{name}.csv.gz", **options).drop(columns=label)


def as_codes(frame):
    return np.column_stack([pd.factorize(frame[name])[0] for name in frame]).astype(np.uint8)


def cost(categories, modes, numbers=None, means=None, gamma=1):
    """The cost of these centers on all rows, by none of the libraries."""
    least = np.inf
    for center, mode in enumerate(np.asarray(modes)):
        losses = gamma * (categories != mode).sum(axis=1)
        if numbers is not None:
            losses = losses + ((numbers - means[center]) ** 2).sum(axis=1)
        least = np.minimum(least, losses)
    return least.sum()


def ours(rows, search="lloyd"):
    return kentroid.KModes(K, search=search, random_state=0).fit(rows).cluster_centers_


def fasterkmodes(codes):
    model = FasterKModes.FasterKModes(K, n_init=1, random_state=0, print_log=False, use_simd=True)
    model.fit(codes)
    return model.C


def klusterfudge(codes):
    model = kluster_fudge.KModes(K, n_init=1, random_state=0)
    model.fit(codes)
    return model.decoded_centroids


def report(name, seconds, costs):
    """One line a side, with its time as a multiple of the first side's."""
    first = next(iter(seconds.values()))
    for side, time_taken in seconds.items():
        row(name, side, duration(time_taken), f"{time_taken / first:.1f}", f"{costs[side]:,.0f}")


def from_codes(name, codes, rounds):
    runs = {
        "kentroid, Lloyd": partial(ours, codes),
        "kentroid, default": partial(ours, codes, "auto"),
    }
    peers = {"kluster-fudge": klusterfudge, "fasterkmodes": fasterkmodes}
    if len(codes) < 500_000:
        runs |= {side: partial(fit, codes) for side, fit in peers.items()}
    seconds, modes = race(runs, rounds)
    for side, fit in peers.items():
        if side not in runs:
            fit(codes[:10_000])  # Both compile on first use.
            seconds[side], modes[side] = timed(partial(fit, codes))
    report(name, seconds, {side: cost(codes, modes[side]) for side in modes})


def from_strings(name, frame, rounds):
    runs = {
        "kentroid, Lloyd": partial(ours, frame),
        "kentroid, default": partial(ours, frame, "auto"),
    }
    seconds, modes = race(runs, rounds)
    peer = kmodes.kmodes.KModes(K, n_init=1, random_state=0)
    seconds["kmodes"], modes["kmodes"] = timed(lambda: peer.fit(frame).cluster_centroids_)
    report(name, seconds, {side: cost(frame.to_numpy(), modes[side]) for side in modes})


def prototypes(name, frame, rounds):
    """Both libraries get z-scores, and a mismatch costs 1."""
    numbers = frame.select_dtypes("number")
    numbers = (numbers - numbers.mean()) / numbers.std()
    frame = pd.concat([numbers, frame.drop(columns=numbers.columns)], axis=1)
    width = numbers.shape[1]

    def fit(search):
        model = kentroid.KPrototypes(K, gamma=1, search=search, random_state=0)
        return model.fit(frame).cluster_centers_.to_numpy()

    def score(centers):
        categories, means = frame.iloc[:, width:].to_numpy(), centers[:, :width].astype(float)
        return cost(categories, centers[:, width:], numbers.to_numpy(), means)

    runs = {"kentroid, Lloyd": partial(fit, "lloyd"), "kentroid, default": partial(fit, "auto")}
    seconds, centers = race(runs, rounds)
    peer = kmodes.kprototypes.KPrototypes(K, gamma=1, n_init=1, random_state=0)
    categorical = list(range(width, frame.shape[1]))
    seconds["kmodes"], centers["kmodes"] = timed(
        lambda: peer.fit(frame, categorical=categorical).cluster_centroids_
    )
    report(name, seconds, {side: score(centers[side]) for side in centers})


def cases(settings):
    shrink = 10 if settings.quick else 1
    rows, columns = CENSUS_SHAPE
    yield "census-like codes", from_codes, lambda: census_like(rows // shrink, columns)
    yield (
        "census-like strings",
        from_strings,
        lambda: pd.DataFrame(census_like(50_000 // shrink, columns)).astype(str),
    )
    if settings.data:
        fars = partial(read, settings, "fars", "INJURY_SEVERITY", dtype=str, na_filter=False)
        yield "fars codes", from_codes, lambda: as_codes(fars())
        yield "fars strings", from_strings, lambda: fars()[::shrink]
        bank = partial(read, settings, "bank_full", "y", sep=";")
        for size in (5000 // shrink, 20_000 // shrink):
            yield (
                "bank_full sample",
                prototypes,
                lambda size=size: bank().sample(size, random_state=0),
            )


def run(settings):
    header("Input", "Library", "Time", "Times kentroid's", "Cost")
    for name, compare, make in cases(settings):
        if settings.wants(name):
            rows = make()
            compare(f"{name}, {len(rows):,} x {rows.shape[1]}", rows, 1 if settings.quick else 3)
