"""A large CSV file from the command line, beside pandas and scikit-learn."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.commands import blobs, kentroid, python, write_csv
from benchmarks.harness import duration, header, row

PEER = """
import sys, pandas, sklearn.cluster
frame = pandas.read_csv(sys.argv[1])
frame["cluster"] = sklearn.cluster.KMeans(100, random_state=0).fit_predict(frame)
frame.to_parquet(sys.argv[2])
"""


def run(settings):
    with TemporaryDirectory() as name:
        data, out = Path(name, "data.csv"), Path(name, "out.parquet")
        for size in (0.001, 0.17):  # Compile for both precisions.
            kentroid("fit", write_csv(data, size, blobs(10)), "-k", 10, "-o", out)
        beside_pandas(write_csv(data, 0.2 if settings.quick else 1, blobs(100)), out)


def beside_pandas(data, out):
    header(f"{data.stat().st_size / 1e9:.1f} GB of CSV to labeled Parquet, k = 100", "Time", "Peak")
    sides = {
        "kentroid": kentroid("fit", data, "-k", 100, "-o", out),
        "pandas and scikit-learn": python("-c", PEER, data, out),
    }
    for name, usage in sides.items():
        row(name, duration(usage.seconds), f"{usage.megabytes:,} MB")
