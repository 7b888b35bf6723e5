"""A Spark frame as a table: surveyed, encoded and labeled on the executors, by the usual rules."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame, functions
from pyspark.sql.pandas.types import to_arrow_type
from pyspark.sql.types import ArrayType, DataType, DoubleType, NumericType

from kentroid.block import Array, Block
from kentroid.engines.base import Result
from kentroid.engines.spark import (
    Batches,
    SparkDataset,
    partition_number,
    reduce_frame,
    small_batches,
)
from kentroid.errors import InputError
from kentroid.tables.methods import rows_of
from kentroid.tables.names import position_names, unique_names
from kentroid.tables.parsed import parse_batch
from kentroid.tables.preparation import Preparation, read_weights
from kentroid.tables.source import settle
from kentroid.tables.summary import Choices, Summary, Survey
from kentroid.tables.table import CellError, Table, rebatch


@dataclass(frozen=True)
class SparkTable:
    """The fields after `frame` mean what they do in a `Table`."""

    frame: DataFrame
    name: str = "the data"
    named: bool = True
    text: bool = False
    separator: str = ","
    decimal: str | None = None
    notes: tuple[str, ...] = ()

    @cached_property
    def names(self) -> list[str]:
        return unique_names(self.frame.columns)

    @cached_property
    def outline(self) -> Table:
        """The table without its rows, as the executors will see it."""
        types = (to_arrow_type(_sent_as(kind), timezone="UTC") for kind in self._types.values())
        schema = pa.schema(zip(self.names, types, strict=True))
        return Table(self.name, schema, lambda: iter(()), self.named, self.text)

    def send(
        self, names: Sequence[str], categorical: Collection[str] = ()
    ) -> tuple[DataFrame, "_Parcels"]:
        """A frame of these columns for Python to receive, and how to open its batches."""
        columns, parcels = self._pack(names, categorical)
        return self._addressable.select(*columns), parcels

    def with_labels(
        self,
        names: Sequence[str],
        label: Callable[[pa.RecordBatch], tuple[Array, ...]],
        added: Sequence[str],
    ) -> DataFrame:
        """The frame plus cluster and distance, lazily. Only the named columns leave the JVM."""
        columns, parcels = self._pack(names, ())

        def run(packed: pa.Array) -> pa.Array:
            labels = label(parcels.open(pa.RecordBatch.from_struct_array(packed)))
            return pa.StructArray.from_arrays(labels[:2], ["cluster", "distance"])

        udf = functions.arrow_udf(run, "cluster int, distance double")  # type: ignore[attr-defined]
        labels = udf(functions.struct(*columns))
        frame = self._addressable.select(
            "*", labels["cluster"].alias(added[0]), labels["distance"].alias(added[1])
        )
        return frame if self._addressable is self.frame else frame.toDF(*self.frame.columns, *added)

    @cached_property
    def _types(self) -> dict[str, DataType]:
        return {name: f.dataType for name, f in zip(self.names, self.frame.schema, strict=True)}

    @cached_property
    def _addressable(self) -> DataFrame:
        """Spark cannot tell apart names that repeat, or that differ only in case."""
        if len({name.lower() for name in self.frame.columns}) == len(self.names):
            return self.frame
        return self.frame.toDF(*position_names(len(self.names)))

    def _pack(
        self, names: Sequence[str], categorical: Collection[str]
    ) -> tuple[list[Column], "_Parcels"]:
        """Numbers of one type leave the JVM twice as fast in one array as in a column each."""
        known = dict(zip(self.names, self._addressable.columns, strict=True))

        def column(name: str) -> Column:
            cells = functions.col(f"`{known[name].replace('`', '``')}`")
            if self._types[name].simpleString() != "vector":
                return cells
            from pyspark.ml.functions import vector_to_array

            return functions.when(cells.isNotNull(), vector_to_array(cells))

        alike = defaultdict[DataType | str, list[str]](list)
        for name in names:
            kind = self._types[name]
            alike[kind if isinstance(kind, NumericType) else name].append(name)
        groups = list(alike.values())
        columns = (functions.array(*map(column, g)) if g[1:] else column(g[0]) for g in groups)
        parcels = _Parcels(groups, self.name, self.text, self.decimal, categorical)
        return [cells.alias(f"p{place}") for place, cells in enumerate(columns)], parcels


def _sent_as(kind: DataType) -> DataType:
    return ArrayType(DoubleType()) if kind.simpleString() == "vector" else kind


@dataclass(frozen=True)
class _Parcels:
    """What an executor needs to turn the batches that it receives into the table's own."""

    groups: list[list[str]]
    name: str
    text: bool
    decimal: str | None
    categorical: Collection[str]

    def open(self, packed: pa.RecordBatch) -> pa.RecordBatch:
        columns = {}
        for names, parcel in zip(self.groups, packed.columns, strict=True):
            if len(names) == 1:
                columns[names[0]] = parcel.fill_null("") if self.text else parcel
                continue
            cells, steps = parcel.flatten(), pa.array(np.arange(len(parcel)) * len(names))
            columns |= {name: cells[place:].take(steps) for place, name in enumerate(names)}
        return pa.record_batch(columns)

    def scan(self, task: Callable[[pa.RecordBatch], Result], packed: Batches) -> Iterator[Result]:
        """Yield the task's result for each batch of a partition."""
        start = 0
        for batch in rebatch(map(self.open, packed)):
            try:
                yield task(
                    parse_batch(batch, self.decimal, self.categorical) if self.text else batch
                )
            except CellError as error:
                place = f"partition {partition_number()}, row {start + error.row + 1:,}"
                raise InputError(f"{self.name}, {place}: {error.message}") from None
            start += len(batch)


@dataclass(frozen=True)
class SparkSource:
    table: SparkTable
    preparation: Preparation
    survey: Survey
    rows: int
    threads: int
    held: ExitStack

    @classmethod
    @contextmanager
    def open(cls, table: SparkTable, choices: Choices, threads: int) -> Iterator["SparkSource"]:
        """Read the frame once, and decide what each column is. Leaving releases all caches."""
        if table.frame.isStreaming:
            raise InputError("a stream cannot be read twice, as clustering needs; fit on a batch")
        survey = Survey.of(table.outline.schema, choices, table.decimal)
        frame, parcels = table.send(_with_weight(survey.candidates, survey), survey.categorical)
        with small_batches(frame.sparkSession), ExitStack() as held:
            work = partial(parcels.scan, survey.summarize)
            summary = reduce_frame(frame, work, survey.merge, Summary())
            preparation = settle(table.outline, survey, summary)
            yield cls(table, preparation, survey, summary.rows, threads, held)

    def dataset(self, memory: int) -> SparkDataset:
        """Read the frame again, into cached blocks. Spark's own settings govern their memory."""
        needed = [*self.preparation.used, *self.preparation.described]
        names = _with_weight([column.name for column in needed], self.survey)
        frame, parcels = self.table.send(names, self.survey.categorical)
        cut = partial(_blocks, parcels, self.preparation, self.survey.weight)
        data = self.held.enter_context(SparkDataset.cached(frame, cut, self.threads))
        if data.rows != self.rows:
            raise InputError(f"{self.table.name} changed while it was being read; persist it first")
        return data


def _with_weight(names: Sequence[str], survey: Survey) -> list[str]:
    return [*names, survey.weight] if survey.weight and survey.weight not in names else list(names)


def _blocks(
    parcels: _Parcels, preparation: Preparation, weight: str | None, packed: Batches
) -> Iterator[Block]:
    def encode(batch: pa.RecordBatch) -> Block:
        weights = read_weights(batch, weight, parcels.decimal) if weight else np.ones(len(batch))
        rows = rows_of(preparation.encode(batch, parcels.decimal))
        return Block(rows, weights, aside=preparation.aside(batch, parcels.decimal))

    start = 0
    for block in parcels.scan(encode, packed):
        block.start, start = start, start + len(block)
        yield block
