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
from pyspark import TaskContext, cloudpickle
from pyspark.errors import PythonException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import shiftright
from pyspark.sql.pandas.types import from_arrow_schema

from kentroid.block import Block
from kentroid.engines.base import Item, Result
from kentroid.errors import InputError

Batches = Iterator[pa.RecordBatch]
Merge = Callable[[Result, Result], Result]

FAN_IN_BITS = 6
"""Neither the driver nor any task receives the results of more than 64 partitions."""
_PLACE_BITS = 32
_FRAGMENT_BYTES = 1_000_000
"""The JVM moves larger values at half the speed, so a pickle is cut into several rows."""
_SCHEMA = pa.schema(
    {"key": "int64", "byte": "int64", "rows": "int64", "value": "binary", "fault": "string"}
)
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
        # Each item stays whole, since Spark may cut these rows into partitions anywhere.
        jobs = pa.Table.from_pylist(
            [{"key": key, "value": pickle.dumps(item)} for key, item in enumerate(items)], _SCHEMA
        )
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
    """Blocks reach Python three times as fast in batches of 2 MB as in Spark's 64 MB."""
    before = session.conf.get(_BATCH_BYTES, None)
    session.conf.set(_BATCH_BYTES, "2m")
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
            if not record["byte"]:
                sizes[record["key"] >> _PLACE_BITS] += record["rows"]
        yield sizes
    finally:
        records.unpersist(blocking=True)


def _gather(results: DataFrame, merge: Merge[Result], last_partition: int) -> Iterator[Result]:
    """The partitions' results in order. Where they are many, executors merge neighbors first."""
    for level in range(FAN_IN_BITS, last_partition.bit_length(), FAN_IN_BITS):
        bits = _PLACE_BITS + level
        grouped = results.repartition((last_partition >> level) + 1, shiftright("key", bits))
        ordered = grouped.sortWithinPartitions("key", "byte")
        results = _records(ordered, partial(_merge_runs, merge, bits))
    return _collect(results)


def _collect(records: DataFrame) -> Iterator[Any]:
    return map(itemgetter(1), _unpickled(_fetch(records).to_batches()))


def _fetch(records: DataFrame) -> pa.Table:
    """Run the job, and raise the first fault that it found in the input."""
    try:
        table = records.toArrow().sort_by([("key", "ascending"), ("byte", "ascending")])
    except PythonException as error:
        if missing := re.search(r"No module named '(\w+)", str(error)):
            raise InputError(
                f"Spark's executors cannot import {missing[1]}; install kentroid[spark] in "
                "their Python, or ship an environment with --archives and PYSPARK_PYTHON"
            ) from None
        raise
    _raise_faults(table)
    return table


def _records(frame: DataFrame, work: Callable[[Batches], Iterable[_Record]]) -> DataFrame:
    """A frame of what `work` yields for each partition."""
    # Connect pickles a frame's function again at each use, and finds its cache by those bytes.
    frozen = cloudpickle.dumps(work)  # type: ignore[no-untyped-call]

    def run(batches: Iterable[pa.RecordBatch]) -> Batches:
        batches = iter(batches)
        try:
            for record in pickle.loads(frozen)(batches):
                yield from _fragments(*record)
        except InputError as fault:  # Raised here, it would be retried and buried in a trace.
            row = {"key": partition_number() << _PLACE_BITS, "fault": str(fault)}
            yield pa.RecordBatch.from_pylist([row], _SCHEMA)
        deque(batches, maxlen=0)  # Spark kills a worker that leaves input unread.

    return frame.mapInArrow(run, from_arrow_schema(_SCHEMA))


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


def _fragments(key: int, value: Any, rows: int = 0) -> Batches:
    """A record as rows of `_SCHEMA`, one in each batch."""
    whole = memoryview(pickle.dumps(value, protocol=5))
    for start in range(0, len(whole), _FRAGMENT_BYTES):
        part = whole[start : start + _FRAGMENT_BYTES]
        buffers = [None, pa.array([0, len(part)], pa.int32()).buffers()[1], pa.py_buffer(part)]
        fragment = pa.Array.from_buffers(pa.binary(), 1, buffers)
        yield pa.record_batch([[key], [start], [rows], fragment, [None]], schema=_SCHEMA)


def _unpickled(batches: Iterable[pa.RecordBatch]) -> Iterator[_Record]:
    def fragments() -> Iterator[tuple[int, pa.Array]]:
        for batch in batches:
            _raise_faults(batch)
            for row, key in enumerate(batch["key"].to_pylist()):
                yield key, batch["value"].slice(row, 1)

    for key, parts in groupby(fragments(), itemgetter(0)):
        _, _, whole = pa.concat_arrays([part for _, part in parts]).buffers()
        yield _Record(key, pickle.loads(whole))


def _raise_faults(records: pa.RecordBatch | pa.Table) -> None:
    if len(faults := records["fault"].drop_null()):
        raise InputError(faults[0].as_py())
