"""Centers and column decisions as plain text."""

import unicodedata
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from kentroid.block import Array
from kentroid.tables.preparation import Preparation

MOST_CLUSTERS = 30
MOST_COLUMNS = 40
_CELL = 24


def printable(text: str) -> str:
    """Text from the data must not move a terminal's cursor or start a line."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def decisions_text(preparation: Preparation, brief: bool = False) -> str:
    """A line for each column. With `brief`, one for each run of columns that are treated alike."""
    lines = []
    for (kind, note), run in groupby(preparation.columns, lambda c: (c.kind, c.note)):
        names = [_clipped(column.name, 32) for column in run]
        if brief and len(names) > 6:
            names = [f"{_clipped(names[0], 14)} to {_clipped(names[-1], 14)}"]
        lines += [[name, kind, printable(note)] for name in names]
    if brief and (more := len(lines) - MOST_COLUMNS) > 0:
        rest = f"\nand {more:,} more lines, which `kentroid inspect` shows"
        return _aligned(lines[:MOST_COLUMNS]) + rest
    return _aligned(lines)


def centers_text(sizes: Array, centers: pa.Table, width: int) -> str:
    """Clusters side by side, as many as fit the width, and the rest below them."""
    k, shown = len(sizes), centers[:MOST_CLUSTERS].select(range(centers.num_columns)[:MOST_COLUMNS])
    names = ["cluster", "rows", "share", *(_clipped(name, _CELL) for name in shown.schema.names)]
    room = used = width - max(map(_width, names))
    pages: list[list[list[str]]] = []
    for cluster, center in enumerate(shown.to_pylist()):
        size = sizes[cluster]
        cells = [str(cluster), f"{size:,}", f"{size / sizes.sum():.1%}"]
        cells += [_clipped(_shown(value), _CELL) for value in center.values()]
        needed = 2 + max(map(_width, cells))
        if used + needed > room:
            pages.append([names])
            used = 0
        pages[-1].append(cells)
        used += needed
    texts = [_aligned(list(zip(*page, strict=True)), right=True) for page in pages]
    hidden = {"clusters": k - len(shown), "columns": centers.num_columns - shown.num_columns}
    if rest := " and ".join(f"{count:,} more {what}" for what, count in hidden.items() if count):
        texts.append(f"{rest} are in --json and model.centers")
    return "\n\n".join(texts)


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_shown, value[:2]))}{', …' * (len(value) > 2)}]"
    if not isinstance(value, float):
        return "(missing)" if value is None else str(value)
    if 1000 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:.4g}"


def _width(text: str) -> int:
    return sum(
        1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c)
    )


def _clipped(text: str, most: int) -> str:
    text = printable(text)
    return text if len(text) <= most else text[: most - 1] + "…"


def _aligned(lines: Sequence[Sequence[str]], right: bool = False) -> str:
    widths = np.max([list(map(_width, line)) for line in lines], axis=0)

    def padded(place: int, cell: str) -> str:
        gap = " " * int(widths[place] - _width(cell))
        return gap + cell if right and place else cell + gap

    return "\n".join("  ".join(map(padded, range(len(widths)), line)).rstrip() for line in lines)
