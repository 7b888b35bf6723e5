"""The kernels in fresh processes: other vector widths, cold caches and no cache at all."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import kentroid
from kentroid.kernels.compiler import VECTOR_BITS

TESTS = Path(__file__).parents[1]
FIT = """
import sys
from concurrent.futures import ThreadPoolExecutor
import numpy as np
import kentroid

def fit(_):
    rows = np.array([[0], [1], [9], [10]], sys.argv[1])
    return kentroid.fit(rows, 2, init=rows[[0, 3]]).cost

print(kentroid.__file__, *ThreadPoolExecutor(4).map(fit, range(4)))
"""


def start(*arguments, **variables):
    command = [sys.executable, *map(str, arguments)]
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def output(process):
    text = process.communicate(timeout=600)[0]
    assert process.returncode == 0, text
    return text


def test_the_other_vector_widths():
    tests = TESTS / "kernels/test_nearest.py", TESTS / "spaces/test_mixed.py"
    command = "-m", "pytest", "-qx", "-p", "no:cacheprovider", *tests
    runs = [start(*command, KENTROID_VECTOR_BITS=bits) for bits in {128, 256, 512} - {VECTOR_BITS}]
    assert all(" passed" in text for text in [output(run) for run in runs])


def test_processes_and_threads_share_a_cold_cache(tmp_path):
    dtypes = ["float32", "float64"]
    for round_ in (dtypes * 2, dtypes):
        runs = [start("-c", FIT, dtype, NUMBA_CACHE_DIR=tmp_path) for dtype in round_]
        assert [output(run).split()[1:] for run in runs] == [["1.0"] * 4] * len(runs)
        assert len(list(tmp_path.rglob("assign-*.nbc"))) == 2


@pytest.mark.skipif(os.name != "posix", reason="needs a home that cannot be a folder")
def test_no_writable_folder(tmp_path):
    package = tmp_path / "kentroid"
    shutil.copytree(Path(kentroid.__file__).parent, package, ignore=shutil.ignore_patterns("__py*"))
    # A file in the folder's place stops root too, which permissions would not.
    (package / "kernels/__pycache__").touch()
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], os.devnull)
    text = output(start("-c", FIT, "float64", PYTHONPATH=tmp_path, **nowhere))
    assert text.split() == [str(package / "__init__.py"), *["1.0"] * 4]
    assert not list(tmp_path.rglob("*.nbc"))
