"""Commands run in processes of their own, and large files for them to read."""

import os
import subprocess
import sys
import time
from itertools import chain, cycle
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

# Linux hands a child its parent's peak memory, so a small process in between does the measuring.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Usage(NamedTuple):
    seconds: float
    megabytes: int


def python(*arguments):
    """Wall time and peak resident memory of a Python process."""
    started = time.perf_counter()
    command = [sys.executable, "-S", "-c", _MEASURE, sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return Usage(time.perf_counter() - started, int(done.stdout) // unit)


def kentroid(*arguments):
    return python("-m", "kentroid", *arguments)


def write_csv(path, gigabytes, draw):
    """Append the rows that `draw(rng, count)` makes until the file has that size.

    Making rows takes longer than clustering them, so they repeat after five million.
    """
    rng = np.random.default_rng(0)

    def chunk(number):
        columns = {f"c{i}": column for i, column in enumerate(draw(rng, 20_000).T)}
        text, options = pa.BufferOutputStream(), pyarrow.csv.WriteOptions(include_header=number < 0)
        pyarrow.csv.write_csv(pa.table(columns), text, options)
        return text.getvalue()

    with path.open("wb") as file:
        for text in chain([chunk(-1)], cycle(map(chunk, range(250)))):
            file.write(text)
            if file.tell() >= gigabytes * 1e9:
                break
        os.fsync(file.fileno())
    return path


def blobs(k, columns=30):
    centers = np.random.default_rng(1).normal(scale=2, size=(k, columns))
    return lambda rng, count: (
        centers[rng.integers(k, size=count)] + rng.normal(size=(count, columns))
    ).round(6)


def census(k, columns=68, levels=8):
    """Integer codes that follow one of k modes seven times in ten."""
    modes = np.random.default_rng(1).integers(levels, size=(k, columns))
    return lambda rng, count: np.where(
        rng.random((count, columns)) < 0.7,
        modes[rng.integers(k, size=count)],
        rng.integers(levels, size=(count, columns)),
    )
