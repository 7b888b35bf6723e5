"""Real tables with default settings: agreement with their classes, and time from the shell."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.metrics import adjusted_rand_score

import kentroid
from benchmarks import commands
from benchmarks.harness import duration, header, row

MIXED = {
    "penguins": "species",
    "heart_cleveland": "num",
    "credit_approval": "class",
    "german_credit": "class",
    "adult": "income",
}
CATEGORICAL = {
    "mushroom": "class",
    "votes": "Class",
    "zoo": "type",
    "soybean_small": "class",
    "soybean_large": "class",
}
COMMANDS = [
    ("penguins", "-k 3"),
    ("bank_full", "-k 8"),
    ("bank_full", "-k 8 --method kprototypes"),
    ("flights", "-k 8"),
    ("flights", "-k 8 --method kprototypes"),
    ("fars", "-k 8 --method kmodes"),
]


def run(settings):
    if settings.data is None:
        return
    folder, seeds = settings.data / "tables", range(2 if settings.quick else 10)
    for title, tables in (("Mixed", MIXED), ("Categorical", CATEGORICAL)):
        if settings.wants(f"{title} ARI"):
            scores = [agreement(folder / f"{n}.csv.gz", c, seeds) for n, c in tables.items()]
            header(f"{title} tables", *tables, "Mean")
            row("ARI", *(f"{score:.3f}" for score in [*scores, np.mean(scores)]))
    if settings.wants("commands"):
        time_commands(folder, rounds=1 if settings.quick else 3)


def agreement(path, target, seeds):
    """The mean adjusted Rand index against a class column that the fit does not see."""
    batches = kentroid.read(path).batches()
    classes = np.concatenate([batch[target].to_pylist() for batch in batches])
    models = (kentroid.fit(path, len(set(classes)), ignore=[target], seed=seed) for seed in seeds)
    return np.mean([adjusted_rand_score(classes, model.predict(path)) for model in models])


def time_commands(folder, rounds):
    header("Command, with kernels cached", "Time")
    with TemporaryDirectory() as out:
        runs = {"--help": ["--help"]} | {
            f"fit {name} {options} -o out.csv": [
                *("fit", folder / f"{name}.csv.gz", *options.split()),
                *("-o", Path(out, "out.csv")),
            ]
            for name, options in COMMANDS
        }
        for name, arguments in runs.items():
            times = [commands.kentroid(*arguments).seconds for _ in range(rounds + 1)]
            row(f"`kentroid {name}`", duration(np.median(times[1:])))
