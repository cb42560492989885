"""Selection of the reference that a channel is compared with: the same sensor, at that speed."""

import re
from collections.abc import Sequence
from dataclasses import replace

from bearingbench.diagnosis.analysis import Analysis
from bearingbench.diagnosis.baseline import apply_baseline, combine_baselines
from bearingbench.diagnosis.results import AnalyzedChannel, Failure
from bearingbench.errors import UserError

_MAX_SPEED_RATIO = 1.1


def match_channels(names: Sequence[str], reference_names: Sequence[str]) -> dict[str, str]:
    """Pair channels by name; else without digits, which CWRU's names vary in; else by position."""
    if matches := {name: name for name in names if name in reference_names}:
        return matches
    keys, reference_keys = (
        {re.sub(r"\d+", "", name).casefold(): name for name in group}
        for group in (names, reference_names)
    )
    is_unique = len(keys) == len(names) and len(reference_keys) == len(reference_names)
    if is_unique and (shared_keys := keys.keys() & reference_keys.keys()):
        return {keys[key]: reference_keys[key] for key in shared_keys}
    has_equal_count = len(names) == len(reference_names)
    return dict(zip(names, reference_names, strict=True)) if has_equal_count else {}


class ChannelNames:
    """Maps the channels of a machine's successive files to their names in the earliest."""

    def __init__(self) -> None:
        self._names: list[str] = []

    def resolve_names(self, results: Sequence[AnalyzedChannel | Failure]) -> dict[str, str]:
        names = list_channel_names(results)
        resolved = {name: name for name in names} | match_channels(names, self._names)
        self._names += [name for name in resolved.values() if name not in self._names]
        return resolved


def list_channel_names(results: Sequence[AnalyzedChannel | Failure]) -> list[str]:
    return list(dict.fromkeys(result.channel for result in results if result.channel is not None))


class Reference:
    """Recordings of one channel. Line amplitudes are comparable only at similar speeds."""

    def __init__(self) -> None:
        self.recordings: list[AnalyzedChannel] = []
        self._cached: tuple[list[int], Analysis] | None = None

    def find_indices(self, rpm: float) -> list[int]:
        ratios = (recording.machine.rpm / rpm for recording in self.recordings)
        return [i for i, ratio in enumerate(ratios) if max(ratio, 1 / ratio) <= _MAX_SPEED_RATIO]

    def combine_recordings(self, indices: list[int]) -> Analysis:
        if self._cached is None or self._cached[0] != indices:
            analyses = [self.recordings[index].analysis for index in indices]
            self._cached = indices, combine_baselines(analyses)
        return self._cached[1]


class Baseline:
    """The recordings of `--baseline`, by channel."""

    def __init__(self, files: Sequence[Sequence[AnalyzedChannel | Failure]]) -> None:
        self._references: dict[str, Reference] = {}
        channel_names = ChannelNames()
        for results in files:
            names = channel_names.resolve_names(results)
            for name in names.values():
                self._references.setdefault(name, Reference())
            for result in results:
                if isinstance(result, AnalyzedChannel) and result.analysis.is_running:
                    self._references[names[result.channel]].recordings.append(result)
        if not any(reference.recordings for reference in self._references.values()):
            raise UserError(f"The baseline is unusable: {format_skip_reason(files[0][0])}")

    def select_analysis(self, result: AnalyzedChannel, names: Sequence[str]) -> Analysis | None:
        """`names` are all channels of the result's file. None means no baseline at its speed."""
        name = match_channels(names, list(self._references)).get(result.channel)
        if name is None or not self._references[name].recordings:
            available = (key for key, value in self._references.items() if value.recordings)
            raise UserError(
                f"{result.file or 'The array'}: the baseline has no usable channel that matches "
                f"'{result.channel}', only {', '.join(available)}. Select one with --channel."
            )
        reference = self._references[name]
        if result.unit and (unit := reference.recordings[0].unit) not in (None, result.unit):
            raise UserError(
                f"{result.file or 'The array'}: its unit is {result.unit}, and the baseline's is "
                f"{unit}. Export both in one unit."
            )
        indices = reference.find_indices(result.machine.rpm)
        return reference.combine_recordings(indices) if indices else None

    def compare_channel(self, result: AnalyzedChannel, names: Sequence[str]) -> AnalyzedChannel:
        if baseline := self.select_analysis(result, names):
            return replace(result, analysis=apply_baseline(result.analysis, baseline))
        warning = (
            f"the baseline was not applied: it has no recording within "
            f"{_MAX_SPEED_RATIO - 1:.0%} of {result.machine.rpm:g} rpm."
        )
        return replace(result, warnings=(*result.warnings, warning))


def format_skip_reason(result: AnalyzedChannel | Failure) -> str:
    if isinstance(result, Failure):
        return result.error
    return f"{result.file or 'The array'}: {' '.join(result.analysis.warnings) or 'standstill.'}"
