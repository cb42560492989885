"""Harmonic features: how well each fault's harmonic series (comb) fits an envelope spectrum."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from bearingbench.bearings.faults import BALL, BEARING_FAULTS, INNER, OUTER
from bearingbench.bearings.geometry import FaultOrders
from bearingbench.order_analysis.envelope import (
    HARMONIC_COUNT,
    PREWHITENING_METHODS,
    EnvelopeSpectra,
)
from bearingbench.order_analysis.speed import estimate_speed_ratio

FAMILIES = (*BEARING_FAULTS, "cage", "shaft")
COMB_FEATURES = ("comb", "pooled")
MASKED_FEATURES = (
    "masked_comb",
    "first_harmonic",
    "min_of_first_two",
    "third_highest",
    "sidebands",
    "peak_margin",
    "order_error",
)
"""Computed per fault after the lines of a stronger fault are masked."""
GLOBAL_FEATURES = (
    "max_comb",
    "unexplained_peak",
    "max_peak",
    "max_impulsiveness",
    "mean_impulsiveness",
    "low_order_power",
    "mid_order_power",
)
_FEATURES_PER_METHOD = (
    *map(".".join, product(FAMILIES, COMB_FEATURES)),
    *map(".".join, product(BEARING_FAULTS, MASKED_FEATURES)),
    *GLOBAL_FEATURES,
)
HARMONIC_FEATURES = (
    *(f"{method}.{name}" for name in _FEATURES_PER_METHOD for method in PREWHITENING_METHODS),
    "noise",
)
"""Stored models depend on this column order."""

_SLIP_STEP = 0.0008
_MAX_SLIP = 0.028
_MAX_BALL_SLIP = 0.044  # An error in the ball diameter changes BSF by the same percentage.
_MAX_SLIP_PENALTY = 0.35
_HARMONIC_WEIGHTS = np.array([0.35, 0.3, 0.2, 0.15], np.float32)
_NOISE_HEIGHT = 0.8


@dataclass(frozen=True)
class Comb:
    """The best fit of a family's harmonics over all bands and slips, shape [row, method]."""

    height: np.ndarray
    pooled_height: np.ndarray
    """The best height in the sum of all bands."""
    band_index: np.ndarray
    order: np.ndarray
    """The fitted fundamental, in multiples of the stated speed."""
    harmonic_heights: np.ndarray


class CombSearch:
    """Fits a comb per family. `snr` is power over background, and a height is log(1 + snr)."""

    def __init__(
        self, spectra: EnvelopeSpectra, orders: FaultOrders, is_speed_exact: bool = False
    ) -> None:
        self.spectra = spectra
        self.snr = spectra.divide_by_background(spectra.power)
        self.order_axis = np.arange(self.snr.shape[-1]) / spectra.bins_per_order
        self.speed_ratio = (
            np.ones(len(self.snr)) if is_speed_exact else estimate_speed_ratio(spectra, self.snr)
        )
        self.nominal_orders = {
            INNER: orders.bpfi,
            OUTER: orders.bpfo,
            BALL: 2 * orders.bsf,
            "cage": orders.ftf,
            "shaft": 1.0,
        }
        self.sideband_spacings = {INNER: 1.0, OUTER: 1.0, BALL: orders.ftf}
        self.shaft_background = self._compute_shaft_background()
        self.heights = np.log1p(self.snr / self.shaft_background)
        self.combs = {
            family: self.fit_comb(family, self.heights) for family in (*BEARING_FAULTS, "cage")
        }
        self.combs["shaft"] = self.fit_comb("shaft", np.log1p(self.snr))
        self.fault_heights = np.stack([self.combs[fault].height for fault in BEARING_FAULTS])

    def compute_features(self) -> np.ndarray:
        """Return the columns that `HARMONIC_FEATURES` names."""
        columns = []
        for comb in self.combs.values():
            columns += [comb.height, comb.pooled_height]
        strongest_index = self.fault_heights.argmax(0)
        strongest_bins = self._mask_fault_lines(strongest_index)
        for index, fault in enumerate(BEARING_FAULTS):
            is_masked = (strongest_bins & (strongest_index != index)[..., None])[:, :, None]
            max_height = np.where(is_masked, np.float32(_NOISE_HEIGHT), np.float32(np.inf))
            columns += self._compute_masked_features(fault, np.minimum(self.heights, max_height))
        noise = np.full((len(self.snr), 1), self.spectra.averaged_count**-0.5)
        columns += [*self._compute_global_features(), noise]
        return np.concatenate(columns, axis=1, dtype=np.float32)

    def fit_comb(
        self, family: str, heights: np.ndarray, weights: np.ndarray = _HARMONIC_WEIGHTS
    ) -> Comb:
        """Maximize the sum of `heights` at the family's harmonics, with one weight per harmonic."""
        max_slip = _MAX_BALL_SLIP if family == BALL else _MAX_SLIP
        slips = np.linspace(-1, 1, 2 * round(max_slip / _SLIP_STEP) + 1, dtype=np.float32)
        # Center halfway to the estimated speed, so that the search tolerates a wrong estimate.
        center = (1 + self.speed_ratio) / 2
        candidates = self.nominal_orders[family] * np.outer(center, 1 + max_slip * slips)
        harmonics = np.arange(1, len(weights) + 1)
        bins = self.spectra.get_bin_indices(candidates[:, None] * harmonics[:, None])
        lines = take_by_row(heights, bins)
        fits = np.einsum("nvbhs,h->nvbs", lines, weights) - _MAX_SLIP_PENALTY * slips**2
        band, slip = np.unravel_index(fits.reshape(*fits.shape[:2], -1).argmax(-1), fits.shape[2:])
        row, method = np.indices(band.shape)
        return Comb(
            height=fits[row, method, band, slip],
            pooled_height=fits[:, :, -1].max(-1),
            band_index=band,
            order=candidates[row, slip],
            harmonic_heights=lines[row, method, band, :, slip],
        )

    def _compute_shaft_background(self) -> np.ndarray:
        """Raise the background at each shaft harmonic to the lower of the two adjacent harmonics.

        One impact per revolution excites every harmonic, and must not match a nearby fault order.
        """
        bins_per_order = self.spectra.bins_per_order
        harmonics = np.outer(self.speed_ratio, np.arange(int(self.order_axis[-1]) + 3))
        offsets = np.array([-1, 0, 1])[:, None] / bins_per_order
        bins = self.spectra.get_bin_indices(harmonics[:, None] + offsets)
        peaks = take_by_row(self.snr, bins).max(-2)
        excess = np.zeros_like(peaks)
        excess[..., 2:-1] = np.maximum(np.minimum(peaks[..., 1:-2], peaks[..., 3:]) - 2, 0)
        orders = self.order_axis / self.speed_ratio[:, None]
        nearest = np.rint(orders)
        line_width = 1.6 / bins_per_order + 0.003 * nearest
        weights = np.exp(-np.minimum(((orders - nearest) / line_width) ** 2, 30), dtype=np.float32)
        return 1 + weights[:, None, None] * take_by_row(excess, nearest.astype(int))

    def _mask_fault_lines(self, fault_index: np.ndarray) -> np.ndarray:
        """Mark the bins at the harmonics and sidebands of `BEARING_FAULTS[fault_index]`."""
        order = np.choose(fault_index, [self.combs[fault].order for fault in BEARING_FAULTS])
        spacing = np.take(list(self.sideband_spacings.values()), fault_index)
        harmonics = np.multiply.outer(order, np.arange(1, 2 * HARMONIC_COUNT))
        sidebands = np.multiply.outer(spacing * self.speed_ratio[:, None], np.arange(-3, 4))
        centers = self.spectra.get_bin_indices(harmonics[..., None] + sidebands[..., None, :])
        bins = (centers[..., None] + np.arange(-2, 3)).reshape(*order.shape, -1)
        mask = np.zeros((*order.shape, len(self.order_axis)), bool)
        np.put_along_axis(mask, np.clip(bins, 0, len(self.order_axis) - 1), True, axis=-1)
        return mask

    def _compute_masked_features(self, fault: str, heights: np.ndarray) -> list[np.ndarray]:
        comb, speed_ratio = self.fit_comb(fault, heights), self.speed_ratio[:, None]
        row, method = np.indices(comb.band_index.shape)
        band_heights = heights[row, method, comb.band_index]
        sidebands = np.multiply.outer(comb.order, [1, 1, 2, 2, 3, 3])
        sidebands += np.multiply.outer(self.sideband_spacings[fault] * speed_ratio, [-1, 1] * 3)
        bins = np.clip(self.spectra.get_bin_indices(sidebands), 0, len(self.order_axis) - 1)
        max_peak = band_heights[..., self.order_axis > 1.5].max(-1)
        return [
            comb.height,
            comb.harmonic_heights[..., 0],
            comb.harmonic_heights[..., :2].min(-1),
            np.sort(comb.harmonic_heights)[..., -3],
            np.take_along_axis(band_heights, bins, axis=-1).mean(-1),
            np.minimum(comb.harmonic_heights.max(-1) - max_peak, 0),
            100 * np.abs(comb.order / (self.nominal_orders[fault] * speed_ratio) - 1),
        ]

    def _compute_global_features(self) -> list[np.ndarray]:
        """Measure damage of any type, and peaks that no family of this bearing explains."""
        axis, pooled_heights = self.order_axis, self.heights[:, :, -1]
        is_unexplained = np.tile(axis > 1.5, (len(pooled_heights), 1))
        for family in (*BEARING_FAULTS, "shaft"):
            order = self.nominal_orders[family]
            multiple = axis / (order * self.speed_ratio[:, None])
            tolerance = (0.004 if family == "shaft" else 0.012) * axis
            distance = np.abs(multiple - np.rint(multiple)) * order
            is_unexplained &= distance > tolerance + 2 / self.spectra.bins_per_order
        log_power = np.log(self.spectra.power[:, :, -1] + 1e-12)
        noise_floor = log_power[..., axis >= 8].mean(-1)
        return [
            self.fault_heights.max(0),
            (pooled_heights * is_unexplained[:, None]).max(-1),
            pooled_heights[..., axis > 1.5].max(-1),
            np.log(np.maximum(self.spectra.impulsiveness.max(-1), 0) + 0.01),
            np.log(np.maximum(self.spectra.impulsiveness.mean(-1), 0) + 0.01),
            log_power[..., axis < 1.5].mean(-1) - noise_floor,
            log_power[..., axis < 6].mean(-1) - noise_floor,
        ]


def take_by_row(values: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Index the last axis of `values[i]` with `indices[i]`, for every row i."""
    pairs = zip(values, indices, strict=True)
    return np.stack([row.take(row_indices, axis=-1, mode="clip") for row, row_indices in pairs])
