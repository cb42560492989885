"""Reading and analysis of one file's channels."""

from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np

from bearingbench.bearings.geometry import Machine
from bearingbench.diagnosis.analysis import Recording
from bearingbench.diagnosis.detector import Detector
from bearingbench.diagnosis.results import AnalyzedChannel, Failure
from bearingbench.diagnosis.sources import Source
from bearingbench.diagnosis.units import parse_unit
from bearingbench.errors import UserError
from bearingbench.readers import Reading
from bearingbench.readers.multichannel import Channel, load_channels

_WAVEFORM_INTERVALS = 1000

FileResults = list[AnalyzedChannel | Failure]


@dataclass(frozen=True)
class FileAnalyzer:
    """It is pickled for worker processes."""

    detector: Detector
    unit: str | None

    def analyze_file(self, sources: list[Source]) -> FileResults:
        """`sources` name one file. Those with equal reading options share a read."""
        groups = groupby(sources, lambda source: (source.rate, source.read_options, source.error))
        return [result for _, group in groups for result in self._analyze_channels(list(group))]

    def _analyze_channels(self, sources: list[Source]) -> FileResults:
        first, queries = sources[0], [source.channel for source in sources]
        try:
            if first.error:
                raise UserError(first.error)
            channels = load_channels(Path(first.file), queries, first.rate, first.read_options)
        except UserError as error:
            return [Failure(first.file, str(error)) for _ in sources]
        results = [self._analyze_channel(c, sources[c.query_index]) for c in channels]
        errors = {result.error if isinstance(result, Failure) else None for result in results}
        # An error that all channels share, such as a missing rate, is one error of the file.
        if len(sources) == len(errors) == 1 and isinstance(results[0], Failure):
            return [replace(results[0], channel=None)]
        return results

    def _analyze_channel(self, channel: Channel, source: Source) -> AnalyzedChannel | Failure:
        prefix = ""  # The reader's errors name the file.
        try:
            reading = channel.read_signal()
            prefix = f"{source.file}: "
            return self.analyze_reading(source.file, reading, source)
        except UserError as error:
            return Failure(source.file, f"{prefix}{error}", channel.name)
        except MemoryError:
            message = f"{source.file}: out of memory. Split it into shorter files."
            return Failure(source.file, message, channel.name)

    def analyze_reading(
        self, file: str | None, reading: Reading, source: Source
    ) -> AnalyzedChannel:
        assert source.rpm and source.orders
        samples, machine = reading.samples, Machine(reading.rate, source.rpm, source.orders)
        warnings = [*reading.warnings, *source.orders.list_warnings()]
        stated_unit = None
        with suppress(UserError):  # Such as volts, which give no velocity.
            stated_unit = parse_unit(reading.unit)
        unit = self.unit or stated_unit
        if stated_unit not in (None, unit):
            warnings.append(f"unit={unit!r} overrides the unit {reading.unit!r} in the file.")
        analysis = self.detector.analyze_recording(Recording(samples, machine, unit))
        starts = np.linspace(0, len(samples), _WAVEFORM_INTERVALS, endpoint=False).astype(int)
        extremes = np.stack([limit.reduceat(samples, starts) for limit in (np.minimum, np.maximum)])
        duration = len(samples) / reading.rate
        return AnalyzedChannel(
            file, reading.channel, machine, unit, analysis, tuple(warnings), duration, extremes
        )
