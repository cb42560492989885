"""The `orders` representation: harmonic features, then the signal's level and spectral shape."""

import numpy as np

from bearingbench.bearings.geometry import Machine
from bearingbench.order_analysis.envelope import (
    EPSILON,
    compute_envelope_spectra,
    compute_normalized_spectrum,
    make_batch_slices,
)
from bearingbench.order_analysis.harmonics import HARMONIC_FEATURES, CombSearch

SHAPE_FEATURES = tuple(f"shape.{band}" for band in range(32))
SHAFT_FEATURES = tuple(f"shaft_power.{harmonic}" for harmonic in (1, 2, 3))
FEATURES = (*HARMONIC_FEATURES, "level", *SHAPE_FEATURES, *SHAFT_FEATURES)
"""Stored models depend on this column order. Only "level" depends on the unit or gain."""


def compute_order_features(windows: np.ndarray, machine: Machine) -> np.ndarray:
    """Return one row of `FEATURES` per window. Rows are independent of each other."""
    window_count, window_length = windows.shape
    revolutions = window_length / machine.rate * machine.rpm / 60
    features = np.empty((window_count, len(FEATURES)), np.float32)
    for batch in make_batch_slices(window_count, window_length):
        spectrum, deviation = compute_normalized_spectrum(windows[batch])
        spectra = compute_envelope_spectra(spectrum, window_length, machine)
        power = np.abs(spectrum) ** 2
        bands = np.array_split(power, len(SHAPE_FEATURES), axis=1) + [
            power[:, int(0.96 * center_bin) : int(1.04 * center_bin) + 2]
            for center_bin in revolutions * np.arange(1, len(SHAFT_FEATURES) + 1)
        ]
        levels = np.stack([deviation, *(band.sum(axis=1) / window_length for band in bands)], 1)
        harmonic_features = CombSearch(spectra, machine.orders).compute_features()
        features[batch] = np.hstack([harmonic_features, np.log(levels + EPSILON)])
    return features
