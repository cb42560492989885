"""Onset detection in one channel. It sees each recording once and in order, so it is causal."""

from collections import Counter
from dataclasses import dataclass
from statistics import median

from bearingbench.diagnosis.analysis import Analysis
from bearingbench.diagnosis.baseline import apply_baseline
from bearingbench.diagnosis.matching import Reference
from bearingbench.diagnosis.results import UNTYPED_DAMAGE, AnalyzedChannel, Diagnosis

ALARM_COUNT = 3
ALARM_WINDOW = 4
"""An onset is `ALARM_COUNT` alarms of one type among this many successive recordings."""
SIGNIFICANT_RATIO = 2.5
"""Of an overall indicator. The usual severity zones for velocity RMS are this factor apart."""
_MAX_REFERENCE_RECORDINGS = 30
# A stationary line exceeds all of n earlier values with probability 1 / (n + 1): here, under 5%.
_MIN_HISTORY_FOR_ELEVATION = 20
_INITIAL_RECORDINGS = 10
_STANDSTILL_RMS_RATIO = 0.1


@dataclass(frozen=True)
class Observation:
    index: int
    """The file's position in time."""
    diagnosis: Diagnosis
    alarms: list[str]
    """The damage types that remain after comparison with the reference."""
    ratios: dict[str, float]
    """Each indicator, and each fault's line amplitude, over that of the reference."""
    elevated_faults: list[str]
    """Those whose lines are higher than in every recording of the history."""


@dataclass(frozen=True)
class Onset:
    first_alarm: Observation
    confirmation: Observation


def list_damage_types(faults: list[str], is_damaged: bool) -> list[str]:
    return faults or ([UNTYPED_DAMAGE] if is_damaged else [])


class ChannelMonitor:
    def __init__(self, name: str) -> None:
        self.name = name
        self.observations: list[Observation] = []
        self.onsets: dict[str, Onset] = {}
        """By damage type, in the order of their confirmation."""
        self._history = Reference()

    def select_reference(self, rpm: float) -> Analysis | None:
        """Combine the earlier half of the history, which a fault that just began is not in."""
        indices = self._history.find_indices(rpm)
        count = min(max(len(indices) // 2, 1), _MAX_REFERENCE_RECORDINGS)
        return self._history.combine_recordings(indices[:count]) if indices else None

    def add_recording(
        self, index: int, result: AnalyzedChannel, diagnosis: Diagnosis, reference: Analysis | None
    ) -> None:
        """`result` was analyzed without a baseline. Without a `reference`, it raises no alarm."""
        alarms, ratios = [], {}
        if reference:
            values, reference_values = (
                analysis.indicators | analysis.line_strengths
                for analysis in (result.analysis, reference)
            )
            ratios = {
                name: float(value / reference_values[name])
                for name, value in values.items()
                if reference_values.get(name)
            }
            compared = apply_baseline(result.analysis, reference)
            # Run-in and the process also cause impacts, so those without a pattern must have grown.
            has_grown = max(ratios["kurtosis"], ratios["rms"]) > SIGNIFICANT_RATIO
            alarms = list_damage_types(compared.faults, compared.is_damaged and has_grown)
        indices = self._history.find_indices(result.machine.rpm)
        history = [self._history.recordings[i].analysis for i in indices]
        elevated_faults = [
            fault
            for fault, strength in result.analysis.line_strengths.items()
            if len(history) >= _MIN_HISTORY_FOR_ELEVATION
            and all(strength > earlier.line_strengths[fault] for earlier in history)
        ]
        self.observations.append(Observation(index, diagnosis, alarms, ratios, elevated_faults))
        self._confirm_alarms()
        if not self.onsets and len(history) < 2 * _MAX_REFERENCE_RECORDINGS:
            self._history.recordings.append(result)

    def _confirm_alarms(self) -> None:
        latest = self.observations[-1]
        if not latest.alarms:
            return
        for kind in dict.fromkeys(a for o in self.observations[-ALARM_WINDOW:] for a in o.alarms):
            # Impacts without a pattern often come from outside the bearing, in bursts.
            factor = 2 if kind == UNTYPED_DAMAGE else 1
            recent = self.observations[-factor * ALARM_WINDOW :]
            # They support any fault, since weak harmonics come and go.
            alarmed = [item for item in recent if {kind, UNTYPED_DAMAGE} & set(item.alarms)]
            named_count = sum(kind in item.alarms for item in alarmed)
            is_repeated = 2 * named_count >= len(alarmed) >= factor * ALARM_COUNT
            if is_repeated or _is_rising(kind, recent):
                self.onsets.setdefault(kind, Onset(alarmed[0], latest))

    def list_initial_damage(self) -> list[str]:
        """The damage types in most of the first recordings, without an alarm."""
        end_index = min((onset.first_alarm.index for onset in self.onsets.values()), default=None)
        first = self.observations[:_INITIAL_RECORDINGS]
        return _list_majority_damage([o for o in first if end_index is None or o.index < end_index])

    def list_latest_damage(self) -> list[str]:
        return _list_majority_damage(self.observations[-ALARM_WINDOW:])

    def compute_latest_ratio(self, name: str) -> float | None:
        ratios = [item.ratios[name] for item in self.observations if name in item.ratios]
        return median(ratios[-ALARM_COUNT:]) if ratios else None


def _is_rising(fault: str, recent: list[Observation]) -> bool:
    """Whether elevated lines directly precede the alarms, and so replace the first of them.

    A growing fault crosses the threshold gradually, and a disturbance does not.
    """
    first, *others = recent[-ALARM_COUNT:]
    is_alarmed = len(others) == ALARM_COUNT - 1 and all(fault in item.alarms for item in others)
    return is_alarmed and fault in first.elevated_faults


def is_standstill(analysis: Analysis, reference: Analysis | None) -> bool:
    """Sensor noise alone may pass for a running machine, but not at a fraction of its level."""
    min_rms = _STANDSTILL_RMS_RATIO * reference.indicators["rms"] if reference else 0
    return analysis.indicators["rms"] < min_rms


def _list_majority_damage(observations: list[Observation]) -> list[str]:
    diagnoses = [observation.diagnosis for observation in observations]
    counts = Counter(fault for diagnosis in diagnoses for fault in diagnosis.faults)
    faults = [fault for fault, count in counts.most_common() if 2 * count > len(diagnoses)]
    return list_damage_types(faults, 2 * sum(item.damaged for item in diagnoses) > len(diagnoses))
