"""Comparing an analysis with that of the same machine when it was healthy."""

from collections.abc import Sequence
from dataclasses import astuple, replace

import numpy as np

from bearingbench.bearings.faults import BALL, INNER, OUTER
from bearingbench.diagnosis.analysis import (
    AMBIGUOUS,
    BASELINE,
    CAGE,
    IMPACTS,
    SHAFT,
    SHAFT_IMPACTS,
    WEAK_LINES,
    Analysis,
    FaultLines,
)
from bearingbench.errors import UserError

_MIN_GROWTH = 2.0  # 6 dB, the usual limit of a line's normal variation.
_MIN_RELATIVE_GROWTH = 2**0.5  # 3 dB, of a measure that does not depend on the level.
_MIN_EMERGING_SNR = 2.5  # Random impacts raise the whole spectrum.
_MIN_EMERGING_MARGIN = -3.0
_MAX_MARGIN_VARIATION = 3.0
_MIN_MARGIN_RISE = 1.0
_MACHINE_TRAITS = {SHAFT, CAGE, SHAFT_IMPACTS, AMBIGUOUS}
_LINE_TOLERANCE = 0.015


def combine_baselines(analyses: Sequence[Analysis]) -> Analysis:
    """Combine analyses of one healthy channel, made without a baseline. Standstills are ignored."""
    running = [analysis for analysis in analyses if analysis.is_running]
    if not running:
        raise UserError("The baseline has no recording of a running machine.")
    running.sort(key=lambda analysis: analysis.indicators["rms"])
    typical = running[len(running) // 2]
    lines = np.median([[astuple(a.lines[f]) for f in typical.lines] for a in running], axis=0)
    indicators = {
        name: float(np.median([a.indicators[name] for a in running if name in a.indicators]))
        for name in typical.indicators
    }
    return replace(
        typical,
        margins={f: max(a.margins[f] for a in running) for f in typical.margins},
        indicators=indicators,
        observations={kind: text for a in running for kind, text in a.observations.items()},
        lines={f: FaultLines(*row) for f, row in zip(typical.lines, lines.tolist(), strict=True)},
        recording_count=len(running),
    )


def apply_baseline(analysis: Analysis, baseline: Analysis | None) -> Analysis:
    """Withdraw what `baseline` also has, and name weak lines that have grown. This is cheap."""
    if baseline is None or not analysis.is_running:
        return analysis
    if not baseline.is_running:
        raise UserError(f"The baseline is not of a running machine: {baseline.warnings[0]}")
    # Vibration grows with up to the square of the speed. At a lower speed, expect no less.
    speed_gain = max(analysis.rpm / baseline.rpm, 1) ** 2
    rms_growth = analysis.indicators["rms"] / baseline.indicators["rms"] / speed_gain
    kurtosis_growth = analysis.indicators["kurtosis"] / baseline.indicators["kurtosis"]
    has_grown = max(rms_growth, kurtosis_growth) > _MIN_GROWTH
    margins, notes = dict(analysis.margins), []
    strongest = max((INNER, OUTER), key=lambda fault: analysis.lines[fault].margin)
    for fault, margin in analysis.margins.items():
        lines, reference = analysis.lines.get(fault), baseline.lines.get(fault)
        if not (lines and reference and reference.strength):  # Only a model's own score.
            if margin > 0 and baseline.margins.get(fault, 0) > 0 and not has_grown:
                margins[fault] = 0.0
            continue
        growth = lines.strength / reference.strength / speed_gain
        is_similar = lines.margin < reference.margin + _MAX_MARGIN_VARIATION
        is_present = is_similar or baseline.margins[fault] > 0
        # A ball's bursts may grow while its lines do not.
        is_new = growth > _MIN_GROWTH or (fault == BALL and has_grown)
        if margin > 0 and is_present and not is_new:
            margins[fault] = 0.0
            notes.append(f"the {fault} lines are also in the baseline ({growth:.1f} times as high)")
        elif margin <= 0 and fault == strongest and _is_emerging(fault, analysis, baseline, growth):
            margins[fault] = float(np.log(growth / _MIN_RELATIVE_GROWTH))
            notes.append(f"the weak {fault} lines are {growth:.1f} times the baseline's")
    if rms_growth > _MIN_GROWTH:
        notes.append(f"the RMS is {rms_growth * speed_gain:.1f} times the baseline's")
    known = set() if has_grown else baseline.observations.keys() & _MACHINE_TRAITS
    if not has_grown and (
        IMPACTS in baseline.observations or kurtosis_growth < _MIN_RELATIVE_GROWTH
    ):
        known.add(IMPACTS)
    known.add(WEAK_LINES)  # The comparison has decided them.
    observations = {kind: text for kind, text in analysis.observations.items() if kind not in known}
    if notes:
        observations[BASELINE] = f"{'; '.join(notes)}."
    new_hz = [hz for hz in analysis.unexplained_hz if _is_new_line(hz, analysis, baseline)]
    return replace(analysis, margins=margins, observations=observations, unexplained_hz=new_hz)


def _is_emerging(fault: str, analysis: Analysis, baseline: Analysis, growth: float) -> bool:
    """Whether race lines that a healthy bearing may have are too high for this one."""
    lines, reference = analysis.lines[fault], baseline.lines[fault]
    # The median of few recordings is uncertain.
    min_growth = _MIN_RELATIVE_GROWTH * (1 + 1 / baseline.recording_count)
    return (
        not analysis.faults
        and AMBIGUOUS not in analysis.observations
        # A new imbalance loads the bearing, which raises a healthy race's lines.
        and (SHAFT in baseline.observations or SHAFT not in analysis.observations)
        and min(growth, lines.depth / reference.depth) > min_growth
        and lines.snr > _MIN_EMERGING_SNR
        and lines.margin > max(_MIN_EMERGING_MARGIN, reference.margin + _MIN_MARGIN_RISE)
    )


def _is_new_line(hz: float, analysis: Analysis, baseline: Analysis) -> bool:
    """A known line follows the shaft, or has a fixed frequency."""

    def get_amplitude(source: Analysis, order: float) -> float:
        spectrum = source.envelope_spectrum
        is_near = np.abs(spectrum.axis - order) < _LINE_TOLERANCE * order + spectrum.step
        return float(spectrum.amplitudes[is_near].max(initial=0))

    known = max(get_amplitude(baseline, hz * 60 / rpm) for rpm in (analysis.rpm, baseline.rpm))
    return get_amplitude(analysis, hz * 60 / analysis.rpm) > _MIN_GROWTH * known
