"""Parquet files, with the rate in a time column, their metadata or a DataFrame's `attrs`."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
from pyarrow.parquet import ParquetFile

from bearingbench.errors import UserError
from bearingbench.readers.arrow import convert_to_numpy, is_time_type
from bearingbench.readers.contents import (
    BLOCK_LENGTH,
    HEAD_LENGTH,
    Blocks,
    Column,
    Contents,
    check_length,
)
from bearingbench.readers.options import ReadOptions
from bearingbench.readers.rates import parse_rate_variable

_TYPE_CHECKS = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, is_time_type)


@contextmanager
def open_contents(path: Path, options: ReadOptions) -> Iterator[Contents]:
    with ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
        length, schema = file.metadata.num_rows, file.schema_arrow
        check_length("it", length)
        names = [field.name for field in schema if any(check(field.type) for check in _TYPE_CHECKS)]
        if not names or not length:
            raise UserError("it has no column of numbers. Save a row per sample.")
        metadata = schema.metadata or {}
        settings = {key.decode("latin-1"): text.decode("latin-1") for key, text in metadata.items()}
        settings |= json.loads(metadata.get(b"PANDAS_ATTRS", "{}"))
        rates = list(filter(None, map(parse_rate_variable, settings, settings.values())))
        head = next(file.iter_batches(HEAD_LENGTH, columns=names, use_threads=False))
        columns = [
            Column(
                name,
                convert_to_numpy(head[name]).astype(float),
                schema.get_field_index(name),
                length,
                is_time=is_time_type(head[name].type),
                rates=rates,
            )
            for name in names
        ]

        def iter_blocks(selected: Sequence[Column], warnings: list[str]) -> Blocks:
            for batch in file.iter_batches(BLOCK_LENGTH, columns=[c.name for c in selected]):
                for column in selected:
                    yield column, convert_to_numpy(batch[column.name])

        yield Contents(columns, iter_blocks)
