"""The result of `trend`: one onset, fault and channel from the monitors of all channels."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from statistics import fmean

import numpy as np

from bearingbench.diagnosis.onset import (
    ALARM_COUNT,
    ALARM_WINDOW,
    SIGNIFICANT_RATIO,
    ChannelMonitor,
    Observation,
)
from bearingbench.diagnosis.results import UNTYPED_DAMAGE, Diagnosis, Failure


@dataclass(frozen=True)
class TrendRecording:
    file: str
    time: datetime | None
    """From the file's name."""
    channels: dict[str, Observation]
    """The channel with the strongest fault comes first."""

    @property
    def diagnosis(self) -> Diagnosis:
        return next(iter(self.channels.values())).diagnosis


@dataclass(frozen=True)
class Trend:
    onset: str | None
    """The file whose alarm confirmed the damage. No later file affects it."""
    first_alarm: str | None
    """The earliest of the alarms that `onset` confirmed."""
    faults: list[str]
    """The fault types since the onset. Empty for damage without a type."""
    channel: str | None
    """Where the damage is strongest."""
    growth: dict[str, float]
    """`line_ratio`, `rms_ratio` and `kurtosis_ratio`: the latest values over the reference."""
    initial_faults: list[str]
    """The damage types that the first recordings already have, so that they have no onset."""
    warnings: list[str]
    recordings: list[TrendRecording]
    skipped: list[Failure]

    def format_verdict(self) -> str:
        if self.onset:
            damage = f"fault: {', '.join(self.faults)}" if self.faults else UNTYPED_DAMAGE
            return f"{damage}, onset at {Path(self.onset).name}"
        if self.initial_faults:
            return f"no onset; present from the start: {', '.join(self.initial_faults)}"
        return "no onset"

    def format_details(self) -> dict[str, str]:
        labels = {"line_ratio": "fault lines", "rms_ratio": "RMS", "kurtosis_ratio": "kurtosis"}
        first, last = (Path(self.recordings[index].file).name for index in (0, -1))
        details = {
            "recordings": f"{len(self.recordings)}, from {first} to {last}",
            "first alarm": Path(self.first_alarm or "").name,
            "channel": self.channel,
            "growth": ", ".join(f"{labels[k]} x{value:.3g}" for k, value in self.growth.items()),
        }
        return {label: text for label, text in details.items() if text}


def summarize_monitors(
    monitors: Sequence[ChannelMonitor], times: dict[str, datetime | None], skipped: list[Failure]
) -> Trend:
    """`times` has all files, in order."""
    files = list(times)
    onsets = [onset for monitor in monitors for onset in monitor.onsets.values()]
    onset = min(onsets, key=lambda o: (o.confirmation.index, o.first_alarm.index), default=None)
    initial = list(dict.fromkeys(kind for m in monitors for kind in m.list_initial_damage()))
    kinds = _rank_confirmed_damage(monitors) if onset else initial
    start_index = onset.first_alarm.index if onset else 0
    ranked = sorted(monitors, key=lambda m: _rate_strength(m, kinds, start_index), reverse=True)
    ratio_names = {
        "line_ratio": "".join(kinds[:1]),
        "rms_ratio": "rms",
        "kurtosis_ratio": "kurtosis",
    }
    growth = {key: ranked[0].compute_latest_ratio(name) for key, name in ratio_names.items()}
    channels_by_index: dict[int, dict[str, Observation]] = {}
    for monitor in ranked:
        for observation in monitor.observations:
            channels_by_index.setdefault(observation.index, {})[monitor.name] = observation
    warnings = [
        f"channel {monitor.name}: {warning}"
        for monitor in monitors
        for warning in _iter_warnings(monitor, kinds if onset else [])
    ]
    warned = [item.diagnosis for item in ranked[0].observations if item.diagnosis.warnings]
    if warned:
        warnings.append(
            f"channel {ranked[0].name}: {len(warned)} of the recordings have warnings, first "
            f"{warned[0].file}: {warned[0].warnings[0]}"
        )
    if len(channels_by_index) <= ALARM_COUNT and not onset:
        warnings.append(f"{len(channels_by_index)} recordings are too few for an onset.")
    return Trend(
        onset=files[onset.confirmation.index] if onset else None,
        first_alarm=files[onset.first_alarm.index] if onset else None,
        faults=[kind for kind in kinds if onset and kind != UNTYPED_DAMAGE],
        channel=ranked[0].name if kinds else None,
        growth={key: ratio for key, ratio in growth.items() if ratio is not None},
        initial_faults=initial,
        warnings=warnings,
        recordings=[
            TrendRecording(files[index], times[files[index]], channels_by_index[index])
            for index in sorted(channels_by_index)
        ],
        skipped=skipped,
    )


def _rank_confirmed_damage(monitors: Sequence[ChannelMonitor]) -> list[str]:
    """Keep the confirmed faults that have at least half as many alarms as the most frequent."""
    alarms = {
        (observation.index, kind)
        for monitor in monitors
        for kind, onset in monitor.onsets.items()
        for observation in monitor.observations
        if kind != UNTYPED_DAMAGE
        and kind in observation.alarms
        and observation.index >= onset.first_alarm.index
    }
    counts = Counter(kind for _, kind in sorted(alarms)).most_common()
    return [kind for kind, count in counts if 2 * count >= counts[0][1]] or [UNTYPED_DAMAGE]


def _rate_strength(monitor: ChannelMonitor, kinds: list[str], start_index: int) -> tuple:
    """Rank channels by growth over their own reference, which no sensor's gain affects."""
    kind = kinds[0] if kinds else ""
    observations = [item for item in monitor.observations if item.index >= start_index]
    if kind in monitor.onsets:
        ratios = [item.ratios.get(kind, item.ratios.get("kurtosis", 1)) for item in observations]
        return 2, float(np.log1p(ratios).mean())
    scores = [max(item.diagnosis.scores.values()) for item in observations]
    return int(kind in monitor.list_initial_damage()), fmean(scores or [0])


def _iter_warnings(monitor: ChannelMonitor, reported_kinds: list[str]) -> Iterator[str]:
    """Whatever suggests damage and is not the reported onset."""
    initial, recent = monitor.list_initial_damage(), monitor.observations[-ALARM_WINDOW:]
    if initial:
        yield (
            f"the first recordings already show {', '.join(initial)}. Either the bearing was "
            "damaged before them, or this is normal for the machine. A --baseline of the "
            "healthy machine decides which."
        )
    for kind, onset in monitor.onsets.items():
        if kind not in (*reported_kinds, UNTYPED_DAMAGE):
            yield f"{kind} was also confirmed, at {onset.confirmation.diagnosis.file}."
    if monitor.onsets:
        if not any(observation.alarms for observation in recent):
            yield f"the last {len(recent)} recordings raise no alarm."
        return
    if alarms := recent[-1].alarms:
        yield f"the last recording raises an alarm ({', '.join(alarms)}) that is not yet confirmed."
    elif latest := [kind for kind in monitor.list_latest_damage() if kind not in initial]:
        yield f"the last recordings show {', '.join(latest)}, without growth over the reference."
    for name, label in {"rms": "RMS", "kurtosis": "kurtosis"}.items():
        ratio = monitor.compute_latest_ratio(name) or 1
        if ratio > SIGNIFICANT_RATIO and not reported_kinds:
            yield f"the {label} grew by a factor of {ratio:.3g}, without a confirmed bearing fault."
