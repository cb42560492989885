"""Bringing a signal to a dataset's common rate."""

from fractions import Fraction

import numpy as np

_MAX_DENOMINATOR = 10_000


def center_and_resample(samples: np.ndarray, rate: float, target_rate: float) -> np.ndarray:
    """The samples without their mean, at `target_rate` through an anti-aliasing filter."""
    return _resample(samples - samples.mean(dtype=np.float64), compute_ratio(rate, target_rate))


def compute_ratio(rate: float, target_rate: float) -> Fraction:
    return Fraction(target_rate / rate).limit_denominator(_MAX_DENOMINATOR)


def resample_range(
    samples: np.ndarray, mean: np.floating, ratio: Fraction, span: range
) -> np.ndarray:
    """Return the indices `span` of `center_and_resample`'s result, in memory proportional to it."""
    # The filter reaches 10 samples of the lower rate, which is at most 10 periods of the ratio.
    first_period = max(span.start // ratio.numerator - 10, 0)
    stop = (span.stop // ratio.numerator + 11) * ratio.denominator
    block = _resample(samples[first_period * ratio.denominator : stop] - mean, ratio)
    return block[span.start - first_period * ratio.numerator :][: len(span)]


def _resample(centered: np.ndarray, ratio: Fraction) -> np.ndarray:
    if ratio != 1:
        from scipy.signal import resample_poly  # A slow import that most signals do not need.

        centered = resample_poly(centered, ratio.numerator, ratio.denominator)
    return centered.astype(np.float32)
