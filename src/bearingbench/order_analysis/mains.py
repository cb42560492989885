"""Recognizing and suppressing the envelope lines of electrical interference."""

from dataclasses import dataclass, replace

import numpy as np

from bearingbench.bearings.geometry import Machine
from bearingbench.order_analysis.envelope import EnvelopeSpectra

MAINS_HZ = (50, 60)
# Spikes repeat once or twice per mains cycle, or six times from a three-phase rectifier.
_PULSE_RATES_HZ = np.outer([1, 2, 6], MAINS_HZ).ravel()
_DEVIATIONS = np.linspace(0.9985, 1.0015, 13)  # The range in which grids hold their frequency.
_HARMONICS = np.arange(1, 5)
_MIN_SNR = 6.0


@dataclass(frozen=True)
class MainsLines:
    pulse_rate_hz: float
    is_dominant: bool
    """Whether no other line is much higher."""


def find_mains_lines(spectra: EnvelopeSpectra, machine: Machine) -> MainsLines | None:
    """Search the one row of `spectra` for the harmonics of a mains pulse rate."""
    snr = spectra.divide_by_background(spectra.power[0]).mean(0)
    rates_hz = np.outer(_PULSE_RATES_HZ, _DEVIATIONS)
    bins = spectra.get_bin_indices(rates_hz[..., None] * 60 / machine.rpm * _HARMONICS)
    padded = np.pad(snr, ((0, 0), (0, 1)))  # Harmonics beyond the spectrum count as absent.

    def take_lines(offset: int) -> np.ndarray:
        return padded.take(bins + offset, axis=-1, mode="clip")

    def take_peaks(offset_order: float) -> np.ndarray:
        center = round(offset_order * spectra.bins_per_order)
        return np.stack([take_lines(center + offset) for offset in range(-2, 3)]).max(0)

    lines = take_lines(0)
    # The skirt of a nearby fault line is not a peak.
    lines *= lines > np.maximum(take_lines(-2), take_lines(2))
    # Nor is a series of shaft harmonics, which has lines of similar height one order away.
    neighbors = np.maximum(take_peaks(-1), take_peaks(1))
    significance = np.sort(lines / np.maximum(_MIN_SNR, 3 * neighbors))[..., 1].max(0)
    # Nor is a ball fault, which the cage modulates.
    sidebands = np.minimum(take_peaks(-machine.orders.ftf), take_peaks(machine.orders.ftf))
    significance *= sidebands[..., :2].min(-1).max(0) < _MIN_SNR
    # The lowest rate, since its harmonics include the higher ones.
    for index in np.flatnonzero(significance.max(1) > 1):
        best = significance[index].argmax()
        is_dominant = bool(2 * lines[:, index, best].max() > snr.max())
        # Beside a stronger fault, a ball's sidebands may be hidden. Its score requires them anyway.
        ball_hz = 2 * machine.orders.bsf * machine.rpm / 60
        if is_dominant or abs(rates_hz[index, best] / ball_hz - 1) > 0.03:
            return MainsLines(float(rates_hz[index, best]), is_dominant)
    return None


def suppress_lines(spectra: EnvelopeSpectra, order: float) -> EnvelopeSpectra:
    """Lower the harmonics of `order` and their leakage to the background."""
    spacing = order * spectra.bins_per_order
    bins = np.arange(spectra.power.shape[-1])
    centers = np.maximum(np.rint(bins / spacing), 1) * spacing
    snr = spectra.divide_by_background(spectra.power)
    nearest = np.rint(centers).astype(int)
    peaks = np.max([snr.take(nearest + offset, axis=-1, mode="clip") for offset in (-1, 0, 1)], 0)
    # A rectangular window's leakage falls with the square of the distance.
    leakage = 1 / np.maximum(np.abs(bins - centers) - 1, 1) ** 2
    gains = np.maximum(1 / (1 + peaks * leakage), np.minimum(1 / snr, 1))
    return replace(spectra, power=(spectra.power * gains).astype(np.float32))
