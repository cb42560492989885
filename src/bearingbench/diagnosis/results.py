"""The result for one channel of a recording, and its verdict in words."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bearingbench.bearings.geometry import Machine
from bearingbench.diagnosis.analysis import Analysis

UNTYPED_DAMAGE = "damage without a type"
NO_FAULT = "no fault found"


@dataclass(frozen=True)
class Diagnosis:
    file: str | None
    scores: dict[str, float]
    """Per fault type, between 0 and 1 with the threshold at 0.5. They are not probabilities."""
    faults: list[str]
    """The fault types above their threshold, by descending score."""
    channel: str
    rate: float
    warnings: tuple[str, ...]
    rpm: float
    """As estimated from the signal."""
    damaged: bool
    """Whether there is a named fault, or damage without a type."""
    running: bool
    """False at a standstill, and for a signal that is not vibration."""
    indicators: dict[str, float]
    findings: list[str]
    unexplained_hz: list[float]
    unit: str | None


@dataclass(frozen=True)
class Failure:
    """A file of a batch, or one of its channels, that could not be diagnosed."""

    file: str
    error: str
    channel: str | None = None

    def format_error(self) -> str:
        return f"channel {self.channel} of {self.error}" if self.channel else self.error


@dataclass(frozen=True, eq=False)
class AnalyzedChannel:
    """All that a verdict and its figures need, without the samples."""

    file: str | None
    channel: str
    machine: Machine
    """With the stated speed."""
    unit: str | None
    analysis: Analysis
    warnings: tuple[str, ...]
    """Those that do not come from `analysis`."""
    duration_seconds: float
    waveform_extremes: np.ndarray
    """The minima and the maxima of equal intervals."""

    def make_diagnosis(self) -> Diagnosis:
        analysis = self.analysis
        return Diagnosis(
            file=self.file,
            scores=analysis.scores,
            faults=analysis.faults,
            channel=self.channel,
            rate=self.machine.rate,
            warnings=(*analysis.warnings, *self.warnings),
            rpm=float(analysis.rpm),
            damaged=bool(analysis.is_damaged),
            running=bool(analysis.is_running),
            indicators=analysis.indicators,
            findings=list(analysis.findings),
            unexplained_hz=list(analysis.unexplained_hz),
            unit=self.unit,
        )


def format_verdict(channels: Sequence[Diagnosis]) -> str:
    """The verdict of one channel, or of a file. A fault in any channel is a fault of the file."""
    ranked = sorted(
        (
            (result.scores[fault], fault, result.channel)
            for result in channels
            for fault in result.faults
        ),
        reverse=True,
    )
    names_by_fault: dict[str, list[str]] = {}
    for _, fault, channel in ranked:
        names_by_fault.setdefault(fault, []).append(channel)
    if len(channels) > 1 and ranked:
        return "fault: " + ", ".join(
            f"{fault} (channel {', '.join(names)})" for fault, names in names_by_fault.items()
        )
    if ranked:
        return f"fault: {', '.join(names_by_fault)}"
    if any(result.damaged for result in channels):
        return UNTYPED_DAMAGE
    return NO_FAULT if any(result.running for result in channels) else "no machine vibration"


def format_indicators(result: Diagnosis) -> dict[str, str]:
    """Map each indicator's label to its value and unit."""
    units = {"rms": result.unit, "peak": result.unit, "velocity_rms": "mm/s"}
    return {
        name.replace("_", " ").replace("rms", "RMS"): f"{value:.3g} {units.get(name) or ''}".strip()
        for name, value in result.indicators.items()
    }
