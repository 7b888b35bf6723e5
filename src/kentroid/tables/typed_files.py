"""Files whose values carry their types: Parquet, JSON Lines and .npy."""

import codecs
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from kentroid.errors import InputError
from kentroid.tables.frames import is_frame, to_arrow, to_matrix
from kentroid.tables.layout import Reading
from kentroid.tables.names import position_names, unique_names
from kentroid.tables.table import Table, batch_length, rebatch
from kentroid.tables.text_files import open_bytes

_CHUNK_BYTES = 2**23


def read_memory(data: Any, name: str = "the data") -> Table:
    """A frame or an array as a table. A numeric array is not converted until someone asks."""
    if is_frame(data) or (matrix := to_matrix(data)).dtype.kind not in "iuf":
        table = to_arrow(data)
        return Table(name, table.schema, lambda: rebatch(table.to_batches()), is_frame(data))

    def batches() -> Iterator[pa.RecordBatch]:
        length = batch_length(matrix.shape[1])
        for start in range(0, len(matrix), length):
            part = matrix[start : start + length].astype(native, copy=False)
            yield pa.record_batch(list(np.ascontiguousarray(part.T)), schema=schema)

    native = matrix.dtype.newbyteorder("=") if matrix.itemsize <= 8 else np.dtype(np.float64)
    schema = pa.schema(dict.fromkeys(position_names(matrix.shape[1]), pa.from_numpy_dtype(native)))
    return Table(name, schema, batches, named=False, matrix=matrix)


def read_npy(path: Path, reading: Reading) -> Table:
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise InputError(f"not a .npy file of numbers or text ({error})") from None
    fields = array.dtype.names
    return read_memory({name: array[name] for name in fields} if fields else array, str(path))


def read_parquet(path: Path, reading: Reading) -> Table:
    import pyarrow.parquet

    def batches() -> Iterator[pa.RecordBatch]:
        with pyarrow.parquet.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
            about = file.metadata
            size = sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups))
            length = min(batch_length(len(names)), 4 * _CHUNK_BYTES * about.num_rows // (size + 1))
            for batch in file.iter_batches(length + 1 if length < 2 else length, use_threads=False):
                yield batch.rename_columns(names)

    schema = pyarrow.parquet.read_schema(path)
    names = unique_names(schema.names)
    schema = pa.schema([field.with_name(name) for field, name in zip(schema, names, strict=True)])
    return Table(str(path), schema, batches)


def read_json_lines(path: Path, reading: Reading) -> Table:
    import pyarrow.json

    def chunks(schema: pa.Schema | None) -> Iterator[pa.Table]:
        line = 1
        with open_bytes(path) as file:
            stream = codecs.getreader(reading.encoding.replace("utf-8", "utf-8-sig"))(file)
            while text := stream.read(_CHUNK_BYTES) + stream.readline():
                data = text.encode()
                options = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
                try:
                    yield pyarrow.json.read_json(
                        pa.BufferReader(data), options, pyarrow.json.ParseOptions(schema)
                    )
                except pa.ArrowInvalid as error:
                    raise InputError(
                        f"{error} (counting from 0 at line {line:,}); "
                        "each line must be one JSON object, with one type for each key"
                    ) from None
                line += text.count("\n")

    # A key may first appear, or first hold a fraction, on the last line.
    if not (schemas := [chunk.schema for chunk in chunks(None)]):
        raise InputError("there are no rows")
    found = pa.unify_schemas(list(map(_dates_as_text, schemas)), promote_options="permissive")
    names = unique_names(found.names)
    table = read_memory(found.empty_table(), str(path))

    def batches() -> Iterator[pa.RecordBatch]:
        for chunk in chunks(found):
            yield from chunk.rename_columns(names).to_batches()

    return replace(table, batches=batches, decimal=reading.decimal)


def _dates_as_text(schema: pa.Schema) -> pa.Schema:
    """Arrow would turn text that looks like a date into a timestamp, and so respell it."""
    return pa.schema(
        field.with_type(pa.string()) if pa.types.is_timestamp(field.type) else field
        for field in schema
    )
