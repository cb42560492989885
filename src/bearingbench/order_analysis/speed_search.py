"""Searching for the speed that best explains the spectra, far from the stated one."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

from bearingbench.bearings.faults import BALL, INNER, OUTER
from bearingbench.bearings.geometry import Machine
from bearingbench.order_analysis.envelope import (
    EPSILON,
    HARMONIC_COUNT,
    SHAFT_HARMONIC_COUNT,
    EnvelopeSpectra,
    compute_normalized_spectrum,
)
from bearingbench.order_analysis.mains import MAINS_HZ

_LOG_STEP = 0.001
# A stated speed that is 10% low is 11% from the actual one.
_RATIOS = np.exp(_LOG_STEP * np.arange(-110, 111))
_STATED_INDEX = len(_RATIOS) // 2
# The stated speed is usually within 2%. Beyond that, any error is as likely as another.
_PRIOR_PENALTIES = np.minimum((np.log(_RATIOS) / 0.015) ** 2, 3.5)
_SLIP_STEPS = np.arange(-30, 31)
_SLIP_SCALES = {INNER: 0.01, OUTER: 0.012, BALL: 0.018}
MIN_EVIDENCE = 4.0
_AMBIGUITY_MARGIN = 1.0
_MIN_AMBIGUOUS_EVIDENCE = 3.0
_MIN_RIVAL_DISTANCE = 0.015
_REFINEMENTS = np.linspace(0.975, 1.025, 251)
_ZERO_PADDING = 16
SYNCHRONY_TOLERANCE = 0.002
_MIN_FUNDAMENTAL_SNR = 8.0
_MIN_REFINEMENT_SCORE = 12.0  # Noise has a mean of 4.6.


@dataclass(frozen=True)
class SpeedFit:
    ratio: float
    """The actual speed over the stated speed."""
    evidence: float
    """The summed heights of the lines that this speed explains."""
    alternatives: dict[str, float]
    """If ambiguous, the ratio at which each of several faults explains the spectra equally well."""
    is_precise: bool = False
    """Whether the first shaft harmonic alone confirms `ratio` within `SYNCHRONY_TOLERANCE`."""


def search_speed(spectra: EnvelopeSpectra, machine: Machine) -> SpeedFit:
    """Maximize the heights of the shaft's lines and of one fault's. `spectra` has one row."""
    # Heights that noise often reaches count as 0, so that noise does not move the estimate.
    noise_height = np.log(2 + 1.5 / spectra.averaged_count**0.5)
    signal, envelope = (
        np.maximum(np.log1p(spectra.divide_by_background(power[0])) - noise_height, 0)
        for power in (spectra.signal_power, spectra.power)
    )
    envelope, orders = envelope.mean(0), machine.orders
    shaft, penalties = _fit_shaft(spectra, signal, envelope[-1], machine.rpm / 60)
    families = {
        INNER: (orders.bpfi, 1.0),
        OUTER: (orders.bpfo, 1.0),
        BALL: (2 * orders.bsf, orders.ftf),
    }
    combs = {
        fault: _fit_slips(spectra, envelope, order, spacing, _SLIP_SCALES[fault])
        for fault, (order, spacing) in families.items()
    }
    totals = {fault: shaft + comb - penalties for fault, comb in combs.items()}
    fault = max(totals, key=lambda name: (totals[name] - _PRIOR_PENALTIES).max())
    index = int((totals[fault] - _PRIOR_PENALTIES).argmax())
    ratio, evidence = float(_RATIOS[index]), float(totals[fault][index])
    if evidence < MIN_EVIDENCE:
        return SpeedFit(1.0, evidence, {})
    # The prior is left out: a stated speed is no reason to prefer one of two equal explanations.
    rivals = {
        rival: float(_RATIOS[total.argmax()])
        for rival, total in totals.items()
        if rival != fault
        and combs[fault][index] > _MIN_AMBIGUOUS_EVIDENCE
        and total.max() > evidence - _AMBIGUITY_MARGIN
        and abs(_RATIOS[total.argmax()] / ratio - 1) > _MIN_RIVAL_DISTANCE
    }
    return SpeedFit(ratio, evidence, rivals and {fault: ratio} | rivals)


def refine_speed(samples: np.ndarray, machine: Machine, fit: SpeedFit) -> SpeedFit:
    """Locate the shaft harmonics near `fit` at the resolution of the whole of `samples`.

    In short windows, a fault order near an integer biases the estimate.
    """
    length = fft.prev_fast_len(len(samples), real=True)
    revolutions = fit.ratio * length / machine.rate * machine.rpm / 60
    spectrum = compute_normalized_spectrum(samples[None, :length])[0][0]
    spectrum = spectrum[: int((SHAFT_HARMONIC_COUNT + 1) * revolutions)]
    amplitudes = np.abs(fft.fft(fft.ifft(spectrum), _ZERO_PADDING * len(spectrum)))
    bins, scores = np.arange(len(amplitudes)), []
    for harmonic in range(1, min(int(len(spectrum) / revolutions), SHAFT_HARMONIC_COUNT) + 1):
        center, radius = _ZERO_PADDING * revolutions * np.array([harmonic, 0.5])
        background = np.median(amplitudes[int(center - radius) : int(center + radius)]) + EPSILON
        scores.append(
            np.interp(center * _REFINEMENTS, bins, amplitudes) / background / harmonic**0.5
        )
    total = np.sum(scores, axis=0)
    if total.max() < _MIN_REFINEMENT_SCORE:
        return fit
    best, fundamental = _REFINEMENTS[total.argmax()], _REFINEMENTS[scores[0].argmax()]
    # A line's frequency is known to about a bin over its amplitude's signal-to-noise ratio.
    is_precise = scores[0].max() > max(
        1 / (revolutions * SYNCHRONY_TOLERANCE), _MIN_FUNDAMENTAL_SNR
    )
    is_locked = bool(is_precise and abs(best / fundamental - 1) < SYNCHRONY_TOLERANCE)
    return replace(fit, ratio=fit.ratio * float(best), is_precise=is_locked)


def _fit_shaft(
    spectra: EnvelopeSpectra, signal: np.ndarray, envelope: np.ndarray, stated_hz: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return per speed ratio the evidence of shaft harmonics, and a penalty for ignoring others.

    Any strong series fits some fault at some speed, so distinct shaft harmonics take precedence.
    """
    harmonics = np.arange(1, SHAFT_HARMONIC_COUNT + 1)[:, None]
    bins = spectra.get_bin_indices(harmonics * _RATIOS)
    lines = signal.take(bins, mode="clip") / harmonics**0.5
    modulation = (envelope[bins[:3]] / harmonics[:3] ** 0.5).sum(0)
    hz, is_mains = harmonics * _RATIOS * stated_hz, np.zeros(lines.shape, bool)
    for mains_hz in MAINS_HZ:
        distances = np.abs(hz - mains_hz * np.maximum(np.rint(hz / mains_hz), 1))
        is_mains |= distances < 3 * stated_hz / spectra.bins_per_order
    # Any tone is near a higher harmonic at some ratio, so one such line is little evidence.
    evidence, certain_evidence = (
        values.sum(0) - 0.75 * values[1:].max(0) + modulation
        for values in (lines, np.where(is_mains, lines / 2, lines))
    )
    ignored = certain_evidence.max() - np.maximum(evidence, MIN_EVIDENCE)
    return evidence, 3 * np.maximum(ignored, 0)


def _fit_slips(
    spectra: EnvelopeSpectra, heights: np.ndarray, order: float, spacing: float, slip_scale: float
) -> np.ndarray:
    """Return per speed ratio the evidence for a fault's lines, in its best band and slip."""
    max_step = _STATED_INDEX + _SLIP_STEPS[-1]
    ratios = np.exp(_LOG_STEP * np.arange(-max_step, max_step + 1))
    harmonics = order * np.arange(1, HARMONIC_COUNT + 1)
    lines, lower, upper = (
        heights.take(spectra.get_bin_indices(np.outer(orders, ratios)), axis=-1, mode="clip")
        for orders in (harmonics, harmonics[:2] - spacing, harmonics[:2] + spacing)
    )
    sidebands = np.minimum(np.minimum(lower, upper), lines[:, :2])
    # A single line is weak evidence, since another machine part may produce it.
    comb = lines.sum(1) - 0.5 * lines.max(1) + sidebands.sum(1)
    # Even harmonics alone are another series, of twice the frequency.
    comb = np.minimum(comb, 4 * lines[:, ::2].sum(1) + 1).max(0)
    penalties = (_LOG_STEP * _SLIP_STEPS / slip_scale) ** 2 / 2
    candidates = np.lib.stride_tricks.sliding_window_view(comb, len(_SLIP_STEPS))
    return np.maximum((candidates - penalties).max(-1), 0)
