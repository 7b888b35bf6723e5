"""A fitted model: the preparation of the columns, and the centers."""

import os
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from kentroid import archive
from kentroid.block import Array, Block, Floats
from kentroid.engines.local import LocalDataset
from kentroid.engines.threads import thread_count
from kentroid.errors import ClusteringWarning, InputError
from kentroid.tables.arrays import ArrayBlocks
from kentroid.tables.frames import is_spark, with_columns
from kentroid.tables.methods import Method, rows_of
from kentroid.tables.names import listed, unique_names
from kentroid.tables.parsed import as_written, parsed, typed
from kentroid.tables.preparation import Preparation
from kentroid.tables.read import read
from kentroid.tables.table import Table

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from kentroid.spaces.base import Aim
    from kentroid.tables.spark import SparkTable


class Labels(NamedTuple):
    clusters: Array
    distances: Floats
    unseen: Array
    """For each category column, how many cells held a value that the fit never saw."""


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What `fit` returns and `load` reads. `cost` and `history` are in the prepared units."""

    preparation: Preparation
    method: Method
    prepared_centers: Array
    cost: float
    sizes: Array
    iterations: int
    converged: bool
    history: list[float]

    @property
    def k(self) -> int:
        return len(self.sizes)

    @property
    def rows(self) -> int:
        return int(self.sizes.sum())

    @property
    def columns(self) -> list[str]:
        """The columns that were clustered on."""
        return [column.name for column in self.preparation.used]

    @property
    def centers(self) -> Any:
        """In the original units: an array for a numeric array, and otherwise an Arrow table."""
        if self.preparation.is_plain:
            return self.prepared_centers.copy()
        return self.center_table

    @cached_property
    def center_table(self) -> pa.Table:
        return self.preparation.decode(*self.method.typical_rows(self.prepared_centers))

    def predict(self, data: Any, *, threads: int | None = None) -> Any:
        """Each row's cluster: an array, or for a Spark frame, a frame of that one column."""
        if is_spark(data):
            labeled = self.label(data)
            return labeled.select(labeled.columns[-2])
        parts = self._scan(read(data), thread_count(threads), distances=False)
        return np.concatenate([np.empty(0, np.int32), *(part.clusters for part in parts)])

    def label(self, data: Any, *, threads: int | None = None) -> Any:
        """The same kind of table, plus `cluster` and `distance`. Files give an Arrow table."""
        if is_spark(data):
            from kentroid.tables.spark import SparkTable

            return self.labeled_on_spark(SparkTable(data))
        table, threads = read(data), thread_count(threads)
        if table.files or table is data:
            labeled = self.labeled(table, threads)
            return pa.Table.from_batches(labeled.batches(), labeled.schema)
        nothing = Labels(np.empty(0, np.int32), np.empty(0), np.empty(0))
        clusters, distances, _ = zip(nothing, *self._scan(table, threads), strict=True)
        added = np.concatenate(clusters), np.concatenate(distances)
        return with_columns(data, dict(zip(_added_names(table), added, strict=True)))

    def labeled(self, table: Table, threads: int, as_text: bool = False) -> Table:
        """Stream the labeled rows. With `as_text`, a text file's cells stay as written."""
        preparation = self._matched(table)
        if not as_text:
            table = parsed(table, [column.name for column in preparation.categories], threads)
        shown = as_written(table) if as_text else typed(table)
        cluster, distance = _added_names(table)
        schema = pa.schema([*shown.schema, (cluster, pa.int32()), (distance, pa.float64())])

        def batches() -> Iterator[pa.RecordBatch]:
            task = partial(self.label_batch, preparation=preparation, decimal=table.decimal)
            if shown is table:
                pairs = table.scan(lambda batch: (batch, task(batch)), threads)
            else:
                pairs = zip(shown.batches(), table.scan(task, threads), strict=True)
            unseen = np.zeros(len(preparation.categories), np.int64)
            for batch, labels in pairs:
                unseen += labels.unseen
                yield pa.record_batch([*batch.columns, *labels[:2]], schema=schema)
            self.warn_of_unseen(unseen)

        return replace(shown, schema=schema, batches=batches, matrix=None, text=False)

    def labeled_on_spark(self, table: "SparkTable", added: list[str] | None = None) -> "DataFrame":
        preparation = self._matched(table.outline)
        task = partial(self.label_batch, preparation=preparation, decimal=table.decimal)
        names = [column.name for column in preparation.used]
        return table.with_labels(names, task, added or _added_names(table.outline))

    def label_batch(
        self, batch: pa.RecordBatch, preparation: Preparation, decimal: str | None = None
    ) -> Labels:
        """Label one batch, given the preparation as matched to its columns."""
        encoded = preparation.encode(batch, decimal)
        labels = self._label_block(Block(rows_of(encoded), np.ones(len(batch))))
        return labels._replace(unseen=(encoded.codes == preparation.levels).sum(axis=0))

    def warn_of_unseen(self, counts: Array) -> None:
        columns = zip(self.preparation.categories, counts, strict=True)
        if found := [f"{column.name} ({count:,} rows)" for column, count in columns if count]:
            message = f"values that the fit never saw count as a mismatch: {listed(found)}"
            warnings.warn(message, ClusteringWarning, stacklevel=4)

    def _matched(self, table: Table) -> Preparation:
        try:
            return self.preparation.matched(table.schema.names, table.named)
        except InputError as error:
            raise InputError(f"{table.name}: {error}") from None

    def _scan(self, table: Table, threads: int, distances: bool = True) -> Iterator[Labels]:
        if table.matrix is not None and self.preparation.takes(table.matrix):
            blocks = ArrayBlocks(table.matrix, None, budget=0)
            task = partial(self._label_block, distances=distances)
            yield from LocalDataset(blocks, len(table.matrix), threads).scan(task)
            return
        preparation = self._matched(table)
        unseen = np.zeros(len(preparation.categories), np.int64)
        for labels in table.scan(
            lambda b: self.label_batch(b, preparation, table.decimal), threads
        ):
            unseen += labels.unseen
            yield labels
        self.warn_of_unseen(unseen)

    def _label_block(self, block: Block, distances: bool = True) -> Labels:
        space, nothing = self.method.space(), np.empty(0)
        if not distances:
            return Labels(space.nearest(block, self._aim), nothing, nothing)
        clusters, losses = space.label(block, self._aim)
        return Labels(clusters.astype(np.int32, copy=False), space.distance(losses), nothing)

    @cached_property
    def _aim(self) -> "Aim":
        aim: Aim = self.method.space().aim(self.prepared_centers)
        return aim

    def summary(self, width: int = 80) -> str:
        """The clusters' sizes and centers, as text."""
        from kentroid.tables.display import centers_text

        ending = "" if self.converged else ", stopped before converging"
        title = f"{self.k:,} clusters of {self.rows:,} rows by {self.method.name}"
        title += f": cost {self.cost:,.6g} after {self.iterations} passes{ending}"
        return f"{title}\n\n{centers_text(self.sizes, self.center_table, width)}"

    def __repr__(self) -> str:
        return (
            f"Model(k={self.k}, method={self.method.name!r}, rows={self.rows}, cost={self.cost:g})"
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        fields = {
            "preparation": self.preparation.to_json(),
            "method": self.method.name,
            "gamma": self.method.gamma,
            "centers": self.prepared_centers,
            "cost": self.cost,
            "sizes": self.sizes,
            "iterations": self.iterations,
            "converged": bool(self.converged),
            "history": self.history,
        }
        archive.save(Path(path), "model", fields)


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote."""
    fields = archive.load(Path(path), "model")
    try:
        preparation = Preparation.from_json(fields["preparation"])
        method = replace(Method.of(fields["method"], preparation), gamma=float(fields["gamma"]))
        centers = np.ascontiguousarray(fields["centers"], np.float64)
        rest = [fields[name] for name in ("sizes", "iterations", "converged", "history")]
        model = Model(preparation, method, centers, float(fields["cost"]), *rest)
        # Kernels trust these shapes and codes, and decoding the centers checks the codes.
        if centers.shape != (model.k, method.width) or not np.isfinite(centers).all():
            raise ValueError
        if not len(model.center_table):
            raise ValueError
    except (LookupError, TypeError, ValueError, pa.ArrowException):
        raise archive.damaged(Path(path), "model") from None
    return model


def _added_names(table: Table) -> list[str]:
    """`cluster` and `distance`, or `cluster_2` and so on where the table has those already."""
    return unique_names([*table.schema.names, "cluster", "distance"])[-2:]
