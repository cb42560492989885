"""Individual lines in the spectra of a `CombSearch` with one row and an exact speed."""

from collections.abc import Collection

import numpy as np

from bearingbench.bearings.faults import BALL
from bearingbench.bearings.geometry import Machine
from bearingbench.order_analysis.envelope import (
    CLIPPED,
    EPSILON,
    SHAFT_HARMONIC_COUNT,
    compute_band_edges,
)
from bearingbench.order_analysis.harmonics import CombSearch

_MIN_LINE_Z = 6.0
_MIN_IMPACT_SNR = 30.0
_MIN_DEPTH = 0.05
_MIN_RELATIVE_DEPTH = 0.3
_MIN_UNEXPLAINED_ORDER = 0.5  # Below it, bursts raise the spectrum.
_MAX_UNEXPLAINED_COUNT = 5
_CAGE_HARMONIC_COUNT = 4
_SLIP_RATIOS = np.linspace(0.96, 1.04, 161)


def measure_cage_lines(search: CombSearch) -> float:
    """Return the z-score of the higher of the first two cage harmonics over its flanks.

    Bursts raise the whole spectrum at low orders, so the moving background would overrate them.
    """
    axis, bin_width = search.order_axis, 1 / search.spectra.bins_per_order
    log_power = _get_log_power(search)
    log_ratios = []
    for order in search.nominal_orders["cage"] * np.arange(1, 3):
        distances, tolerance = np.abs(axis - order), 0.015 * order + 0.7 * bin_width
        is_flank = (distances > tolerance + 1.5 * bin_width) & (axis > bin_width)
        is_flank &= distances < max(0.2, tolerance + 5 * bin_width)
        is_flank &= np.abs(axis - 1) > 2 * bin_width
        log_ratios.append(log_power[distances <= tolerance].max() - log_power[is_flank].mean())
    return float(_convert_to_z(np.exp(max(log_ratios)), search))


def measure_ball_humps(search: CombSearch) -> float:
    """Return the z-score of broad maxima at two harmonics of 2 x BSF.

    A ball that skids, or whose defect contacts the races intermittently, produces no sharp line.
    """
    axis, order = search.order_axis, search.nominal_orders[BALL]
    log_power, total = _get_log_power(search), 0.0
    is_usable = np.abs(axis - np.rint(axis)) > 2.5 / search.spectra.bins_per_order
    for harmonic in (1, 2):
        offsets, radius = axis / order - 0.99 * harmonic, 0.045 * harmonic**0.5
        center, lower, upper = (
            log_power[is_usable & (low < offsets) & (offsets < high)]
            for low, high in ((-radius, radius), (-0.35, -2 * radius), (2 * radius, 0.35))
        )
        if center.size and lower.size and upper.size:
            # The standard deviation of log power, with two correlated values per FFT bin.
            variance = 2 / center.size + 2 / (lower.size + upper.size)
            deviation = 1.28 * (variance / search.spectra.averaged_count) ** 0.5
            total += (center.mean() - (lower.mean() + upper.mean()) / 2) / deviation
    return float(total / 2**0.5)


def measure_shaft_harmonics(search: CombSearch, window_length: int) -> np.ndarray:
    """Return the fraction of the signal's power in each shaft harmonic that is a distinct line."""
    spectra, harmonics = search.spectra, np.arange(1, SHAFT_HARMONIC_COUNT + 1)
    bins = spectra.get_bin_indices(harmonics)[:, None] + np.arange(-1, 2)
    power, snr = (
        values[0].take(bins, mode="clip").max(1)
        for values in (spectra.signal_power, spectra.divide_by_background(spectra.signal_power))
    )
    return np.minimum(2 * power / window_length, 1) * (_convert_to_z(snr, search) > _MIN_LINE_Z)


def compute_modulation_spectrum(search: CombSearch, machine: Machine) -> tuple[np.ndarray, float]:
    """Return the amplitudes of the envelope over its mean, and that mean in the samples' unit."""
    weights = np.sqrt(np.diff(compute_band_edges(machine)) / machine.rate)
    depths = 2 * np.sqrt(search.spectra.power[0, CLIPPED, -1]) / weights.sum()
    # Each frequency is in two bands.
    return depths, float(np.linalg.norm(search.spectra.levels) / 2**0.5)


def measure_fault_lines(
    search: CombSearch, depths: np.ndarray, fault: str, is_named: bool
) -> tuple[float, float]:
    """Return the amplitude of three harmonics of `fault`, and its ratio to the background.

    Unless the fault is named, a line in a series of shaft harmonics is the shaft's.
    """
    power = np.square(depths)
    background = power / (search.snr[0, CLIPPED, -1] + EPSILON)
    if not is_named:
        power = power / search.shaft_background[0, CLIPPED, -1]
    orders = search.nominal_orders[fault] * np.outer(_SLIP_RATIOS, np.arange(1, 4))
    bins = search.spectra.get_bin_indices(orders)
    best = bins[power[bins].sum(1).argmax()]
    line_power = float(power[best].sum())
    return line_power**0.5, (line_power / float(background[best].sum() + EPSILON)) ** 0.5


def measure_fault_order(search: CombSearch, fault: str) -> float:
    """Return the order at which the harmonics of `fault` are highest, with no penalty for slip."""
    orders = search.nominal_orders[fault] * _SLIP_RATIOS
    harmonics, log_power = np.outer(orders, np.arange(1, 6)), _get_log_power(search)
    return float(orders[np.interp(harmonics, search.order_axis, log_power).sum(1).argmax()])


def has_shaft_impacts(search: CombSearch) -> bool:
    """Whether the envelope's highest line is a shaft harmonic, and far above the background."""
    snr = search.snr[0, CLIPPED, -1] * (search.order_axis > _MIN_UNEXPLAINED_ORDER)
    order = search.order_axis[snr.argmax()]
    is_harmonic = abs(order - round(order)) < 0.004 * order + 1.5 * search.order_axis[1]
    return bool(is_harmonic and snr.max() > _MIN_IMPACT_SNR)


def find_unexplained_orders(
    search: CombSearch, depths: np.ndarray, faults: Collection[str]
) -> list[float]:
    """Return strong peaks that are neither harmonics nor sidebands of `faults`, highest first."""
    axis = search.order_axis
    is_line = _convert_to_z(search.snr[0, CLIPPED, -1], search) > _MIN_LINE_Z
    is_line &= axis > _MIN_UNEXPLAINED_ORDER
    is_line &= depths > max(_MIN_DEPTH, _MIN_RELATIVE_DEPTH * depths[is_line].max(initial=0))
    is_line &= depths >= np.max([np.roll(depths, shift) for shift in range(-4, 5)], axis=0)
    harmonics = np.arange(1, axis[-1] + 1)
    families = [(harmonics, 0.004)]
    families.append((search.nominal_orders["cage"] * harmonics[:_CAGE_HARMONIC_COUNT], 0.02))
    for fault, spacing in search.sideband_spacings.items():
        if fault in faults:
            # A ball's two impacts per spin differ, which adds the odd multiples of BSF.
            order = measure_fault_order(search, fault) / (2 if fault == BALL else 1)
            families.append((np.add.outer(order * harmonics, spacing * np.arange(-4, 5)), 0.004))
        families.append((search.nominal_orders[fault] * harmonics, 0.012))
    bins = np.flatnonzero(is_line)
    for orders, tolerance in families:
        distances = np.abs(axis[bins, None] - np.abs(orders.ravel())).min(1)
        bins = bins[distances > tolerance * axis[bins] + 2 * axis[1]]
    return axis[bins[np.argsort(-depths[bins])][:_MAX_UNEXPLAINED_COUNT]].tolist()


def _get_log_power(search: CombSearch) -> np.ndarray:
    return np.log(search.spectra.power[0, :, -1].mean(0) + EPSILON)


def _convert_to_z(snr: np.ndarray, search: CombSearch) -> np.ndarray:
    """Wilson and Hilferty's cube root makes a mean of power spectra approximately normal."""
    return 3 * search.spectra.averaged_count**0.5 * (np.cbrt(snr) - 1)
