"""Large CSV files from the command line: beside pandas, and streamed within a memory limit."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.commands import blobs, census, kentroid, python, write_csv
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
        kentroid("fit", write_csv(data, 0.001, census(10)), "-k", 10, "--method", "kmodes")
        for size in (0.001, 0.17):  # Compile for both precisions.
            kentroid("fit", write_csv(data, size, blobs(10)), "-k", 10, "-o", out)
        if settings.wants("pandas"):
            beside_pandas(write_csv(data, 0.2 if settings.quick else 1, blobs(100)), out)
        streamed(settings, data)


def beside_pandas(data, out):
    header(f"{data.stat().st_size / 1e9:.1f} GB of CSV to labeled Parquet, k = 100", "Time", "Peak")
    sides = {
        "kentroid": kentroid("fit", data, "-k", 100, "-o", out),
        "pandas and scikit-learn": python("-c", PEER, data, out),
    }
    for name, usage in sides.items():
        row(name, duration(usage.seconds), f"{usage.megabytes:,} MB")


def streamed(settings, data):
    scale, memory = (0.1, "100M") if settings.quick else (1, "1G")
    jobs = [("numbers", size * scale, blobs(10), "auto") for size in (1, 2, 4, 8)]
    jobs.append(("categories", 10 * scale, census(10), "kmodes"))
    header(f"CSV, k = 10, --memory {memory}", "Time", "Time a GB", "Peak")
    for kind, size, draw, method in jobs:
        if settings.wants(name := f"{size:g} GB of {kind}"):
            write_csv(data, size, draw)
            seconds, peak = kentroid("fit", data, "-k", 10, "--method", method, "--memory", memory)
            row(name, duration(seconds), duration(seconds / size), f"{peak:,} MB")
