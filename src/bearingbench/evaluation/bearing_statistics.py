"""A detector's AUROC, decomposed by bearing."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bearingbench.evaluation.scores import BinaryScores, count_concordant_pairs


class BearingStatistics(NamedTuple):
    """One run of one detector. The last axis of each array is the bearing index.

    Fractions are of all (positive window, negative window) pairs. Their three rows count the pairs
    in which the bearing supplies the positive window, the negative window, and both.
    """

    auroc: float
    pair_fractions: np.ndarray
    concordant_fractions: np.ndarray
    negative_logits: np.ndarray
    """The mean logit of the bearing's negative windows; NaN if it has none."""


DetectorRuns = Mapping[int, BearingStatistics]
"""A detector's statistics by seed."""


def compute_bearing_statistics(
    detector: BinaryScores, bearing_indices: np.ndarray, bearing_count: int
) -> BearingStatistics:
    """`bearing_indices` has an element per row of `detector`."""
    bins = bearing_indices + bearing_count * ~detector.is_positive
    (positives, negatives), concordant, logit_sums = (
        np.bincount(bins, weights, 2 * bearing_count).reshape(2, -1)
        for weights in (None, detector.concordant_pair_counts, detector.scores)
    )
    concordant_within = np.zeros(bearing_count)
    for index in np.flatnonzero(positives * negatives):
        rows = bearing_indices == index
        counts = count_concordant_pairs(detector.scores[rows], detector.is_positive[rows])
        concordant_within[index] = counts.sum() / 2
    pairs = [positives * negatives.sum(), negatives * positives.sum(), positives * negatives]
    pair_count = pairs[0].sum()
    return BearingStatistics(
        concordant[0].sum() / pair_count,
        np.array(pairs) / pair_count,
        np.array([*concordant, concordant_within]) / pair_count,
        logit_sums[1] / np.where(negatives, negatives, np.nan),
    )


def average_runs(runs: DetectorRuns) -> BearingStatistics:
    return BearingStatistics._make(
        np.mean(values, axis=0) for values in zip(*runs.values(), strict=True)
    )


def compute_leave_one_out_aurocs(runs: DetectorRuns) -> np.ndarray:
    """The mean AUROC with each bearing removed from all test sets; NaN if no pair remains."""
    mean = average_runs(runs)
    inclusion_exclusion = np.array([1, 1, -1])
    remaining = 1 - inclusion_exclusion @ mean.pair_fractions
    concordant = mean.auroc - inclusion_exclusion @ mean.concordant_fractions
    return concordant / np.where(remaining > 1e-9, remaining, np.nan)
