"""One validated signal and its sample rate, from a file or an array."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from bearingbench.errors import UserError
from bearingbench.readers.arrays import ArrayCollection
from bearingbench.readers.channels import (
    find_column,
    get_seconds_per_unit,
    get_unit,
    list_signals,
    parse_rate_column,
    select_axis,
    select_signal,
)
from bearingbench.readers.contents import Column, Contents
from bearingbench.readers.formats import open_recording
from bearingbench.readers.options import ReadOptions
from bearingbench.readers.rates import SECONDS_PER_UNIT, StatedRate, check_rate, reconcile_rates
from bearingbench.readers.samples import SampleBuffer
from bearingbench.readers.time_column import TimeColumnValidator

_DEFAULT_OPTIONS = ReadOptions()


@dataclass(frozen=True)
class Reading:
    samples: np.ndarray
    """float32, in the file's unit. An offset or a scale too extreme for that type is removed."""
    rate: float
    channel: str
    warnings: tuple[str, ...]
    """Sentences that follow the file's name."""
    unit: str = ""
    rate_source: str = ""
    start_time: datetime | None = None
    """Without a zone: UTC if the file has one, and otherwise as written."""


def read_signal(
    path: Path,
    channel: str | None = None,
    rate: float | None = None,
    options: ReadOptions = _DEFAULT_OPTIONS,
) -> Reading:
    """Read one channel of a file in any supported format.

    `channel` is a name, a unique part of one, or a 0-based column index; a file with one signal
    needs none. `rate` is in hertz: required if the file states none, and otherwise verified.
    """
    with open_recording(Path(path), options) as contents:
        return ChannelReader(contents, options).read_channel(channel, rate)


def read_array(
    array: object,
    channel: str | None = None,
    rate: float | None = None,
    options: ReadOptions = _DEFAULT_OPTIONS,
) -> Reading:
    """Read one channel of a vector, or of an array whose longest axis is time."""
    arrays = ArrayCollection()
    try:
        arrays.add_array("", np.asarray(array))
        with np.errstate(all="ignore"):
            return ChannelReader(arrays.build_contents(), options).read_channel(channel, rate)
    except (UserError, ValueError) as error:
        raise UserError(f"The array: {error}") from None


class ChannelReader:
    """Assigns the roles of a file's columns, and reads its channels."""

    def __init__(self, contents: Contents, options: ReadOptions) -> None:
        self._contents = contents
        self._columns = columns = contents.columns
        self._ignores_time = (options.time_column or "").lower() == "none"
        self._time_column: Column | None = None
        self._time_unit = ""
        if options.time_column and not self._ignores_time:
            query, _, unit = options.time_column.rpartition(":")
            if unit in SECONDS_PER_UNIT and query:
                self._time_unit = unit
            else:
                query = options.time_column
            self._time_column = find_column(columns, columns, query, "time column")
        self._rate_columns = [column for column in columns if parse_rate_column(column)]
        self.signals = [c for c in list_signals(columns) if c is not self._time_column]

    def read_channel(self, channel: str | None, given_rate: float | None) -> Reading:
        return self.read_column(self.select_column(channel), given_rate)

    def read_column(self, signal: Column, given_rate: float | None) -> Reading:
        self.check_metadata(signal, given_rate)
        return self._build_reading(signal, given_rate, *self.read_samples(signal))

    def read_columns(
        self, signals: Sequence[Column], given_rate: float | None
    ) -> dict[Column, Reading]:
        """Read `signals` in one pass per time axis. Omit those that need `read_column`."""
        groups = defaultdict(list)
        for signal in dict.fromkeys(signals):
            with suppress(UserError):
                self.check_metadata(signal, given_rate)
                groups[self._select_axis(signal)].append(signal)
        readings = {}
        for group in groups.values():
            try:
                buffers, warnings, validator = self._fill_buffers(group)
            except UserError:
                continue
            if warnings != self._contents.warnings:  # A short column may have ended the pass.
                continue
            for signal, buffer in buffers.items():
                with suppress(UserError):
                    samples, quality_warnings = buffer.finalize_samples()
                    readings[signal] = self._build_reading(
                        signal, given_rate, samples, warnings + quality_warnings, validator
                    )
        return readings

    def _build_reading(
        self,
        signal: Column,
        given_rate: float | None,
        samples: np.ndarray,
        warnings: list[str],
        validator: TimeColumnValidator | None,
    ) -> Reading:
        rate = self.resolve_rate(signal, given_rate, validator)
        metadata = get_unit(signal), rate.source, self.find_start_time(signal)
        return Reading(samples, rate.hertz, signal.name, tuple(warnings), *metadata)

    def select_column(self, channel: str | None) -> Column:
        query = "" if channel is None else str(channel).strip()
        is_unrestricted = self._ignores_time and (query or not self.signals)
        candidates = self._columns if is_unrestricted else self.signals
        return select_signal(self._columns, candidates, query)

    def check_metadata(self, signal: Column, given_rate: float | None) -> None:
        """Raise the rate errors that need no samples."""
        if given_rate is not None:
            check_rate(given_rate)
        rates, (axis, _) = self.list_rates(signal), self._select_axis(signal)
        if axis:  # Its samples may supply the rate.
            reconcile_rates([rate for rate in rates if not rate.is_weak], given_rate)
        elif not reconcile_rates(rates, given_rate):
            raise _build_missing_rate_error(rates, None)

    def read_samples(
        self, signal: Column
    ) -> tuple[np.ndarray, list[str], TimeColumnValidator | None]:
        """Return the samples, warnings, and the validator that has read the time column."""
        buffers, warnings, validator = self._fill_buffers([signal])
        samples, quality_warnings = buffers[signal].finalize_samples()
        return samples, warnings + quality_warnings, validator

    def _fill_buffers(
        self, signals: Sequence[Column]
    ) -> tuple[dict[Column, SampleBuffer], list[str], TimeColumnValidator | None]:
        """Read `signals`, which share their time axis, in one pass."""
        axis, seconds_per_unit = self._select_axis(signals[0])
        validator = TimeColumnValidator(axis, seconds_per_unit) if axis else None
        # A channel that is shorter than another of its table is padded with NaN.
        length_counts = Counter(column.length for column in self.signals)
        buffers = {c: SampleBuffer(c, length_counts[c.length] > 1) for c in signals}
        columns, warnings = [*signals, *filter(None, [axis])], list(self._contents.warnings)
        for column, block in self._contents.iter_blocks(columns, warnings):
            if block.size:
                (validator if validator and column is axis else buffers[column]).add_block(block)
        return buffers, warnings, validator

    def resolve_rate(
        self, signal: Column, given_rate: float | None, validator: TimeColumnValidator | None
    ) -> StatedRate:
        rates = self.list_rates(signal) + (validator.compute_rates() if validator else [])
        rate = reconcile_rates(rates, given_rate)
        if rate is None:
            raise _build_missing_rate_error(rates, validator)
        check_rate(rate.hertz)
        if validator:
            validator.check_unitless_step(rate.hertz)
        return rate

    def find_start_time(self, signal: Column) -> datetime | None:
        """Return the stated start, or a first time stamp that is a Unix time after 1980."""
        axis, seconds_per_unit = self._select_axis(signal)
        seconds = axis.head[0] * (seconds_per_unit or 0) if axis and axis.head.size else 0
        if signal.start_time or not 3.2e8 < seconds < 4.1e9:
            return signal.start_time
        return datetime(1970, 1, 1) + timedelta(seconds=seconds)

    def list_rates(self, signal: Column) -> list[StatedRate]:
        """List the rates that the file states for `signal` outside its time column."""
        in_scope = [column for column in self._rate_columns if column.scope == signal.scope]
        return [
            *signal.rates,
            *filter(None, map(parse_rate_column, in_scope or self._rate_columns)),
        ]

    def _select_axis(self, signal: Column) -> tuple[Column | None, float | None]:
        """Return the time or index column of `signal`, and its unit in seconds if known."""
        if axis := self._time_column:
            if axis.length != signal.length:
                raise UserError(f"'{axis.name}' and '{signal.name}' differ in length.")
            return axis, SECONDS_PER_UNIT.get(self._time_unit) or get_seconds_per_unit(axis) or 1.0
        axis = None if self._ignores_time else select_axis(self._columns, self.signals, signal)
        return axis, get_seconds_per_unit(axis) if axis else None


def _build_missing_rate_error(
    rates: list[StatedRate], validator: TimeColumnValidator | None
) -> UserError:
    problem = (
        f"it does not state its sample rate.{validator.format_unit_hint() if validator else ''}"
    )
    if rates:
        problem = (
            f"it does not state its sample rate precisely: {rates[0].source} is too coarse, "
            f"at {rates[0].hertz:.5g} Hz ± {rates[0].tolerance:.1%}."
        )
    return UserError(f"{problem} Give the rate in hertz (--rate, or the manifest's rate column).")
