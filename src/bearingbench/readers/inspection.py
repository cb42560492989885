"""What the readers find in a file: for `bearingbench inspect`, and to validate a manifest."""

from dataclasses import dataclass, field
from pathlib import Path

from bearingbench.errors import UserError
from bearingbench.readers.channels import get_unit, parse_rate_column
from bearingbench.readers.contents import Column
from bearingbench.readers.formats import detect_format, open_recording
from bearingbench.readers.options import ReadOptions
from bearingbench.readers.rates import reconcile_rates
from bearingbench.readers.reading import ChannelReader

# Each channel costs one pass over the file.
MAX_READ_CHANNELS = 16


@dataclass
class ChannelSummary:
    name: str
    index: int | None
    role: str
    """'signal', 'time or index', or 'rate' for a column that repeats the sample rate."""
    length: int | None
    unit: str
    rate: float | None = None
    rate_source: str = ""
    start_time: str | None = None
    warnings: list[str] = field(default_factory=list)
    error: str | None = None
    """Why the channel cannot be read with the given options."""


@dataclass(frozen=True)
class FileSummary:
    file: str
    format: str
    channels: list[ChannelSummary]


def inspect_file(
    path: Path, channel: str | None, rate: float | None, options: ReadOptions
) -> FileSummary:
    """Describe every column, or only `channel`. The first signals are read and validated."""
    with open_recording(path, options) as contents:
        reader = ChannelReader(contents, options)
        signals = [reader.select_column(channel)] if channel else reader.signals
        summaries = []
        for column in signals if channel else contents.columns:
            summary = ChannelSummary(
                column.name, column.index, "signal", column.length, get_unit(column)
            )
            summaries.append(summary)
            if column not in signals:
                summary.role = "rate" if parse_rate_column(column) else "time or index"
                continue
            try:
                _describe_signal(
                    summary, reader, column, rate, column in signals[:MAX_READ_CHANNELS]
                )
            except UserError as error:
                summary.error = str(error)
        return FileSummary(str(path), detect_format(path), summaries)


def check_header(path: Path, channel: str | None, rate: float | None, options: ReadOptions) -> None:
    """Raise the errors of `read_signal` that do not depend on the samples."""
    with open_recording(path, options) as contents:
        reader = ChannelReader(contents, options)
        reader.check_metadata(reader.select_column(channel), rate)


def _describe_signal(
    summary: ChannelSummary,
    reader: ChannelReader,
    column: Column,
    given_rate: float | None,
    reads_samples: bool,
) -> None:
    summary.warnings += [column.name_error] if column.name_error else []
    rates, start_time, validator = reader.list_rates(column), column.start_time, None
    if reads_samples:
        samples, warnings, validator = reader.read_samples(column)
        summary.length, start_time = len(samples), reader.find_start_time(column)
        summary.warnings += warnings
    summary.start_time = start_time.isoformat() if start_time else None
    rate = (
        reader.resolve_rate(column, given_rate, validator)
        if reads_samples
        else reconcile_rates(rates, given_rate)
    )
    if rate:
        summary.rate, summary.rate_source = rate.hertz, rate.source
