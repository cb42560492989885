"""Tests of a segment's waveform: whether it is vibration at all, and whether it is impulsive."""

import numpy as np
from scipy import fft

from bearingbench.bearings.geometry import Machine
from bearingbench.diagnosis.analysis import Spectrum

_MAX_EXCERPT_SAMPLES = 2**16
_MIN_LEVEL_COUNT = 8
_MIN_BROADBAND_FRACTION = 1e-4
_FLOOR_BLOCK_BINS = 64
_MAX_TONE_FRACTION = 0.98
_MIN_KURTOSIS = 5.0
_MIN_BLOCK_KURTOSIS = 3.75
_BLOCK_REVOLUTIONS = 8


def find_rejection_reason(samples: np.ndarray, rate: float) -> str | None:
    """Return why `samples` are not the vibration of a running machine, or None if they may be."""
    counts = np.unique_counts(samples).counts
    # A few outliers, such as one knock, add levels.
    level_count = np.searchsorted(np.cumsum(np.sort(counts)[::-1]), 0.999 * len(samples)) + 1
    if level_count < _MIN_LEVEL_COUNT:
        return (
            f"the signal takes fewer than {_MIN_LEVEL_COUNT} values, outliers aside: a standstill, "
            "a disconnected sensor, or a digital signal such as a tachometer."
        )
    values = _standardize(samples)
    squares = np.square(values)
    kurtosis, skewness = np.square(squares).mean(), (squares * values).mean()
    # Pearson's inequality, kurtosis >= 1 + skewness**2, is an equality for two levels.
    # Pulses last several samples, unlike the spikes of interference.
    if 1 + skewness**2 > 0.8 * kurtosis and (values[1:] * values[:-1]).mean() > 0.2:
        return "the signal alternates between two levels, like a tachometer or a saturated input."
    # Noiseless impacts also have a line spectrum, but a sum of tones has a low kurtosis.
    if kurtosis < 3 and (tone_hz := _find_pure_tone(values[:_MAX_EXCERPT_SAMPLES], rate)):
        return (
            f"the signal is pure tones, the strongest at {tone_hz:.4g} Hz, without the broadband "
            "noise of a running bearing: a test signal, or mains hum."
        )
    return None


def find_foreign_tone(spectrum: Spectrum, shaft_hz: float) -> str | None:
    """Return a rejection reason if one tone has nearly all power, and is not an imbalance."""
    power = np.square(spectrum.amplitudes / spectrum.amplitudes.max())
    index = int(power.argmax())
    fraction, tone_hz = (
        power[max(index - 4, 0) : index + 5].sum() / power.sum(),
        index * spectrum.step,
    )
    if fraction < _MAX_TONE_FRACTION or abs(tone_hz - shaft_hz) < 0.11 * shaft_hz + spectrum.step:
        return None
    return (
        f"a tone at {tone_hz:.4g} Hz, which is not the shaft frequency, has {fraction:.1%} of the "
        "power: a test signal, or mains hum at a standstill."
    )


def has_repeated_impacts(samples: np.ndarray, machine: Machine) -> bool:
    """Whether the kurtosis is high, and not from one knock or a change of level."""
    values = _standardize(samples)
    if np.square(np.square(values)).mean() <= _MIN_KURTOSIS:
        return False
    revolutions = len(samples) / machine.rate * machine.rpm / 60
    blocks = np.array_split(values, max(round(revolutions / _BLOCK_REVOLUTIONS), 4))
    count = sum(np.square(np.square(_standardize(b))).mean() > _MIN_BLOCK_KURTOSIS for b in blocks)
    return bool(count > max(2, len(blocks) / 4))


def _find_pure_tone(values: np.ndarray, rate: float) -> float | None:
    length = fft.prev_fast_len(len(values), real=True)
    power = np.abs(fft.rfft(values[:length] * np.blackman(length))) ** 2
    block_bins = min(_FLOOR_BLOCK_BINS, len(power))
    blocks = power[: len(power) // block_bins * block_bins].reshape(-1, block_bins)
    # The lower quartile of exponentially distributed power is 0.29 of its mean.
    broadband_power = np.quantile(blocks, 0.25, axis=1).sum() * block_bins / 0.29
    is_pure = broadband_power < _MIN_BROADBAND_FRACTION * power.sum()
    return float(power.argmax() * rate / length) if is_pure else None


def _standardize(samples: np.ndarray) -> np.ndarray:
    centered = samples - samples.mean(dtype=np.float64)
    return centered / (centered.std() or 1)
