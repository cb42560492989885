"""The offline HTML pages of `--report`. Their size is bounded for any number of recordings."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from bearingbench.diagnosis.analyzer import FileResults
from bearingbench.diagnosis.onset import ChannelMonitor
from bearingbench.diagnosis.results import (
    AnalyzedChannel,
    Diagnosis,
    Failure,
    format_indicators,
    format_verdict,
)
from bearingbench.diagnosis.runner import check_output_path
from bearingbench.diagnosis.summary import Trend
from bearingbench.errors import UserError

MAX_SECTIONS = 8
MAX_TABLE_ROWS = 1000
_MAX_WATERFALL_ROWS = 150


class DiagnosisPage:
    """Keeps the figure data of only the most severe channels."""

    def __init__(self, path: Path, input_files: Iterable[str]) -> None:
        _check_page_path(path, input_files)
        self._path = path
        self._files: list[list[Diagnosis]] = []
        self._failures: list[Failure] = []
        self._most_severe: list[AnalyzedChannel] = []

    def add_file(self, results: FileResults) -> None:
        channels = [result for result in results if isinstance(result, AnalyzedChannel)]
        self._failures += [result for result in results if isinstance(result, Failure)]
        if channels:
            self._files.append([channel.make_diagnosis() for channel in channels])
        self._most_severe += channels
        self._most_severe.sort(key=lambda item: _rate_severity(item.make_diagnosis()), reverse=True)
        del self._most_severe[MAX_SECTIONS:]

    def write_page(self) -> None:
        rows = [diagnosis for channels in self._files for diagnosis in channels]
        damaged_count = sum(any(item.damaged for item in channels) for channels in self._files)
        headline = f"Damage in {damaged_count} of {len(self._files)} recordings"
        if len(self._files) == 1:
            headline = f"{Path(rows[0].file or 'Samples').name}: {format_verdict(rows)}"
        _write_page(
            self._path,
            headline=headline if rows else "No recording could be diagnosed",
            sections=[_build_section(result) for result in self._most_severe],
            row_count=len(rows),
            row_selection="most severe",
            rows=sorted(rows, key=_rate_severity, reverse=True)[:MAX_TABLE_ROWS],
            skipped=self._failures,
        )


class TrendPage:
    """Keeps the figure data of evenly spaced recordings, and of those that confirm an onset."""

    def __init__(self, path: Path, input_files: Iterable[str], file_count: int) -> None:
        _check_page_path(path, input_files)
        self._path, self._stride = path, -(-file_count // _MAX_WATERFALL_ROWS)
        self._channels: dict[str, dict[str, AnalyzedChannel]] = {}
        """By channel name and file."""
        self._latest: dict[str, AnalyzedChannel] = {}

    def add_file(
        self,
        index: int,
        channels: Mapping[str, AnalyzedChannel],
        monitors: Mapping[str, ChannelMonitor],
    ) -> None:
        onsets = (onset for monitor in monitors.values() for onset in monitor.onsets.values())
        is_onset = any(onset.confirmation.index == index for onset in onsets)
        self._latest |= channels
        for name, result in channels.items():
            kept = self._channels.setdefault(name, {})
            if is_onset or not kept or index % self._stride == 0:
                kept[str(result.file)] = result

    def write_page(self, trend: Trend) -> None:
        from bearingbench.diagnosis.figure import plot_history, plot_waterfall, render_panel

        channel = trend.channel or next(iter(trend.recordings[0].channels))
        latest = self._latest[channel]
        kept = self._channels[channel] | {str(latest.file): latest}
        numbers = {item.file: number for number, item in enumerate(trend.recordings, 1)}
        unit = f" ({latest.unit})" if latest.unit else ""
        labels = {"rms": f"RMS{unit}", "kurtosis": "Kurtosis", "crest_factor": "Crest factor"}
        labels |= {"velocity_rms": "Velocity RMS (mm/s)"} if latest.unit else {}
        panels = {
            f"Lines of the {fault} fault": render_panel(plot_history, trend, fault, "Growth factor")
            for fault in trend.faults or trend.initial_faults
            if fault in latest.analysis.line_strengths
        }
        panels[f"Waterfall of channel {channel}"] = render_panel(
            plot_waterfall,
            {numbers[file]: result for file, result in kept.items()},
            numbers.get(trend.onset or ""),
        )
        for name, label in labels.items():
            panels[label] = render_panel(plot_history, trend, name, label)
        titles = {next(iter(kept)): "First", str(latest.file): "Last", trend.onset: "Onset"}
        rows = [
            item.channels[channel].diagnosis
            for item in trend.recordings
            if channel in item.channels
        ]
        _write_page(
            self._path,
            headline=trend.format_verdict(),
            details=trend.format_details(),
            warnings=trend.warnings,
            panels=panels,
            sections=[_build_section(kept[file], titles[file]) for file in kept if file in titles],
            row_count=len(rows),
            row_selection="evenly spaced",
            rows=rows[:: -(-len(rows) // MAX_TABLE_ROWS)],
            skipped=trend.skipped,
        )


def _check_page_path(path: Path, input_files: Iterable[str]) -> None:
    """Fail before the analysis. `--report *.wav` would otherwise replace the first recording."""
    check_output_path(path, input_files)
    try:
        if path.is_dir() or (path.exists() and path.suffix.lower() not in (".html", ".htm")):
            raise UserError(f"The report would replace {path}. Give a name that ends in .html.")
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot write the report {path}: {error.strerror}.") from None
    if not os.access(path.parent, os.W_OK):
        raise UserError(f"Cannot write the report {path}: the directory is read-only.")


def _rate_severity(diagnosis: Diagnosis) -> tuple[bool, float]:
    return diagnosis.damaged, max(diagnosis.scores.values())


def _build_section(result: AnalyzedChannel, role: str = "") -> dict[str, object]:
    from bearingbench.diagnosis.figure import RECORDING_PANELS, render_panel

    panels = {title: render_panel(plot, result) for title, plot in RECORDING_PANELS.items()}
    return {"role": role, "result": result, "diagnosis": result.make_diagnosis(), "panels": panels}


def _write_page(path: Path, skipped: Sequence[Failure], **values: object) -> None:
    from jinja2 import Environment, PackageLoader

    from bearingbench.storage.atomic import write_atomically

    environment = Environment(loader=PackageLoader(__package__, "assets"), autoescape=True)
    page = environment.get_template("page.html").render(
        format_verdict=format_verdict,
        format_indicators=format_indicators,
        skipped=skipped[:MAX_TABLE_ROWS],
        skipped_count=len(skipped),
        **values,
    )
    write_atomically(path, page.encode(errors="replace"))  # A file name may not be valid UTF-8.
