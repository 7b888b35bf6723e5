"""Labeled rows to disk: one file, a file for each cluster, or both."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from kentroid.atomic import check_outputs, check_replaceable
from kentroid.block import Array
from kentroid.model import Model
from kentroid.progress import Progress
from kentroid.tables.read import format_of
from kentroid.tables.table import Table
from kentroid.tables.write import DELIMITED, FORMATS, output_format, write, write_split


@dataclass(frozen=True)
class Export:
    output: Path | None
    split: Path | None

    @classmethod
    def of(cls, output: str | None, split: str | None) -> "Export":
        return cls(Path(output) if output else None, Path(split) if split else None)

    def check(self, inputs: Iterable[Path], *others: Path | None) -> None:
        """Refuse bad names, for these outputs and for other files, before the work starts."""
        check_outputs([self.output, self.split, *others], inputs)
        for file in filter(None, [self.output, *others]):
            check_replaceable(file)
        if self.output:
            output_format(self.output)
        if self.split:
            check_replaceable(self.split, folder=True)

    def write(
        self,
        model: Model,
        table: Table,
        threads: int,
        progress: Progress,
        note: Callable[[str], None],
    ) -> Array:
        """Return the rows of cluster -1, then those of each cluster.

        Split files take the output's format, or else the input's.
        """
        sizes = np.zeros(model.k + 1, np.int64)
        if not (self.output or self.split):
            return sizes
        kind = format_of(self.output or table.files[0])
        kind = kind if kind in FORMATS else ".csv"
        labeled = model.labeled(table, threads, as_text=kind in DELIMITED)
        cluster, distance = labeled.schema.names[-2:]

        def counted() -> Iterator[pa.RecordBatch]:
            sizes[:] = 0
            for batch in progress.track(labeled.batches(), "Writing", None):
                sizes[:] += np.bincount(np.asarray(batch[cluster]) + 1, minlength=len(sizes))
                yield batch

        rows = replace(labeled, batches=counted)
        added = f"with the columns {cluster} and {distance}"
        if self.split:
            write_split(rows, cluster, model.k, self.split, kind, threads)
            files = model.k + bool(sizes[0])
            note(f"Wrote {sizes.sum():,} rows to {files:,} files in {self.split}, {added}")
        if self.output:
            write(rows, self.output, threads)
            note(f"Wrote {sizes.sum():,} rows to {self.output}, {added}")
        return sizes
