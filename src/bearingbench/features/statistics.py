"""The `statistics` representation: the usual time- and frequency-domain features."""

import numpy as np
from scipy import fft, special

from bearingbench.bearings.geometry import Machine

_BAND_EDGES_HZ = (0, 125, 250, 500, 1000, 2000, 4000, 8000, np.inf)
_EPSILON = 1e-30

STATISTICS = (
    *("log_rms", "log_peak", "log_peak_to_peak", "skewness", "log_kurtosis"),
    *("crest_factor", "shape_factor", "impulse_factor", "clearance_factor"),
    *("centroid_hz", "rms_frequency_hz", "spread_hz", "spectral_skewness", "log_spectral_kurtosis"),
    *("spectral_entropy", "spectral_flatness"),
    *(f"power_fraction.{low_hz}_hz" for low_hz in _BAND_EDGES_HZ[:-1]),
)


def compute_statistics(windows: np.ndarray, machine: Machine) -> np.ndarray:
    """Return one row of `STATISTICS` per window. Of `machine`, only the sample rate is used."""
    rows = []
    for window in windows:
        centered = window - window.mean(dtype=np.float64)
        rms = centered.std() + _EPSILON
        samples = centered / rms
        levels = rms * np.array([1, np.abs(samples).max(), np.ptp(samples)])
        rows.append(
            [
                *np.log(levels + _EPSILON),
                *_compute_waveform_statistics(samples),
                *_compute_spectral_statistics(samples, machine.rate),
            ]
        )
    return np.array(rows, np.float32)


def _compute_waveform_statistics(samples: np.ndarray) -> list[float]:
    """`samples` has zero mean and unit variance."""
    magnitude, squares = np.abs(samples) + _EPSILON, samples**2
    peak, mean_magnitude = magnitude.max(), magnitude.mean()
    return [
        np.mean(squares * samples),
        np.log(np.mean(squares**2) + _EPSILON),
        peak,
        1 / mean_magnitude,
        peak / mean_magnitude,
        peak / np.sqrt(magnitude).mean() ** 2,
    ]


def _compute_spectral_statistics(samples: np.ndarray, sample_rate_hz: float) -> list[float]:
    power = np.abs(fft.rfft(samples)[1:]) ** 2 + _EPSILON
    fractions = power / power.sum()
    bin_hz = fft.rfftfreq(len(samples), 1 / sample_rate_hz)[1:]
    centroid_hz = fractions @ bin_hz
    spread_hz = np.sqrt(fractions @ (bin_hz - centroid_hz) ** 2)
    standardized = (bin_hz - centroid_hz) / spread_hz
    squares = standardized**2
    return [
        centroid_hz,
        np.hypot(centroid_hz, spread_hz),
        spread_hz,
        fractions @ (squares * standardized),
        np.log(fractions @ squares**2),
        special.entr(fractions).sum() / np.log(len(fractions)),
        np.exp(np.log(fractions).mean()) * len(fractions),
        *np.histogram(bin_hz, _BAND_EDGES_HZ, weights=fractions)[0],
    ]
