"""Shaft speed estimation from the shaft harmonics."""

import numpy as np

from bearingbench.order_analysis.envelope import SHAFT_HARMONIC_COUNT, EnvelopeSpectra

_CANDIDATE_RATIOS = np.linspace(0.965, 1.035, 71)
_PENALTIES = ((_CANDIDATE_RATIOS - 1) / 0.02) ** 2


def estimate_speed_ratio(spectra: EnvelopeSpectra, envelope_snr: np.ndarray) -> np.ndarray:
    """Return each row's actual speed over the stated speed; near 1 without shaft harmonics.

    `envelope_snr` is `spectra.power` divided by its background.
    """
    orders = np.outer(np.arange(1, SHAFT_HARMONIC_COUNT + 1), _CANDIDATE_RATIOS)
    bins = spectra.get_bin_indices(orders)
    signal_heights = np.log1p(spectra.divide_by_background(spectra.signal_power))
    signal_scores = signal_heights.take(bins, axis=-1, mode="clip").sum(-2)
    envelope_scores = np.log1p(envelope_snr[:, :, -1].take(bins[:3], axis=-1, mode="clip")).sum(-2)
    return _CANDIDATE_RATIOS[(signal_scores + envelope_scores.max(1) - _PENALTIES).argmax(-1)]
