"""Reading and analysis of any number of files, in parallel and in bounded memory."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from threading import Lock

from bearingbench.diagnosis.analyzer import FileAnalyzer, FileResults
from bearingbench.diagnosis.detector import BundledDetector, Detector, PipelineDetector
from bearingbench.diagnosis.matching import Baseline, format_skip_reason
from bearingbench.diagnosis.options import DiagnosisOptions, FilePath
from bearingbench.diagnosis.results import AnalyzedChannel, Failure
from bearingbench.diagnosis.sources import Source, check_sources, list_sources
from bearingbench.diagnosis.units import parse_unit
from bearingbench.diagnosis.workers import map_in_processes
from bearingbench.errors import UserError
from bearingbench.pipeline.scheduling import count_usable_cores
from bearingbench.readers import read_array
from bearingbench.readers.multichannel import ALL_CHANNELS

_MAX_WORKERS = 8
_LARGE_FILE_BYTES = 64 * 2**20
MIN_FILES_FOR_PROCESSES = 200
"""Fewer do not repay the start of the workers."""
_logger = logging.getLogger(__name__)


class DiagnosisRunner:
    """Applies one detector and one set of options to any number of recordings."""

    def __init__(self, options: DiagnosisOptions) -> None:
        self._options, self._defaults = options, options.make_default_source()
        unit = None if options.unit is None else parse_unit(options.unit)
        detector: Detector = (
            BundledDetector() if options.model is None else PipelineDetector(Path(options.model))
        )
        self._analyzer, self._large_file_lock = FileAnalyzer(detector, unit), Lock()
        self.input_files: list[str] = []
        """Those listed so far, which no output may replace."""

    def list_sources(self, paths: FilePath | Iterable[FilePath]) -> list[Source]:
        is_single = isinstance(paths, str | os.PathLike)
        names = list(map(os.fspath, [paths] if is_single else paths))  # type: ignore[arg-type]
        sources = list_sources(names, self._defaults)
        check_sources(sources)
        self.input_files += [*names, *(source.file for source in sources)]
        return sources

    def load_baseline(self, sources: Sequence[Source] = ()) -> Baseline | None:
        """Analyze the option `baseline`. `sources` supply the settings that it lacks."""
        baseline = self._options.baseline
        if baseline is None:
            return None
        if not isinstance(baseline, str | os.PathLike):
            return Baseline([[self.analyze_array(baseline)]])
        defaults = replace(self._defaults, channel=self._defaults.channel or ALL_CHANNELS)
        listed = list_sources([os.fspath(baseline)], defaults)
        listed = list(_inherit_settings(listed, sources))
        check_sources(listed)
        self.input_files += [os.fspath(baseline), *(source.file for source in listed)]
        files = list(self.analyze_sources(listed))
        result = Baseline(files)
        for channel in (channel for channels in files for channel in channels):
            if isinstance(channel, Failure) or not channel.analysis.is_running:
                _logger.warning("Skipped in the baseline: %s", format_skip_reason(channel))
        return result

    def analyze_array(self, array: object) -> AnalyzedChannel:
        source = self._defaults
        check_sources([source])
        reading = read_array(array, source.channel, source.rate, source.read_options)
        return self._analyzer.analyze_reading(None, reading, source)

    def analyze_sources(self, sources: Sequence[Source]) -> Iterator[FileResults]:
        """Yield each file's channels, in order. Adjacent sources of one file share a read."""
        files = [list(group) for _, group in groupby(sources, lambda source: source.file)]
        # A network is already multithreaded.
        worker_count = min(count_usable_cores(), _MAX_WORKERS if self._options.model is None else 1)
        if (
            worker_count > 1
            and len(files) >= MIN_FILES_FOR_PROCESSES
            and not any(map(_is_large, files))
        ):
            # Short files hold the GIL for much of their time, so threads do not scale.
            yield from map_in_processes(self._analyzer.analyze_file, files, worker_count)
            return
        with ThreadPoolExecutor(worker_count) as pool:
            yield from pool.map(self._analyze_in_thread, files)

    def _analyze_in_thread(self, sources: list[Source]) -> FileResults:
        # Large files are processed one at a time, which bounds the memory of a batch.
        with self._large_file_lock if _is_large(sources) else nullcontext():
            return self._analyzer.analyze_file(sources)


def _is_large(sources: list[Source]) -> bool:
    try:
        return Path(sources[0].file).stat().st_size > _LARGE_FILE_BYTES
    except OSError:  # The reader reports the cause.
        return False


def _inherit_settings(baseline: Iterable[Source], sources: Sequence[Source]) -> Iterator[Source]:
    """Use the batch's rows for a baseline file that it lists, else values that all rows share."""
    rows_by_path: dict[Path, list[Source]] = {}
    for source in sources:
        rows_by_path.setdefault(Path(source.file).resolve(), []).append(source)
    shared = {}
    for name in ("rpm", "rate", "orders"):
        values = {getattr(source, name) for source in sources if not source.error}
        if len(values) == 1:
            shared[name] = values.pop()
    for file, group in groupby(baseline, lambda source: source.file):
        yield from rows_by_path.get(Path(file).resolve()) or (
            replace(source, **{name: getattr(source, name) or shared[name] for name in shared})
            for source in group
        )


def check_output_path(path: Path, input_files: Iterable[str]) -> None:
    with suppress(OSError):  # Writing reports the cause.
        if path.exists() and any(Path(f).exists() and path.samefile(f) for f in input_files):
            raise UserError(f"{path} is an input, and is never overwritten. Choose another name.")
