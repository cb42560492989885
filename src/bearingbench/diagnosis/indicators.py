"""The usual indicators and the amplitude spectrum, computed in blocks."""

import numpy as np
from scipy import fft

from bearingbench.diagnosis.analysis import Recording, Spectrum
from bearingbench.diagnosis.units import MM_PER_S, MM_PER_S2, parse_unit

VELOCITY_BAND_HZ = (10.0, 1000.0)
_BLOCK_SAMPLES = 2**18
_WINDOW_SECONDS = 2.0
_MAX_SPECTRUM_BINS = 4096


def compute_indicators(recording: Recording, spectrum: Spectrum) -> dict[str, float]:
    """`spectrum` is the result of `compute_amplitude_spectrum`. The mean is removed first."""
    samples = recording.samples
    mean = samples.mean(dtype=np.float64)
    peak = max(float(samples.max()) - mean, mean - float(samples.min()))
    moments = np.zeros(2)
    for start in range(0, len(samples), _BLOCK_SAMPLES):
        squares = np.square((samples[start : start + _BLOCK_SAMPLES] - mean) / (peak or 1))
        moments += [squares.sum(), np.einsum("i,i", squares, squares)]
    second, fourth = moments / len(samples)
    indicators: dict[str, float] = {
        "rms": peak * second**0.5,
        "peak": peak,
        "crest_factor": second**-0.5 if peak else 0,
        "kurtosis": fourth / second**2 if peak else 0,
    }
    if recording.unit is not None:
        indicators["velocity_rms"] = _compute_velocity_rms(spectrum, parse_unit(recording.unit))
    return {name: float(value) for name, value in indicators.items()}


def compute_amplitude_spectrum(samples: np.ndarray, rate: float) -> Spectrum:
    """Welch's method, with Hann windows that overlap by at least half and cover all samples."""
    length = fft.prev_fast_len(min(len(samples), round(_WINDOW_SECONDS * rate)), real=True)
    window_count = int(np.ceil(2 * len(samples) / length - 1.1))
    window, power = np.hanning(length), np.zeros(length // 2 + 1)
    for start in np.linspace(0, len(samples) - length, window_count).astype(int):
        block = samples[start : start + length].astype(np.float64)
        power += np.abs(fft.rfft((block - block.mean()) * window)) ** 2
    return Spectrum(rate / length, np.sqrt(power / window_count) * 2 / window.sum())


def decimate_spectrum(spectrum: Spectrum) -> Spectrum:
    """Keep the highest amplitude of adjacent bins, which preserves the heights of lines."""
    factor = -(-len(spectrum.amplitudes) // _MAX_SPECTRUM_BINS)
    starts = np.maximum(np.arange(0, len(spectrum.amplitudes), factor) - factor // 2, 0)
    amplitudes = np.maximum.reduceat(spectrum.amplitudes, starts)
    return Spectrum(spectrum.step * factor, amplitudes.astype(np.float32))


def _compute_velocity_rms(spectrum: Spectrum, unit: str) -> float:
    hz = spectrum.axis
    # The margin includes the whole main lobe of a line at a band edge, such as 600 rpm.
    margin_hz = min(2 * spectrum.step, 0.2 * VELOCITY_BAND_HZ[0])
    in_band = (hz > VELOCITY_BAND_HZ[0] - margin_hz) & (hz < VELOCITY_BAND_HZ[1] + margin_hz)
    gain = MM_PER_S[unit] if unit in MM_PER_S else MM_PER_S2[unit] / (2 * np.pi * hz[in_band])
    # A Hann window's noise bandwidth is 1.5 bins.
    return np.sqrt(np.sum((gain * spectrum.amplitudes[in_band]) ** 2) / (2 * 1.5))
