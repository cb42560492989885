"""The onset, type and growth of a fault in successive recordings of one machine."""

import logging
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from bearingbench.diagnosis.analyzer import FileResults
from bearingbench.diagnosis.diagnose import FigureDirectory
from bearingbench.diagnosis.matching import Baseline, ChannelNames, format_skip_reason
from bearingbench.diagnosis.onset import ALARM_COUNT, ChannelMonitor, is_standstill
from bearingbench.diagnosis.options import DiagnosisOptions, FilePath
from bearingbench.diagnosis.ordering import sort_by_time
from bearingbench.diagnosis.page import TrendPage
from bearingbench.diagnosis.results import AnalyzedChannel, Failure
from bearingbench.diagnosis.runner import DiagnosisRunner
from bearingbench.diagnosis.summary import Trend, summarize_monitors
from bearingbench.errors import UserError
from bearingbench.progress import Progress
from bearingbench.readers.multichannel import ALL_CHANNELS

_logger = logging.getLogger(__name__)


def trend(
    directory: FilePath | Iterable[FilePath],
    *,
    plots: FilePath | None = None,
    report: FilePath | None = None,
    **options: Any,
) -> Trend:
    """Find when a fault began in a directory, a manifest or a list of one machine's files.

    `options`, `plots` and `report` are those of `diagnose_files`, and `channel` defaults to 'all'.
    Standstills and unreadable files are skipped. If nothing remains, `UserError` is raised.
    """
    if options.get("channel") is None:
        options["channel"] = ALL_CHANNELS
    runner = DiagnosisRunner(DiagnosisOptions(**options))
    sources = runner.list_sources(directory)
    files = list(dict.fromkeys(source.file for source in sources))
    times = sort_by_time(files)
    _warn_of_mixed_series(times)
    tracker = _TrendTracker(runner.load_baseline(sources))
    page = None if report is None else TrendPage(Path(report), runner.input_files, len(times))
    figures = None if plots is None else FigureDirectory(Path(plots), runner.input_files)
    indices = {file: index for index, file in enumerate(times)}
    # A file that is listed twice would confirm its own alarm.
    ordered = sorted(
        (s for s in dict.fromkeys(sources) if s.file in times), key=lambda s: indices[s.file]
    )
    progress = Progress("Analyzing", len(times))
    for index, results in enumerate(runner.analyze_sources(ordered)):
        accepted = tracker.add_file(index, results)
        if figures:
            for result in figures.save_figures(list(accepted.values())):
                is_changed = result not in accepted.values()  # It has gained a warning.
                if isinstance(result, AnalyzedChannel) and is_changed:
                    _logger.warning("Warning: %s", result.warnings[-1])
        if page:
            page.add_file(index, accepted, tracker.monitors)
        progress.advance()
    skipped = tracker.skipped + [
        Failure(file, f"{file}: its name has no time stamp, unlike the others.")
        for file in files
        if file not in times
    ]
    monitors = [monitor for monitor in tracker.monitors.values() if monitor.observations]
    if not monitors:
        cause = skipped[0].error if skipped else "No file was given."
        raise UserError(f"There is no usable recording. {cause}")
    summary = summarize_monitors(monitors, times, skipped)
    if page:
        page.write_page(summary)
    return summary


class _TrendTracker:
    """Passes each file's usable channels to their monitors."""

    def __init__(self, baseline: Baseline | None) -> None:
        self._baseline, self._channel_names = baseline, ChannelNames()
        self.monitors: dict[str, ChannelMonitor] = {}
        self.skipped: list[Failure] = []

    def add_file(self, index: int, results: FileResults) -> dict[str, AnalyzedChannel]:
        """Return the usable channels by their monitor's name, with `--baseline` applied."""
        names = self._channel_names.resolve_names(results)
        accepted, failures = {}, []
        for result in results:
            try:
                if isinstance(result, Failure) or not result.analysis.is_running:
                    raise UserError(format_skip_reason(result))
                name = names[result.channel]
                if name not in accepted:
                    monitor = self.monitors.setdefault(name, ChannelMonitor(name))
                    accepted[name] = self._add_channel(monitor, index, result, list(names))
            except UserError as error:
                failures.append(Failure(str(result.file), str(error), result.channel))
        self.skipped += failures if accepted else [replace(failures[0], channel=None)]
        return accepted

    def _add_channel(
        self, monitor: ChannelMonitor, index: int, result: AnalyzedChannel, names: list[str]
    ) -> AnalyzedChannel:
        reference = self._baseline.select_analysis(result, names) if self._baseline else None
        reference = reference or monitor.select_reference(result.machine.rpm)
        if is_standstill(result.analysis, reference):
            raise UserError(f"{result.file}: standstill; its RMS is far below the machine's.")
        compared = self._baseline.compare_channel(result, names) if self._baseline else result
        monitor.add_recording(index, result, compared.make_diagnosis(), reference)
        return compared


def _warn_of_mixed_series(times: dict[str, datetime | None]) -> None:
    """Files of several sensors or machines would be taken for one sequence."""
    counts = Counter(re.sub(r"\d+", "#", Path(file).name) for file in times)
    patterns = [pattern for pattern, count in counts.items() if count >= ALARM_COUNT]
    if len(patterns) > 1 and len(set(times.values())) < len(times):
        _logger.warning(
            "Warning: the names %r and %r are treated as one sequence. If they are different "
            "sensors or machines, give only the files of one.",
            *patterns[:2],
        )
