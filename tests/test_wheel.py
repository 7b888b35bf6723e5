import json
import os
import subprocess
import sys
from pathlib import Path


def test_the_command_works_from_a_built_wheel(tmp_path):
    site = tmp_path / "site"
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", site, Path(__file__).parents[1]], check=True)
    (tmp_path / "rows.csv").write_text("x\n0.5\n1.5\n9.5\n10.5\n11.5\n")

    command = [site / "bin/kentroid", "fit", "rows.csv", "-k", "2", "--json", "--report", "a.html"]
    environment = os.environ | {"PYTHONPATH": str(site)}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, check=True)

    assert json.loads(done.stdout)["sizes"] == [3, 2]
    assert b"compiling" in done.stderr.lower()
    assert list(site.rglob("assign-*.nbc"))
    assert (tmp_path / "a.html").stat().st_size > 0
