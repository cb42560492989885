"""The `Detector` interface, and its implementations for the bundled model and pipeline models."""

from dataclasses import replace
from pathlib import Path
from typing import Protocol

import numpy as np

from bearingbench.bearings.faults import BEARING_FAULTS
from bearingbench.diagnosis.analysis import AMBIGUOUS, Analysis, FaultLines, Recording, Spectrum
from bearingbench.diagnosis.baseline import apply_baseline
from bearingbench.diagnosis.findings import MIN_REPORTED_SPEED_ERROR
from bearingbench.diagnosis.indicators import (
    compute_amplitude_spectrum,
    compute_indicators,
    decimate_spectrum,
)
from bearingbench.diagnosis.scorer import BUNDLED_MODEL, SegmentScorer
from bearingbench.diagnosis.screening import find_foreign_tone, find_rejection_reason
from bearingbench.diagnosis.verdicts import combine_verdicts, judge_segment
from bearingbench.errors import UserError
from bearingbench.order_analysis.segments import find_resolution_error, split_segments

_REJECTED_MARGIN = -8.0


class Detector(Protocol):
    faults: list[str]

    def analyze_recording(self, recording: Recording, baseline: Analysis | None = None) -> Analysis:
        """Analyze all samples without modifying them. Raise `UserError` if there are too few."""


class BundledDetector:
    """Invariant to the signal's unit, gain and offset, at any sample rate and speed."""

    def __init__(self, path: Path = BUNDLED_MODEL) -> None:
        self.faults, self._scorer = list(BEARING_FAULTS), SegmentScorer.load(path)

    def analyze_recording(self, recording: Recording, baseline: Analysis | None = None) -> Analysis:
        if message := find_resolution_error(len(recording.samples), recording.machine):
            raise UserError(message)
        return apply_baseline(_analyze_signal(recording, self._scorer), baseline)


class PipelineDetector:
    """A model that the pipeline trained names the faults. All else is the bundled detector's."""

    def __init__(self, path: Path) -> None:
        from bearingbench.diagnosis.trained import TrainedDetector  # A slow import.

        self._model, self._scorer = TrainedDetector(path), SegmentScorer.load(BUNDLED_MODEL)
        self.faults = self._model.faults

    def analyze_recording(self, recording: Recording, baseline: Analysis | None = None) -> Analysis:
        analysis, machine = _analyze_signal(recording, self._scorer), recording.machine
        if abs(analysis.rpm / machine.rpm - 1) > MIN_REPORTED_SPEED_ERROR:
            machine = replace(machine, rpm=analysis.rpm)
        logits = self._model.score(recording.samples, machine)
        if not np.isfinite(logits).all():
            raise UserError("The model returned non-finite logits. Check channel, rate and rpm.")
        values = np.nan_to_num(logits.astype(float) - self._model.thresholds).tolist()
        margins = dict(zip(self.faults, values, strict=True))
        if not analysis.is_running:
            margins = dict.fromkeys(margins, _REJECTED_MARGIN)
        elif analysis.has_mains or AMBIGUOUS in analysis.observations:
            # The model cannot tell these cases from a fault, so the order analysis must agree.
            for fault in (margins.keys() & BEARING_FAULTS).difference(analysis.faults):
                margins[fault] = min(margins[fault], 0.0)
        if missed := [fault for fault in analysis.faults if margins.get(fault, 0) <= 0]:
            warning = f"unlike the model, the bundled detector finds: {', '.join(missed)}."
            analysis = replace(analysis, warnings=[*analysis.warnings, warning])
        return apply_baseline(replace(analysis, margins=margins), baseline)


def _analyze_signal(recording: Recording, scorer: SegmentScorer) -> Analysis:
    samples, machine = recording.samples, recording.machine
    spectrum = compute_amplitude_spectrum(samples, machine.rate)
    base = Analysis(
        margins=dict.fromkeys(BEARING_FAULTS, _REJECTED_MARGIN),
        rpm=machine.rpm,
        indicators=compute_indicators(recording, spectrum),
        lines=dict.fromkeys(BEARING_FAULTS, FaultLines(0.0, 0.0, 0.0, _REJECTED_MARGIN)),
        amplitude_spectrum=decimate_spectrum(spectrum),
        envelope_spectrum=Spectrum(machine.orders.bpfi, np.zeros(8, np.float32)),
    )
    segments = split_segments(samples, machine)
    reasons = [find_rejection_reason(segment, machine.rate) for segment in segments]
    rejections = [reason for reason in reasons if reason]
    if all(reasons):
        return replace(base, is_running=False, warnings=rejections[:1])
    analysis = base
    # A pipeline model may need fewer samples than order analysis does.
    if not find_resolution_error(len(samples), machine):
        running = (segment for segment, reason in zip(segments, reasons, strict=True) if not reason)
        verdicts = [judge_segment(segment, machine, scorer, base) for segment in running]
        analysis = combine_verdicts(verdicts, machine.rpm)
    if not analysis.is_damaged and (reason := find_foreign_tone(spectrum, machine.rpm / 60)):
        return replace(base, is_running=False, warnings=[reason])
    if rejections:
        warning = (
            f"{len(rejections) / len(reasons):.0%} of the samples are left out: {rejections[0]}"
        )
        analysis = replace(analysis, warnings=[*analysis.warnings, warning])
    return analysis
