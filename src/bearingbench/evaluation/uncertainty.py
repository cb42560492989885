"""Confidence intervals and paired comparisons, with the bearing as the sampling unit.

A bearing affects the score twice: as test data, and as training data of the other splits.
docs/intervals.md derives the variance, and benchmarks/coverage.py measures its coverage.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bearingbench.evaluation.bearing_statistics import DetectorRuns, average_runs

CONFIDENCE = 0.95
_TAIL_PROBABILITY = (1 - CONFIDENCE) / 2
_EPSILON = 1e-12
# The argument that maximizes `_compute_variance_factor`.
_WORST_SENSITIVITY = (10**0.5 - 1) / 3


@dataclass(frozen=True)
class Estimate:
    """A mean AUROC over detectors and runs, or a difference of two, with its variance terms."""

    value: float
    bearing_residuals: np.ndarray
    """Per bearing, its contribution to the error of `value`."""
    pooled_residuals: np.ndarray
    """Detectors by bearings. Their inner products estimate the covariance of placements."""
    class_weights: np.ndarray
    """Detectors by bearings: the weight of a placement in the within-class covariance term."""
    run_residuals: np.ndarray
    variance_factor: float
    """The variance with retraining, relative to the test-side variance."""
    degrees_of_freedom: int
    sample_size: int
    """The number of bearings tested as positives or as negatives, whichever is lower."""
    singleton_weight: float
    """The sum of squared weights of bearings that are a detector's only positive or negative."""

    @property
    def standard_error(self) -> float:
        residuals, weights = self.pooled_residuals, self.class_weights
        class_variance = max(np.sum((residuals @ residuals.T) * (weights @ weights.T)), 0)
        test_variance = np.sum(self.bearing_residuals**2) + class_variance
        run_variance = np.sum(self.run_residuals**2)
        return float(np.sqrt(self.variance_factor * test_variance + run_variance))


class Comparison(NamedTuple):
    difference: float
    margin: float
    """The half-width of the confidence interval of `difference`."""
    p_value: float


def estimate_score(detectors: Sequence[DetectorRuns]) -> Estimate:
    """The mean over `detectors` of each one's mean AUROC over its runs."""
    means = [average_runs(runs) for runs in detectors]
    aurocs = np.array([mean.auroc for mean in means])
    # Axes: role (positive, negative), detector, bearing.
    weights = np.stack([mean.pair_fractions[:2] for mean in means], axis=1)
    concordant = np.stack([mean.concordant_fractions[:2] for mean in means], axis=1)
    residuals = concordant - weights * aurocs[:, None]
    is_tested = weights > 0
    # The fraction of a placement's variance that remains after subtracting the weighted mean.
    shrinkage = is_tested * (1 - 2 * weights + np.sum(weights**2, axis=2, keepdims=True))
    # A higher logit raises the placement of a positive and lowers that of a negative.
    placements = _divide(residuals[0] - residuals[1], weights.sum(axis=0))
    class_weights = weights * np.sqrt(_divide(weights, 1 - weights).clip(0, 1))
    class_count = np.linalg.matrix_rank(np.concatenate(is_tested))
    return Estimate(
        value=float(aurocs.mean()),
        bearing_residuals=_divide(residuals, np.sqrt(shrinkage.clip(0))).sum(axis=0).mean(axis=0),
        pooled_residuals=_divide(placements, np.sqrt(shrinkage.sum(axis=(0, 2)).clip(0))[:, None]),
        class_weights=(class_weights[0] - class_weights[1]) / len(detectors),
        run_residuals=_compute_run_residuals(detectors, aurocs),
        variance_factor=_compute_variance_factor(_estimate_sensitivity(detectors)),
        degrees_of_freedom=max(int(is_tested.any(axis=(0, 1)).sum() - class_count), 1),
        sample_size=int(is_tested.any(axis=1).sum(axis=1).min()),
        singleton_weight=float(np.sum(np.mean(weights > 1 - _EPSILON, axis=1).sum(axis=0) ** 2)),
    )


def compute_interval(estimate: Estimate) -> tuple[float, float]:
    """Wilson's interval: the variance at a candidate score p is proportional to p (1 - p)."""
    from scipy.special import ndtri, stdtrit  # A slow import that the report does not need.

    value = estimate.value
    margin = stdtrit(estimate.degrees_of_freedom, _TAIL_PROBABILITY) * estimate.standard_error
    # Wilson's z^2 / n. A singleton has no residual, so it gets the maximum variance, p (1 - p).
    dispersion = margin**2 / max(value * (1 - value), _EPSILON)
    dispersion += ndtri(_TAIL_PROBABILITY) ** 2 * estimate.singleton_weight
    center = (value + dispersion / 2) / (1 + dispersion)
    half_width = np.sqrt(dispersion * value * (1 - value) + dispersion**2 / 4) / (1 + dispersion)
    bound = _compute_perfect_score_bound(estimate.sample_size, _TAIL_PROBABILITY)
    low = np.clip(center - half_width, 0, min(value, bound))
    high = np.clip(center + half_width, max(value, 1 - bound), 1)
    return float(low), float(high)


def compare_estimates(first: Estimate, second: Estimate, comparison_count: int = 1) -> Comparison:
    """A paired t test of two scores on identical splits, with Bonferroni's correction."""
    from scipy.special import stdtr, stdtrit

    difference = _subtract_estimates(first, second)
    if difference.singleton_weight:
        return Comparison(difference.value, np.nan, np.nan)
    tail_probability = _TAIL_PROBABILITY / comparison_count
    standard_error = max(difference.standard_error, _EPSILON)
    margin = -stdtrit(difference.degrees_of_freedom, tail_probability) * standard_error
    p_value = stdtr(difference.degrees_of_freedom, -abs(difference.value) / standard_error)
    # The true score of the better model may be as low as the bound of a perfect score.
    lower_score, higher_score = sorted([first.value, second.value])
    bound = _compute_perfect_score_bound(difference.sample_size, tail_probability)
    p_value = max(p_value, max(2 * lower_score - 1, 0) ** difference.sample_size)
    return Comparison(
        difference.value,
        float(max(margin, higher_score - bound)),
        float(min(2 * p_value * comparison_count, 1)),
    )


def _subtract_estimates(first: Estimate, second: Estimate) -> Estimate:
    return replace(
        first,
        value=first.value - second.value,
        bearing_residuals=first.bearing_residuals - second.bearing_residuals,
        pooled_residuals=np.concatenate([first.pooled_residuals, -second.pooled_residuals]),
        class_weights=np.concatenate([first.class_weights, second.class_weights]),
        run_residuals=first.run_residuals - second.run_residuals,
        variance_factor=max(first.variance_factor, second.variance_factor),
        singleton_weight=max(first.singleton_weight, second.singleton_weight),
    )


def _compute_perfect_score_bound(sample_size: int, tail_probability: float) -> float:
    """Clopper and Pearson's limit for no missed bearing, where a missed bearing scores 0.5."""
    return (1 + tail_probability ** (1 / sample_size)) / 2


def _compute_run_residuals(detectors: Sequence[DetectorRuns], aurocs: np.ndarray) -> np.ndarray:
    """Per seed. The sum of squares is the variance of the mean over runs."""
    residuals = dict.fromkeys(sorted({seed for runs in detectors for seed in runs}), 0.0)
    for runs, mean_auroc in zip(detectors, aurocs, strict=True):
        divisor = len(detectors) * np.sqrt(len(runs) * max(len(runs) - 1, 1))
        for seed, statistics in runs.items():
            residuals[seed] += (statistics.auroc - mean_auroc) / divisor
    return np.array(list(residuals.values()))


def _compute_variance_factor(sensitivity: float) -> float:
    """For a linear model. The estimate of `sensitivity` is noisy, so the factor never decreases."""
    sensitivity = min(sensitivity, _WORST_SENSITIVITY)
    return (1 + sensitivity) ** 2 * (1 - sensitivity) + 2 * sensitivity


def _estimate_sensitivity(detectors: Sequence[DetectorRuns]) -> float:
    """The share of a negative bearing's logit variance due to the training set; 1 if unobserved."""
    sensitivities = []
    for runs in detectors:
        # A repeated split has the same training set, so it is counted once.
        by_test_set = {tuple(run.pair_fractions.any(axis=0)): run for run in runs.values()}
        logits = np.array([run.negative_logits for run in by_test_set.values()])
        logits = logits[:, np.isfinite(logits).any(axis=0)]
        repeat_count = np.isfinite(logits).sum() - logits.shape[1]
        if not repeat_count or not (total_variance := np.nanvar(logits, ddof=1)):
            return 1.0
        split_variance = np.nansum((logits - np.nanmean(logits, axis=0)) ** 2) / repeat_count
        # Splits share training bearings, and so reveal only test_count / train_count of the
        # variance that new training bearings would cause.
        test_fraction = np.mean(list(by_test_set))
        sensitivities.append(split_variance / total_variance * (1 / test_fraction - 1))
    return float(np.mean(sensitivities))


def _divide(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """The quotient, or 0 where `denominator` is 0 up to the square root of rounding error."""
    return numerator / np.where(denominator > 1e-7, denominator, np.inf)
