"""The `envelope` baseline: textbook envelope analysis, with no training."""

from typing import Self

import numpy as np
from scipy import fft

from bearingbench.bearings.faults import BEARING_FAULTS
from bearingbench.bearings.geometry import Machine
from bearingbench.order_analysis.envelope import (
    EPSILON,
    compute_band_edges,
    compute_normalized_spectrum,
    make_batch_slices,
)
from bearingbench.order_analysis.scorers import ArrayEstimator, check_representation

_HARMONICS = (1, 2, 3)
_FREQUENCY_TOLERANCE = 0.02
_MIN_PEAK_RATIO = 4.0


def compute_envelope_peaks(windows: np.ndarray, machine: Machine) -> np.ndarray:
    """Return per window and bearing fault the mean of its harmonics' peaks over the median.

    The peaks are amplitudes in the squared envelope spectrum of the band of highest kurtosis.
    """
    window_count, window_length = windows.shape
    seconds, orders = window_length / machine.rate, machine.orders
    fault_orders = np.outer([orders.bpfi, orders.bpfo, 2 * orders.bsf], _HARMONICS)
    centers = fault_orders.ravel() * machine.rpm / 60 * seconds
    starts = np.rint(centers * (1 - _FREQUENCY_TOLERANCE)).astype(int)
    stops = np.rint(centers * (1 + _FREQUENCY_TOLERANCE)).astype(int) + 1
    bin_count = stops.max() + 1
    ratios = np.empty((window_count, len(centers)), np.float32)
    for batch in make_batch_slices(window_count, window_length):
        spectrum, _ = compute_normalized_spectrum(windows[batch])
        kurtoses, amplitudes = [], []
        for low_hz, high_hz in compute_band_edges(machine):
            band = spectrum[:, int(low_hz * seconds) : int(high_hz * seconds) + 1]
            fft_length = fft.next_fast_len(2 * max(band.shape[1], bin_count), real=True)
            envelope = np.abs(fft.ifft(band, fft_length, norm="ortho")) ** 2
            envelope /= envelope.mean(axis=1, keepdims=True) + EPSILON
            kurtoses.append(np.mean(envelope**2, axis=1))
            amplitudes.append(np.abs(fft.rfft(envelope)[:, :bin_count]))
        selected = np.array(amplitudes)[np.argmax(kurtoses, axis=0), np.arange(len(spectrum))]
        peaks = [selected[:, start:stop].max(1) for start, stop in zip(starts, stops, strict=True)]
        ratios[batch] = np.transpose(peaks / (np.median(selected, axis=1) + EPSILON))
    return ratios.reshape(window_count, *fault_orders.shape).mean(axis=2)


class EnvelopeRule(ArrayEstimator):
    """Scores `compute_envelope_peaks`. A fault type without a fault frequency gets a constant."""

    def fit(self, features: np.ndarray, labels: np.ndarray) -> Self:
        check_representation(features, "envelope", len(BEARING_FAULTS))
        return self

    def decision_function(self, features: np.ndarray) -> np.ndarray:
        ratios = dict(zip(BEARING_FAULTS, features.T, strict=True))
        columns = [ratios.get(fault, np.ones(len(features))) for fault in self.faults]
        return np.log(np.column_stack(columns) / _MIN_PEAK_RATIO + EPSILON)
