"""A score and a verdict per fault type, for one recording or a batch."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from bearingbench.diagnosis.analyzer import FileResults
from bearingbench.diagnosis.matching import Baseline, list_channel_names
from bearingbench.diagnosis.options import DiagnosisOptions, FilePath
from bearingbench.diagnosis.page import DiagnosisPage
from bearingbench.diagnosis.results import AnalyzedChannel, Diagnosis, Failure
from bearingbench.diagnosis.runner import DiagnosisRunner, check_output_path
from bearingbench.errors import UserError
from bearingbench.progress import Progress

__all__ = ["Diagnosis", "Failure", "diagnose", "diagnose_files"]

_MAX_CHANNEL_SUFFIX_LENGTH = 40


def diagnose(
    recording: FilePath | ArrayLike,
    *,
    plot: FilePath | None = None,
    report: FilePath | None = None,
    **options: Any,
) -> Diagnosis:
    """Diagnose one channel of a file or an array. Invalid input raises `UserError`.

    `options` are the fields of `DiagnosisOptions`: `rpm`; one of `bearing`, `orders` and
    `geometry`; and optionally `rate`, `channel`, `unit`, `baseline`, `delimiter`, `header_row`,
    `time_column` and `model`. `plot` is the path for a figure, and `report` for an HTML page.
    """
    runner = DiagnosisRunner(DiagnosisOptions(**options))
    sources = runner.list_sources(recording) if isinstance(recording, str | os.PathLike) else []
    baseline = runner.load_baseline(sources)
    page = None if report is None else DiagnosisPage(Path(report), runner.input_files)
    result, *others = (
        next(runner.analyze_sources(sources[:1])) if sources else [runner.analyze_array(recording)]
    )
    if others or sources[1:]:
        raise UserError(f"{recording!s} has several signals. Call diagnose_files, or select one.")
    if isinstance(result, Failure):
        raise UserError(result.error)
    if baseline:
        result = baseline.compare_channel(result, [result.channel])
    if plot is not None:
        result = _save_figure(result, Path(plot), runner.input_files)
    if page:
        page.add_file([result])
        page.write_page()
    return result.make_diagnosis()


def diagnose_files(
    files: FilePath | Iterable[FilePath],
    *,
    plots: FilePath | None = None,
    report: FilePath | None = None,
    **options: Any,
) -> Iterator[Diagnosis | Failure]:
    """Diagnose files, directories and manifests in parallel, and yield results in order.

    There is one result per channel, and a `Failure` for an invalid one. `options` are those of
    `diagnose`. `plots` is a directory that receives one figure per result. `report` is the path
    for an HTML page, which is written before this function returns.
    """
    batch = Batch(files, DiagnosisOptions(**options), plots, report)
    results = (result for channels in batch.iter_files() for result in channels)
    return results if report is None else iter(list(results))


class Batch:
    """The constructor raises the errors that concern all files."""

    def __init__(
        self,
        paths: FilePath | Iterable[FilePath],
        options: DiagnosisOptions,
        plots: FilePath | None,
        report: FilePath | None,
    ) -> None:
        self._runner = runner = DiagnosisRunner(options)
        self.sources = runner.list_sources(paths)
        self._baseline = runner.load_baseline(self.sources)
        self._page = None if report is None else DiagnosisPage(Path(report), runner.input_files)
        self._figures = None if plots is None else FigureDirectory(Path(plots), runner.input_files)

    def iter_files(self) -> Iterator[list[Diagnosis | Failure]]:
        """Yield the results of each file's channels. The page is written after the last."""
        progress = Progress("Diagnosing", len({source.file for source in self.sources}))
        for results in self._runner.analyze_sources(self.sources):
            if self._baseline:
                results = _compare_with_baseline(results, self._baseline)
            if self._figures:
                results = self._figures.save_figures(results)
            if self._page:
                self._page.add_file(results)
            progress.advance()
            yield [r if isinstance(r, Failure) else r.make_diagnosis() for r in results]
        if self._page:
            self._page.write_page()


def _compare_with_baseline(results: FileResults, baseline: Baseline) -> FileResults:
    names, compared = list_channel_names(results), list(results)
    for index, result in enumerate(results):
        try:
            if isinstance(result, AnalyzedChannel):
                compared[index] = baseline.compare_channel(result, names)
        except UserError as error:
            compared[index] = Failure(str(result.file), str(error), result.channel)
    return compared


class FigureDirectory:
    """Names a figure after its file, and its channel if there are several."""

    def __init__(self, directory: Path, input_files: list[str]) -> None:
        try:
            directory.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(
                f"Cannot create the plot directory {directory}: {error.strerror}."
            ) from None
        self._directory, self._input_files = directory, input_files
        self._used_names: set[str] = set()  # Casefolded, for case-insensitive file systems.

    def save_figures(self, results: FileResults) -> FileResults:
        has_several_channels, saved = len(list_channel_names(results)) > 1, []
        for result in results:
            channel = re.sub(r"\W+", "_", str(result.channel))[-_MAX_CHANNEL_SUFFIX_LENGTH:]
            suffix = f"-{channel.strip('_')}" if has_several_channels else ""
            path = self._reserve_path(Path(str(result.file)).stem + suffix)
            if isinstance(result, AnalyzedChannel):
                result = _save_figure(result, path, self._input_files)
            saved.append(result)
        return saved

    def _reserve_path(self, stem: str) -> Path:
        name, number = stem, 1
        while name.casefold() in self._used_names:
            number += 1
            name = f"{stem}-{number}"
        self._used_names.add(name.casefold())
        return self._directory / f"{name}.png"


def _save_figure(result: AnalyzedChannel, path: Path, input_files: list[str]) -> AnalyzedChannel:
    """A failure is a warning, because the verdict is still valid."""
    from bearingbench.diagnosis.figure import save_diagnosis_figure

    try:
        check_output_path(path, input_files)
        save_diagnosis_figure(result, path)
    except (OSError, UserError, ValueError) as error:
        warning = f"the figure {path} could not be saved ({getattr(error, 'strerror', error)})."
        return replace(result, warnings=(*result.warnings, warning))
    return result
