"""Order analysis of a recording of any length, one segment at a time."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

from bearingbench.bearings.geometry import Machine
from bearingbench.order_analysis.drift import track_speed
from bearingbench.order_analysis.envelope import (
    EnvelopeSpectra,
    average_spectra,
    iter_window_spectra,
)
from bearingbench.order_analysis.harmonics import CombSearch
from bearingbench.order_analysis.invariant_features import (
    INVARIANT_FEATURES,
    SPECTRUM_HARMONIC_COUNT,
    compute_search_features,
)
from bearingbench.order_analysis.lines import (
    measure_ball_humps,
    measure_cage_lines,
    measure_fault_order,
)
from bearingbench.order_analysis.mains import MainsLines, find_mains_lines, suppress_lines
from bearingbench.order_analysis.speed_search import (
    SYNCHRONY_TOLERANCE,
    SpeedFit,
    refine_speed,
    search_speed,
)

SEGMENT_FEATURES = (*INVARIANT_FEATURES, "ball_humps", "cage_lines")
_REVOLUTIONS_PER_WINDOW = 32
_REVOLUTIONS_PER_SEGMENT = 320
_MAX_SEGMENT_SAMPLES = 2**21  # Bounds the memory at low speeds.
_MIN_REVOLUTIONS = 8
# Below this, no band under the Nyquist frequency contains three harmonics of the fault.
_MIN_SAMPLES_PER_IMPACT = 8
_MAX_SPEED_RATIO = 1.15
_MAX_HUMP_Z = 10.0


@dataclass(frozen=True)
class Segment:
    search: CombSearch
    """The mean spectra of the windows, over orders of the estimated speed."""
    window_length: int
    features: np.ndarray
    """The values of `SEGMENT_FEATURES`."""
    speed: SpeedFit
    speed_range: tuple[float, float]
    """The minimum and maximum over the mean speed. Both are 1 unless drift was tracked."""
    mains: MainsLines | None

    @property
    def has_dominant_mains(self) -> bool:
        return bool(self.mains and self.mains.is_dominant)

    def is_synchronous(self, fault: str) -> bool:
        """Whether the lines near the fault's order are exact shaft harmonics, as of a coupling."""
        nominal, order = self.search.nominal_orders[fault], measure_fault_order(self.search, fault)
        nominal_error, error = np.abs(np.array([nominal, order]) / max(round(order), 1) - 1)
        return bool(self.speed.is_precise and error < SYNCHRONY_TOLERANCE < nominal_error / 2)

    def get_feature(self, name: str) -> float:
        return float(self.features[SEGMENT_FEATURES.index(name)])


def split_segments(samples: np.ndarray, machine: Machine) -> list[np.ndarray]:
    """Return views of equal length that cover `samples`."""
    revolution = machine.rate * 60 / machine.rpm
    max_length = min(_REVOLUTIONS_PER_SEGMENT * revolution, _MAX_SEGMENT_SAMPLES)
    max_length = max(max_length, 2 * _MIN_REVOLUTIONS * revolution)
    return np.array_split(samples, int(np.ceil(len(samples) / max_length)))


def analyze_segment(samples: np.ndarray, machine: Machine) -> Segment:
    """`machine` has the stated speed."""
    max_length = int(_REVOLUTIONS_PER_WINDOW * 60 / machine.rpm * machine.rate)
    length = fft.prev_fast_len(min(max_length, len(samples)), real=True)
    spectra = compute_mean_spectra(samples, length, machine)
    if mains := find_mains_lines(spectra, machine):
        spectra = suppress_lines(spectra, mains.pulse_rate_hz * 60 / machine.rpm)
    speed, speed_range = search_speed(spectra, machine), (1.0, 1.0)
    if tracked := track_speed(samples, machine):
        tracked_spectra = compute_mean_spectra(tracked.samples, length, machine)
        tracked_speed = search_speed(tracked_spectra, machine)
        # The tracker also aligns noise, so the lines must gain clearly.
        if tracked_speed.evidence > 1.1 * speed.evidence + 2:
            samples, spectra = tracked.samples, tracked_spectra
            speed, speed_range = tracked_speed, tracked.speed_range
    speed = refine_speed(samples, machine, speed)
    # The same range of orders at every ratio, so that features do not depend on the stated speed.
    bin_count = int(spectra.power.shape[-1] * speed.ratio / _MAX_SPEED_RATIO)
    bins_per_order = spectra.bins_per_order * speed.ratio
    spectra = replace(spectra, power=spectra.power[..., :bin_count], bins_per_order=bins_per_order)
    search = CombSearch(spectra, machine.orders, is_speed_exact=True)
    features = np.append(
        compute_search_features(search, length, machine),
        [np.clip(measure_ball_humps(search), 0, _MAX_HUMP_Z), measure_cage_lines(search)],
    )
    return Segment(search, length, features, speed, speed_range, mains)


def compute_mean_spectra(samples: np.ndarray, length: int, machine: Machine) -> EnvelopeSpectra:
    """Average the spectra of windows of `length` samples that cover `samples`."""
    window_count = int(np.ceil(len(samples) / length - 0.25))
    starts = np.linspace(0, len(samples) - length, window_count).astype(int)
    harmonic_count = SPECTRUM_HARMONIC_COUNT * _MAX_SPEED_RATIO
    return average_spectra([*iter_window_spectra(samples, starts, length, machine, harmonic_count)])


def find_resolution_error(sample_count: int, machine: Machine) -> str | None:
    """Return a message if the sample rate or the duration cannot resolve the fault orders."""
    shaft_hz = machine.rpm / 60
    max_fault_hz = shaft_hz * max(machine.orders.bpfi, 2 * machine.orders.bsf)
    min_rate_hz = _MIN_SAMPLES_PER_IMPACT * max_fault_hz
    if machine.rate < min_rate_hz:
        return (
            f"rate={machine.rate:g} Hz is too low for fault frequencies of up to "
            f"{max_fault_hz:.4g} Hz at rpm={machine.rpm:g}. "
            f"Order analysis requires at least {np.ceil(min_rate_hz):.0f} Hz."
        )
    min_seconds = _MIN_REVOLUTIONS / shaft_hz
    if sample_count < min_seconds * machine.rate:
        return (
            f"The signal is too short ({sample_count / machine.rate:.3g} s). At "
            f"rpm={machine.rpm:g}, order analysis requires at least {min_seconds:.3g} s "
            f"({np.ceil(min_seconds * machine.rate):.0f} samples, {_MIN_REVOLUTIONS} revolutions)."
            + (" If that speed is in Hz, multiply it by 60." if machine.rpm < 200 else "")
        )
    return None
