"""The `rig-invariant` representation. No feature depends on the signal's unit, gain or offset."""

from itertools import product

import numpy as np

from bearingbench.bearings.faults import BEARING_FAULTS
from bearingbench.bearings.geometry import Machine
from bearingbench.order_analysis.envelope import (
    CLIPPED,
    PREWHITENING_METHODS,
    WHITENED,
    EnvelopeSpectra,
    compute_band_edges,
    compute_envelope_spectra,
    compute_normalized_spectrum,
    make_batch_slices,
)
from bearingbench.order_analysis.harmonics import HARMONIC_FEATURES, CombSearch, take_by_row

_HARMONIC_PER_FAULT = ("comb", "masked_comb", "third_highest", "min_of_first_two", "order_error")
_HARMONIC_GLOBAL = (
    *("cage.comb", "shaft.comb", "max_peak", "unexplained_peak"),
    *("max_impulsiveness", "mean_impulsiveness"),
)
_HARMONIC_SUBSET = (*map(".".join, product(BEARING_FAULTS, _HARMONIC_PER_FAULT)), *_HARMONIC_GLOBAL)
_EXTENDED_PER_FAULT = (
    *("extended_comb", "uncorrected_comb", "sidebands"),
    *("depth", "power_fraction", "dominance"),
)
BURST_FEATURES = (
    *("slow_power", "slow_background", "cage_power", "cage_background"),
    *("aperiodic_power", "cage_excess"),
)
INVARIANT_FEATURES = (
    *_HARMONIC_SUBSET,
    *map(".".join, product(BEARING_FAULTS, _EXTENDED_PER_FAULT)),
    *BURST_FEATURES,
)
"""Stored models depend on this column order."""

_HARMONIC_COLUMNS = [
    [HARMONIC_FEATURES.index(f"{method}.{name}") for name in _HARMONIC_SUBSET]
    for method in PREWHITENING_METHODS
]
SPECTRUM_HARMONIC_COUNT = 6
_MAX_COMB_HARMONIC_COUNT = 8
_POWER_FLOOR = 1e-10


def compute_invariant_features(windows: np.ndarray, machine: Machine) -> np.ndarray:
    """Return one row of `INVARIANT_FEATURES` per window. Rows are independent of each other."""
    window_count, window_length = windows.shape
    features = np.empty((window_count, len(INVARIANT_FEATURES)), np.float32)
    for batch in make_batch_slices(window_count, window_length):
        spectrum, _ = compute_normalized_spectrum(windows[batch])
        spectra = compute_envelope_spectra(
            spectrum, window_length, machine, SPECTRUM_HARMONIC_COUNT, suppress_edges=True
        )
        search = CombSearch(spectra, machine.orders)
        features[batch] = compute_search_features(search, window_length, machine)
    return features


def compute_search_features(search: CombSearch, window_length: int, machine: Machine) -> np.ndarray:
    """Return `INVARIANT_FEATURES` for each row of the spectra of `search`."""
    bin_counts = np.diff(compute_band_edges(machine)) * window_length / machine.rate
    uncorrected_heights = np.log1p(search.snr)
    columns = [search.compute_features()[:, _HARMONIC_COLUMNS].mean(axis=1)]
    for fault in BEARING_FAULTS:
        columns += _compute_extended_features(search, fault, uncorrected_heights)
    return np.column_stack(columns + _compute_burst_features(search.spectra, bin_counts))


def _compute_extended_features(
    search: CombSearch, fault: str, uncorrected_heights: np.ndarray
) -> list[np.ndarray]:
    """Describe a comb of up to eight harmonics, and the modulation depth at its lines.

    In a window of few revolutions, only high harmonics resolve a fault order from a shaft order.
    """
    spectra, order_axis = search.spectra, search.order_axis
    harmonic_count = int(order_axis[-1] / (1.05 * search.nominal_orders[fault]))
    harmonics = np.arange(1, min(harmonic_count, _MAX_COMB_HARMONIC_COUNT) + 1)
    weights = (harmonics**-0.5 / np.sum(harmonics**-0.5)).astype(np.float32)
    # A line must persist under both prewhitening methods, at the same band and slip.
    corrected, heights = (h.mean(1, keepdims=True) for h in (search.heights, uncorrected_heights))
    comb = search.fit_comb(fault, heights, weights)
    rows, band = np.arange(len(heights)), comb.band_index[:, 0]
    band_heights, power = heights[rows, 0, band], spectra.power[rows, CLIPPED, band] + _POWER_FLOOR

    def take_lines(values: np.ndarray, offset_order: float) -> np.ndarray:
        orders = comb.order * harmonics + offset_order * search.speed_ratio[:, None]
        return take_by_row(values, spectra.get_bin_indices(orders))

    spacing = search.sideband_spacings[fault]
    sidebands = (take_lines(band_heights, -spacing) + take_lines(band_heights, spacing)) / 2
    lines = take_lines(power, 0)
    neighbors = np.maximum(take_lines(power, -1), take_lines(power, 1))
    return [
        search.fit_comb(fault, corrected, weights).height,
        comb.height,
        sidebands @ weights,
        np.log(lines @ weights + 1e-6),
        np.log(lines.sum(1) / power[:, _get_bin_slice(spectra, 1.5, order_axis[-1])].sum(1)),
        np.log(lines[:, :3].sum(1) / neighbors[:, :3].sum(1)),
    ]


def _compute_burst_features(spectra: EnvelopeSpectra, bin_counts: np.ndarray) -> list[np.ndarray]:
    """Measure modulation that is slower than the shaft or aperiodic, as a ball defect produces.

    `bin_counts` is each band's width. The envelope power of noise is inversely proportional to it.
    """
    # The main lobe of the first shaft harmonic extends 2.5 bins below it.
    max_cage_order = min(0.9, 1 - 2.5 / spectra.bins_per_order)
    slow, cage, fast = (
        spectra.power[:, :, :-1, _get_bin_slice(spectra, *orders)] * bin_counts + _POWER_FLOOR
        for orders in ((0, 0.3), (0.3, max_cage_order), (5, 12))
    )
    slow_power, cage_power = np.log(slow.mean(-1)), np.log(cage.mean(-1))
    slow_background, cage_background, aperiodic = (np.log(p).mean(-1) for p in (slow, cage, fast))
    per_band = (slow_power, slow_background, cage_power, cage_background, aperiodic)
    return [
        *(values[:, CLIPPED].mean(-1) for values in per_band),
        (cage_power - aperiodic)[:, WHITENED].max(-1),
    ]


def _get_bin_slice(spectra: EnvelopeSpectra, min_order: float, max_order: float) -> slice:
    """Return at least one bin, and neither of the two that contain the DC term."""
    start, stop = np.ceil(np.array([min_order, max_order]) * spectra.bins_per_order).astype(int)
    return slice(max(start, 2), max(stop, start + 1, 3))
