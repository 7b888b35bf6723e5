"""The engine for Spark: pickled blocks in a cached frame, and one job for each pass.

It uses frames and no RDDs, so classic Spark and Spark Connect run the same code.
"""

import functools
import pickle
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, groupby
from operator import itemgetter
from typing import Any, NamedTuple

import pyarrow as pa
from pyspark import TaskContext
from pyspark.errors import PythonException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import shiftright

from kentroid.block import Block
from kentroid.engines.base import Item, Result
from kentroid.errors import InputError

Batches = Iterator[pa.RecordBatch]
Merge = Callable[[Result, Result], Result]

FAN_IN_BITS = 6
"""Neither the driver nor any task receives the results of more than 64 partitions."""
_PLACE_BITS = 32
_BATCH_BYTES = "spark.sql.execution.arrow.maxBytesPerBatch"


class _Record(NamedTuple):
    key: int
    """A partition's number, then a place within it. Results merge in this order."""
    value: Any
    rows: int = 0


@dataclass(frozen=True)
class SparkDataset:
    """Blocks on the executors. They keep no scratch, so a lost one is simply computed again."""

    blocks: DataFrame
    starts: dict[int, int]
    """The position of the first row of each partition that has rows."""
    rows: int
    threads: int

    @classmethod
    @contextmanager
    def cached(
        cls, frame: DataFrame, cut: Callable[[Batches], Iterable[Block]], threads: int
    ) -> Iterator["SparkDataset"]:
        """Cut each partition into blocks, with starts counted from its top, and hold them."""
        blocks = _records(frame, lambda batches: _keyed((b, len(b)) for b in cut(batches)))
        with _cached(blocks) as sizes:
            starts = dict(zip(sizes, accumulate(sizes.values(), initial=0), strict=False))
            yield cls(blocks, starts, sum(sizes.values()), threads)

    def scan(self, task: Callable[[Block], Result]) -> Iterator[Result]:
        work = partial(_run_on_blocks, task, self.starts)
        return _collect(_records(self.blocks, work))

    def reduce(self, task: Callable[[Block], Result], merge: Merge[Result]) -> Result:
        work = partial(_run_on_blocks, task, self.starts)
        results = _records(
            self.blocks,
            lambda batches: _fold(work(batches), merge, _PLACE_BITS),
        )
        return functools.reduce(merge, _gather(results, merge, max(self.starts)))

    def map(self, task: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        if not items:
            return []
        jobs = pa.table({"key": range(len(items)), "value": [_pickled(item) for item in items]})
        results = _records(
            self.blocks.sparkSession.createDataFrame(jobs),
            lambda batches: (_Record(key, task(item)) for key, item, _ in _unpickled(batches)),
        )
        return list(_collect(results))


def reduce_frame(
    frame: DataFrame,
    work: Callable[[Batches], Iterable[Result]],
    merge: Merge[Result],
    nothing: Result,
) -> Result:
    """Merge, in row order, what `work` makes of each partition's batches."""

    def fold(batches: Batches) -> Iterator[_Record]:
        return _fold(_keyed((result, 0) for result in work(batches)), merge, _PLACE_BITS)

    results = _records(frame, fold)
    with _cached(results) as sizes:
        return functools.reduce(merge, _gather(results, merge, max(sizes, default=0)), nothing)


@contextmanager
def small_batches(session: SparkSession) -> Iterator[None]:
    """Blocks reach Python three times as fast in batches of 4 MB as in Spark's 64 MB."""
    before = session.conf.get(_BATCH_BYTES, None)
    session.conf.set(_BATCH_BYTES, "4m")
    try:
        yield
    finally:
        if before is None:
            session.conf.unset(_BATCH_BYTES)
        else:
            session.conf.set(_BATCH_BYTES, before)


def partition_number() -> int:
    context = TaskContext.get()
    assert context is not None
    return context.partitionId()


# On the driver.


@contextmanager
def _cached(records: DataFrame) -> Iterator[dict[int, int]]:
    """Compute and hold the records. Yields the rows of each partition that has any record."""
    records.persist()
    try:
        sizes = Counter[int]()
        for record in _fetch(records.drop("value")).to_pylist():
            sizes[record["key"] >> _PLACE_BITS] += record["rows"]
        yield sizes
    finally:
        records.unpersist(blocking=True)


def _gather(results: DataFrame, merge: Merge[Result], last_partition: int) -> Iterator[Result]:
    """The partitions' results in order. Where they are many, executors merge neighbors first."""
    for level in range(FAN_IN_BITS, last_partition.bit_length(), FAN_IN_BITS):
        bits = _PLACE_BITS + level
        grouped = results.repartition((last_partition >> level) + 1, shiftright("key", bits))
        results = _records(grouped.sortWithinPartitions("key"), partial(_merge_runs, merge, bits))
    return _collect(results)


def _collect(records: DataFrame) -> Iterator[Any]:
    return map(itemgetter(1), _unpickled(iter(_fetch(records).to_batches())))


def _fetch(records: DataFrame) -> pa.Table:
    """Run the job, and raise the first fault that it found in the input."""
    try:
        table = records.toArrow().sort_by("key")
    except PythonException as error:
        if missing := re.search(r"No module named '(\w+)", str(error)):
            raise InputError(
                f"Spark's executors cannot import {missing[1]}; install kentroid[spark] in "
                "their Python, or ship an environment with --archives and PYSPARK_PYTHON"
            ) from None
        raise
    if len(faults := table["fault"].drop_null()):
        raise InputError(faults[0].as_py())
    return table


def _records(frame: DataFrame, work: Callable[[Batches], Iterable[_Record]]) -> DataFrame:
    """A frame of what `work` yields for each partition."""

    def run(batches: Iterable[pa.RecordBatch]) -> Batches:
        batches = iter(batches)
        try:
            for key, value, rows in work(batches):
                yield _one_row(key, rows, _pickled(value), None)
        except InputError as fault:  # Raised here, it would be retried and buried in a trace.
            yield _one_row(partition_number() << _PLACE_BITS, 0, None, str(fault))
        deque(batches, maxlen=0)  # Spark kills a worker that leaves input unread.

    return frame.mapInArrow(run, "key long, rows long, value binary, fault string")


# On the executors.


def _run_on_blocks(
    task: Callable[[Block], Any], starts: dict[int, int], batches: Batches
) -> Iterator[_Record]:
    for key, block, _ in _unpickled(batches):
        yield _Record(key, task(replace(block, start=starts[key >> _PLACE_BITS] + block.start)))


def _merge_runs(merge: Merge[Any], bits: int, batches: Batches) -> Iterator[_Record]:
    return _fold(_unpickled(batches), merge, bits)


def _fold(records: Iterable[_Record], merge: Merge[Any], bits: int) -> Iterator[_Record]:
    """Merge each run of records whose keys differ only in that many low bits."""
    for group, run in groupby(records, lambda record: record.key >> bits):
        yield _Record(group << bits, functools.reduce(merge, map(itemgetter(1), run)))


def _keyed(values: Iterable[tuple[Any, int]]) -> Iterator[_Record]:
    for key, (value, rows) in enumerate(values, partition_number() << _PLACE_BITS):
        yield _Record(key, value, rows)


def _one_row(key: int, rows: int, value: bytes | None, fault: str | None) -> pa.RecordBatch:
    cells = pa.array([value], pa.binary()), pa.array([fault], pa.string())
    return pa.record_batch([[key], [rows], *cells], ["key", "rows", "value", "fault"])


def _pickled(value: Any) -> bytes:
    return pickle.dumps(value, protocol=5)


def _unpickled(batches: Batches) -> Iterator[_Record]:
    for batch in batches:
        for key, value in zip(batch["key"].to_pylist(), batch["value"], strict=True):
            if not value.is_valid:
                raise InputError(batch["fault"].drop_null()[0].as_py())
            yield _Record(key, pickle.loads(value.as_buffer()))
