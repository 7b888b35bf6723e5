"""Draws the README's chart from the equal-work table in docs/benchmarks.md."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parents[1] / "docs"
LINE = re.compile(r"^\| (.+), (float\d\d) \| (\d+) \|.* ([\d.]+)x \| [\d.]+ \|$", re.MULTILINE)


def run(settings):
    section = (DOCS / "benchmarks.md").read_text().split("\n## ")[1]
    figure, axes = plt.subplots(figsize=(7.5, 4), layout="constrained")
    for dtype, shift, color in [("float32", -0.2, "#0072B2"), ("float64", 0.2, "#E69F00")]:
        lines = [line for line in LINE.findall(section) if line[1] == dtype]
        places = [place + shift for place in range(len(lines))]
        bars = axes.barh(places, [float(line[3]) for line in lines], 0.4, color=color, label=dtype)
        axes.bar_label(bars, fontsize=7, padding=2)
    axes.set_yticks(range(len(lines)), [f"{name}, k = {k}" for name, _, k, _ in lines], fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.set_xlabel("Speed-up over the fastest of scikit-learn, intelex and faiss", fontsize=9)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(DOCS / "images/speed.png", dpi=110)
