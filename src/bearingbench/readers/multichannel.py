"""Several channels of one file, read in one pass if they fit in memory together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bearingbench.errors import UserError
from bearingbench.readers.channels import exclude_speed_columns
from bearingbench.readers.contents import Column
from bearingbench.readers.formats import open_recording
from bearingbench.readers.options import ReadOptions
from bearingbench.readers.reading import ChannelReader, Reading, read_signal

ALL_CHANNELS = "all"
MAX_RESIDENT_SAMPLES = 2**26
_MIN_BYTES_PER_TEXT_SAMPLE = 4


@dataclass(frozen=True)
class Channel:
    query_index: int
    name: str | None
    read_signal: Callable[[], Reading]
    """Raises this channel's `UserError`. It reopens the file unless the samples are resident."""


def load_channels(
    path: Path, queries: Sequence[str | None], rate: float | None, options: ReadOptions
) -> list[Channel]:
    """Select a channel per query, or every signal for 'all'. An invalid file raises `UserError`."""
    channels, selected = [], []
    with open_recording(path, options) as contents:
        reader = ChannelReader(contents, options)
        for index, query in enumerate(queries):
            try:
                selected += [(index, column) for column in select_columns(reader, query)]
            except UserError:
                if len(queries) == 1:
                    raise
                read = partial(read_signal, path, query, rate, options)  # Raises that error again.
                channels.append(Channel(index, query, read))
        columns = [column for _, column in selected]
        readings = {}
        if len(columns) == len(queries) == 1:
            readings = {columns[0]: reader.read_column(columns[0], rate)}
        elif _estimate_sample_count(path, columns) <= MAX_RESIDENT_SAMPLES:
            readings = reader.read_columns(columns, rate)
    for index, column in selected:
        position = contents.columns.index(column)
        read = partial(_read_column, path, position, rate, options, readings.get(column))
        channels.append(Channel(index, column.name, read))
    return sorted(channels, key=lambda channel: channel.query_index)


def select_columns(reader: ChannelReader, query: str | None) -> Sequence[Column]:
    """A column that is named 'all' takes precedence over the keyword."""
    if (query or "").strip().lower() != ALL_CHANNELS or query in [c.name for c in reader.signals]:
        return [reader.select_column(query)]
    return exclude_speed_columns(reader.signals) or [reader.select_column(None)]


def _estimate_sample_count(path: Path, columns: Sequence[Column]) -> int:
    """Text states no length."""
    total_length = sum(column.length or 0 for column in columns)
    return total_length or path.stat().st_size // _MIN_BYTES_PER_TEXT_SAMPLE


def _read_column(
    path: Path, position: int, rate: float | None, options: ReadOptions, resident: Reading | None
) -> Reading:
    if resident:
        return resident
    with open_recording(path, options) as contents:
        return ChannelReader(contents, options).read_column(contents.columns[position], rate)
