"""Tracking a drifting speed without a tachometer, and resampling by shaft angle.

A change of speed translates a spectrum along a logarithmic frequency axis. The tracker finds the
translations that align the spectra of short frames, so it assumes no fault and no absolute speed.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from bearingbench.bearings.geometry import Machine
from bearingbench.order_analysis.envelope import CLIPPED, HARMONIC_COUNT, iter_window_spectra

_FRAME_REVOLUTIONS = (4, 7, 12)
"""One pass each. Short frames follow fast changes, and long ones resolve the remainder."""
_MIN_FRAME_COUNT = 4
_LOG_STEP = 0.002
_MAX_SHIFT_PER_FRAME = 40  # In steps, as are all shifts.
_MAX_SHIFT = 150
_MAX_FRAME_LAG = 10
_BEAM_WIDTH = 24
_CURVATURE_SCALE = 3.0
_MIN_PATH_GAIN = 0.5
_MIN_SPEED_RANGE = 0.01
_OVERSAMPLING = 4


@dataclass(frozen=True)
class TrackedSignal:
    samples: np.ndarray
    """At equal steps of shaft angle, with the original's length and mean speed."""
    speed_range: tuple[float, float]
    """The minimum and maximum speed over the mean speed."""


def track_speed(samples: np.ndarray, machine: Machine) -> TrackedSignal | None:
    """Return None if the speed appears constant. The caller verifies that lines become sharper."""
    times = _estimate_times(samples, machine, _FRAME_REVOLUTIONS[0])
    if np.ptp(np.diff(times)) < _MIN_SPEED_RANGE:
        return None
    # Linear interpolation at the original rate would modulate the high frequencies.
    length = fft.next_fast_len(len(samples), real=True)
    spectrum = fft.rfft((samples - samples.mean()).astype(np.float32), length)
    oversampled = fft.irfft(_OVERSAMPLING * spectrum, _OVERSAMPLING * length)
    for revolutions in _FRAME_REVOLUTIONS[1:]:
        resampled = _interpolate_samples(oversampled, _OVERSAMPLING * times)
        times = _interpolate_samples(times, _estimate_times(resampled, machine, revolutions))
    intervals = np.diff(times)
    speed_range = 1 / float(intervals.max()), 1 / float(intervals.min())
    return TrackedSignal(_interpolate_samples(oversampled, _OVERSAMPLING * times), speed_range)


def _estimate_times(samples: np.ndarray, machine: Machine, frame_revolutions: int) -> np.ndarray:
    """Return the fractional sample index at each of `len(samples)` equal steps of shaft angle."""
    revolutions = len(samples) / machine.rate * machine.rpm / 60
    frame_count = max(round(revolutions / frame_revolutions), _MIN_FRAME_COUNT)
    length = fft.prev_fast_len(len(samples) // frame_count, real=True)
    starts = np.linspace(0, len(samples) - length, frame_count).astype(int)
    shifts = _find_path(_correlate_frames(samples, starts, length, machine))
    # Extrapolate to both ends of the signal.
    shifts = np.pad(shifts, 1, "reflect", reflect_type="odd")
    centers = np.pad(starts + length / 2, 1, "reflect", reflect_type="odd")
    knots = np.linspace(0, len(samples) - 1, 64 * frame_count)
    speeds = np.exp(_LOG_STEP * np.interp(knots, centers, shifts))
    angles = np.cumsum(speeds) - (speeds + speeds[0]) / 2
    return np.interp(np.linspace(0, angles[-1], len(samples)), angles, knots)


def _correlate_frames(
    samples: np.ndarray, starts: np.ndarray, length: int, machine: Machine
) -> np.ndarray:
    """Return z-scores of the match with earlier frames, shape [frame, lag - 1, shift]."""
    batches = []
    for spectra in iter_window_spectra(samples, starts, length, machine, HARMONIC_COUNT):
        envelope_power = spectra.power[:, CLIPPED, -1]
        max_order = envelope_power.shape[-1] / spectra.bins_per_order
        orders = np.exp(np.arange(np.log(0.7), np.log(max_order), _LOG_STEP))
        channels = []
        for power in (envelope_power, spectra.signal_power):
            heights = np.log1p(spectra.divide_by_background(power))
            heights -= heights.mean(-1, keepdims=True)
            positions, bins = orders * spectra.bins_per_order, np.arange(power.shape[-1])
            channels.append([np.interp(positions, bins, row, right=0) for row in heights])
        # The weight gives each original bin the same share of the logarithmic axis.
        weights = np.sqrt(orders * spectra.bins_per_order * _LOG_STEP)
        batches.append((np.stack(channels, 1) * weights).astype(np.float32))
    frames = np.concatenate(batches)
    fft_length = fft.next_fast_len(frames.shape[-1] + _MAX_SHIFT, real=True)
    transforms = fft.rfft(frames, fft_length)
    scores = np.zeros((len(frames), _MAX_FRAME_LAG, 2 * _MAX_SHIFT + 1), np.float32)
    for lag in range(1, min(_MAX_FRAME_LAG + 1, len(frames))):
        correlations = fft.irfft((transforms[lag:] * transforms[:-lag].conj()).sum(1), fft_length)
        scores[lag:, lag - 1] = correlations[:, np.arange(-_MAX_SHIFT, _MAX_SHIFT + 1)]
    return scores / (scores[1:, 0].std() + 1e-12)


def _find_path(scores: np.ndarray) -> np.ndarray:
    """Return the shift of each frame that maximizes the scores, by beam search.

    The shifts are 0 unless they are better than that.
    """
    steps = np.arange(-_MAX_SHIFT_PER_FRAME, _MAX_SHIFT_PER_FRAME + 1)
    paths, totals, constant_total = np.zeros((1, 1), int), np.zeros(1), 0.0
    for frame_scores in scores[1:]:
        previous = paths[:, : -_MAX_FRAME_LAG - 1 : -1]
        lags = np.arange(previous.shape[1])
        shifts = (previous[:, :1] - previous)[..., None] + steps + _MAX_SHIFT
        matches = frame_scores[lags[:, None], np.clip(shifts, 0, 2 * _MAX_SHIFT)]
        slopes = previous[:, :1] - previous[:, 1:2] if len(lags) > 1 else steps * 0.8
        penalties = np.log1p(((steps - slopes) / _CURVATURE_SCALE) ** 2) + abs(steps) / len(steps)
        candidates = totals[:, None] + matches.sum(1) / len(lags) ** 0.5 - penalties
        best = np.argpartition(-candidates, _BEAM_WIDTH, axis=None)[:_BEAM_WIDTH]
        parents, step_indices = np.unravel_index(best, candidates.shape)
        paths = np.column_stack([paths[parents], previous[parents, 0] + steps[step_indices]])
        totals = candidates[parents, step_indices]
        constant_total += frame_scores[lags, _MAX_SHIFT].sum() / len(lags) ** 0.5
    return paths[totals.argmax()] * (totals.max() > constant_total + _MIN_PATH_GAIN)


def _interpolate_samples(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    indices = np.minimum(positions.astype(int), len(values) - 2)
    fractions = (positions - indices).astype(values.dtype)
    return values[indices] + fractions * (values[indices + 1] - values[indices])
