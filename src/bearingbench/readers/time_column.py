"""Validation of a time or index column as it streams, and the sample rate that it implies."""

import numpy as np

from bearingbench.bearings.quantities import RATE_RANGE
from bearingbench.errors import UserError
from bearingbench.readers.channels import has_time_name, measures_time
from bearingbench.readers.contents import BLOCK_LENGTH, Column
from bearingbench.readers.rates import MAX_UNCERTAINTY, TOLERANCE, StatedRate, round_rate

_WINDOW_LENGTH = 128
# Ticks per second of the units that a bare 'time' may have: s, ms, us, ns, minutes and days.
_POSSIBLE_UNITS = (1, 1e3, 1e6, 1e9, 1 / 60, 1 / 86400)
# Where a time of day and hardware counters restart from zero, and the fields of a clock.
_COUNTER_MODULI = [2**16, 86400, 2**32]
_CLOCK_FIELD_MODULI = [60, 1e3, 1e6, 1e9]


class TimeColumnValidator:
    def __init__(self, column: Column, seconds_per_unit: float | None) -> None:
        self._column, self._seconds_per_unit = column, seconds_per_unit
        self._tail = np.empty(0)
        self._count = 0
        self._span = 0.0
        self._jitter = 0.0

    def add_block(self, block: np.ndarray) -> None:
        for start in range(0, len(block), BLOCK_LENGTH):
            self._add_stamps(block[start : start + BLOCK_LENGTH])

    def _add_stamps(self, block: np.ndarray) -> None:
        times = np.concatenate([self._tail, block])
        steps = np.diff(times)
        if steps.size:
            shortest, longest = steps.min(), steps.max()
            if shortest < 0:
                self._unwrap_steps(times, steps)
                shortest, longest = steps.min(), steps.max()
            if not 0 < longest < 1.5 * shortest and (gaps := _find_gaps(steps)).size:
                raise UserError(
                    f"there is a gap after sample {self._count - len(self._tail) + gaps[0] + 1:,}: "
                    f"the column '{self._column.name}' goes from {times[gaps[0]]:.15g} to "
                    f"{times[gaps[0] + 1]:.15g}. Cut the file to evenly spaced samples, or set "
                    "--time-column to another column or to none."
                )
            self._jitter = max(self._jitter, float(longest - shortest))
            self._span += float(steps[max(len(self._tail) - 1, 0) :].sum())
        self._count += len(block)
        self._tail = times[-4 * _WINDOW_LENGTH :].copy()

    def compute_rates(self) -> list[StatedRate]:
        """Return the rate that the column implies, if its unit is known."""
        if self._seconds_per_unit is None or self._span <= 0:
            return []
        uncertainty = self._jitter / self._span
        hertz = (self._count - 1) / self._span / self._seconds_per_unit
        hertz = round_rate(hertz, min(max(uncertainty, 1e-9), MAX_UNCERTAINTY))
        source = f"the time column '{self._column.name}'"
        return [StatedRate(hertz, source, TOLERANCE + uncertainty, uncertainty <= MAX_UNCERTAINTY)]

    def check_unitless_step(self, rate: float) -> None:
        """Reject a rate that a time column without a unit contradicts in every unit."""
        if step := self._get_unitless_step():
            ratios = [step, *(step * rate / ticks for ticks in _POSSIBLE_UNITS)]
            if all(abs(ratio - 1) > TOLERANCE + self._jitter / self._span for ratio in ratios):
                raise UserError(
                    f"the time column '{self._column.name}' steps by {step:.6g}, which contradicts "
                    f"a sample rate of {rate:.7g} Hz. In seconds, that step means {1 / step:.7g} "
                    "Hz. Correct the rate, or set --time-column."
                )

    def format_unit_hint(self) -> str:
        if not (step := self._get_unitless_step()):
            return ""
        name = self._column.name
        example = f" In seconds, it gives {1 / step:.6g} Hz." if step <= 1 / RATE_RANGE[0] else ""
        return f" The time column '{name}' has no unit; --time-column '{name}:s' sets one.{example}"

    def _get_unitless_step(self) -> float | None:
        if self._seconds_per_unit or not measures_time(self._column) or self._span <= 0:
            return None
        return self._span / (self._count - 1)

    def _unwrap_steps(self, times: np.ndarray, steps: np.ndarray) -> None:
        """Add the modulus to each step that wraps around. A wrong modulus leaves a gap."""
        is_field = self._column.index and not has_time_name(self._column.name)
        for modulus in _COUNTER_MODULI + (_CLOCK_FIELD_MODULI if is_field else []):
            steps[(steps < -0.8 * modulus) & (times[:-1] <= modulus) & (times[1:] >= 0)] += modulus


def _find_gaps(steps: np.ndarray) -> np.ndarray:
    """Return the indices of steps that neither jitter nor rounded stamps explain."""
    mean_step = float(np.abs(steps).mean())
    lowest_step = -float(np.nan_to_num(mean_step)) / 2
    is_forward = steps >= lowest_step
    if (backward := np.flatnonzero(~is_forward)).size:
        return backward
    indices = np.flatnonzero(steps > 0)
    if indices.size < 3:
        return indices[:0]
    sizes = np.pad(steps[indices], 1, mode="reflect")
    neighbours = np.maximum(sizes[:-2], sizes[2:])
    excess = sizes[1:-1] / np.maximum(neighbours, mean_step)
    # Stamps coarser than the sample interval repeat. Their steps compare only with each other.
    is_repeat = np.pad(steps == 0, 1, mode="reflect")
    is_coarse = is_repeat[indices] | is_repeat[indices + 2]
    coarse_limit = 2.25 if np.mean(excess > 1.75) > 0.005 else 1.75
    outliers = indices[excess > np.where(is_coarse, coarse_limit, 2.75)]
    # Near the ends, too few stamps remain to distinguish a slightly long step from rounding.
    is_near_end = np.minimum(indices, len(steps) - indices) < 8
    limits = np.where(is_near_end, 1.5, 1.3) * mean_step
    is_long = sizes[1:-1] > limits
    suspects = indices[~is_coarse & is_long]
    if outliers.size or not suspects.size:
        return outliers
    # Without jitter, only rounding can double a step, and only to a power of 10 or 2.
    usual_steps = np.delete(steps, suspects)
    # Separate statements: mypy takes minutes to resolve nested NumPy overloads.
    positive_steps = usual_steps[usual_steps > 0]
    median_step = float(np.median(positive_steps))
    exponents = np.log(median_step) / np.log([10, 2])
    is_rounded = np.abs(exponents - exponents.round()).min() < 0.02
    if np.ptp(usual_steps) < 0.1 * mean_step and 4 * len(suspects) < len(steps) and not is_rounded:
        return suspects
    return _select_persistent(steps, suspects)


def _select_persistent(steps: np.ndarray, suspects: np.ndarray) -> np.ndarray:
    """Select the steps after which all stamps stay late. Jitter delays single stamps only."""
    deviations = steps / steps.mean() - 1
    delays = np.cumulative_sum(deviations, include_initial=True)
    sums = np.cumulative_sum(delays, include_initial=True)
    # Frequent long steps need averaging. For rare ones, a long window would only add drift.
    is_frequent = len(suspects) > 0.005 * len(steps)
    window_length = max(min(_WINDOW_LENGTH, len(steps) // 8), 4) if is_frequent else 4
    middle = suspects + 1
    start, stop = (
        np.maximum(middle - window_length, 0),
        np.minimum(middle + window_length, len(delays)),
    )
    after = (sums[stop] - sums[middle]) / (stop - middle)
    shifts = after - (sums[middle] - sums[start]) / (middle - start)
    # A long jitter step close to a gap is shifted too, so report the largest step first.
    gaps = suspects[shifts > 0.6]
    gap_sizes = steps[gaps].round(12)
    order = np.argsort(-gap_sizes, kind="stable")
    return gaps[order]
