"""A detector's input and result. A result holds no samples, so a trend can keep thousands."""

from dataclasses import dataclass, field

import numpy as np

from bearingbench.bearings.geometry import Machine

# The kinds of observation.
AMBIGUOUS, IMPACTS, SHAFT_IMPACTS = "ambiguous", "impacts", "shaft impacts"
SHAFT, CAGE, SPEED, WEAK_LINES, BASELINE = "shaft", "cage", "speed", "weak lines", "baseline"


@dataclass(frozen=True)
class Recording:
    samples: np.ndarray
    """One channel."""
    machine: Machine
    """With the stated speed."""
    unit: str | None = None
    """The samples' unit, in any spelling that `parse_unit` accepts."""


@dataclass(frozen=True)
class Spectrum:
    """Peak amplitudes in the samples' unit, at multiples of `step`."""

    step: float
    amplitudes: np.ndarray

    @property
    def axis(self) -> np.ndarray:
        return self.step * np.arange(len(self.amplitudes))


@dataclass(frozen=True)
class FaultLines:
    """A fault's first harmonics in the envelope spectrum, whether or not it is named."""

    strength: float
    """Their amplitude, in the samples' unit."""
    depth: float
    """Their amplitude over the mean envelope."""
    snr: float
    """Their amplitude over the spectrum's background."""
    margin: float
    """The bundled detector's margin, before any verdict is withheld."""


@dataclass(frozen=True, kw_only=True)
class Analysis:
    margins: dict[str, float]
    """Per fault type, the logit over its threshold. At most 0 if the verdict is withheld."""
    rpm: float
    """The estimated mean speed, or the stated one if the signal does not determine it."""
    indicators: dict[str, float]
    """rms, peak, crest_factor and kurtosis; with a unit, also velocity_rms in mm/s."""
    is_running: bool = True
    """False at a standstill, and for a signal that is not vibration. `warnings` has the reason."""
    has_mains: bool = False
    """Whether electrical interference dominates the envelope."""
    observations: dict[str, str] = field(default_factory=dict)
    """A sentence per kind of observation."""
    warnings: list[str] = field(default_factory=list)
    """Reasons to distrust the verdict."""
    unexplained_hz: list[float] = field(default_factory=list)
    """Strong envelope lines that neither the shaft nor this bearing explains."""
    lines: dict[str, FaultLines]
    amplitude_spectrum: Spectrum
    """Over frequency in Hz."""
    envelope_spectrum: Spectrum
    """Over orders of `rpm`."""
    recording_count: int = 1
    """More than 1 in a combined baseline."""

    @property
    def scores(self) -> dict[str, float]:
        """From 0 to 1, and above 0.5 only for `faults`. They are not probabilities."""
        return convert_to_scores(self.margins)

    @property
    def faults(self) -> list[str]:
        """The named fault types, by descending score."""
        named = (fault for fault, margin in self.margins.items() if margin > 0)
        return sorted(named, key=self.margins.__getitem__, reverse=True)

    @property
    def is_damaged(self) -> bool:
        """Whether there is a named fault, or damage without a type."""
        return bool(self.faults or self.observations.keys() & {IMPACTS, AMBIGUOUS})

    @property
    def line_strengths(self) -> dict[str, float]:
        """Per bearing fault, an amplitude that is comparable between channels and over time."""
        return {fault: lines.strength for fault, lines in self.lines.items()}

    @property
    def findings(self) -> list[str]:
        """One sentence per observation other than a named fault, which explains any impacts."""
        explained = (IMPACTS, SHAFT_IMPACTS, WEAK_LINES) if self.faults else ()
        findings = [text for kind, text in self.observations.items() if kind not in explained]
        if lines := [f"{hz:.4g} Hz ({hz * 60 / self.rpm:.2f}x)" for hz in self.unexplained_hz]:
            findings.append(f"unexplained envelope lines at {', '.join(lines)}.")
        return findings


def convert_to_scores(margins: dict[str, float]) -> dict[str, float]:
    # Softsign, because a sigmoid would round strong faults to exactly 1 and lose their order.
    return {fault: 0.5 + 0.5 * margin / (2 + abs(margin)) for fault, margin in margins.items()}
