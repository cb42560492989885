"""AUROC and ROC curves of a run's detectors. Planning imports this module: keep it light."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bearingbench.datasets.table import get_fault_types, get_labels, is_faulty

if TYPE_CHECKING:
    from pandas import DataFrame

ALL_LOCATIONS = "pooled"
ANY_FAULT = "any fault"
TPR_GRID = np.arange(201) / 200

DetectorKey = tuple[tuple[object, ...], str]
"""The values of the score group's columns, and the fault type."""


@dataclass(frozen=True)
class BinaryScores:
    """The scores and labels of one detector: one fault type within one score group."""

    location: str
    row_indices: np.ndarray
    scores: np.ndarray
    is_positive: np.ndarray

    @cached_property
    def concordant_pair_counts(self) -> np.ndarray:
        return count_concordant_pairs(self.scores, self.is_positive)

    @property
    def auroc(self) -> float:
        negative_count = np.count_nonzero(~self.is_positive)
        return float(self.concordant_pair_counts[self.is_positive].mean() / negative_count)

    def compute_roc(self) -> np.ndarray:
        """The lowest false positive rate that reaches each true positive rate in `TPR_GRID`."""
        positives = np.sort(self.scores[self.is_positive])
        negatives = np.sort(self.scores[~self.is_positive])
        true_positive_counts = np.ceil(TPR_GRID * len(positives) - 1e-9).astype(int)
        thresholds = np.append(positives, np.inf)[len(positives) - true_positive_counts]
        return 1 - np.searchsorted(negatives, thresholds) / len(negatives)


def count_concordant_pairs(scores: np.ndarray, is_positive: np.ndarray) -> np.ndarray:
    """Per row, its correctly ordered pairs with rows of the other class. A tie counts 0.5."""
    ranks = np.unique(scores, return_inverse=True)[1]
    positives = np.bincount(ranks, weights=is_positive)
    negatives = np.bincount(ranks) - positives
    negatives_below = np.cumsum(negatives) - negatives / 2
    positives_above = positives.sum() - np.cumsum(positives) + positives / 2
    return np.where(is_positive, negatives_below[ranks], positives_above[ranks])


def iter_detectors(
    logits: DataFrame, score_groups: Sequence[str] = ("location",)
) -> Iterator[tuple[DetectorKey, BinaryScores]]:
    """Per score group, each fault type and then `ANY_FAULT`, if both classes occur."""
    faults, labels = get_fault_types(logits), get_labels(logits)
    fault_logits = logits[faults].to_numpy(np.float64)
    if not np.isfinite(fault_logits).all():
        raise ValueError("logits must be finite")
    columns = {fault: (fault_logits[:, i], labels[:, i]) for i, fault in enumerate(faults)}
    columns[ANY_FAULT] = (compute_any_fault_logit(fault_logits), is_faulty(logits))
    for rows in logits.groupby(list(score_groups)).indices.values():
        group = {column: logits[column].iloc[rows[0]] for column in score_groups}
        location = str(group.get("location", ALL_LOCATIONS))
        for fault, (scores, is_positive) in columns.items():
            if 0 < np.count_nonzero(is_positive[rows]) < len(rows):
                key = (tuple(group.values()), fault)
                yield key, BinaryScores(location, rows, scores[rows], is_positive[rows])


def compute_any_fault_logit(logits: np.ndarray) -> np.ndarray:
    """The logit of the mean probability, which preserves its order without saturating."""
    clipped = logits.clip(-700, 700)
    present, absent = 1 / (1 + np.exp(-clipped)), 1 / (1 + np.exp(clipped))
    return np.log(present.sum(axis=1)) - np.log(absent.sum(axis=1))


def compute_macro_auroc(logits: DataFrame) -> float:
    """The mean over rigs of each one's mean AUROC over locations and fault types."""
    if "rig" in logits:
        rigs = (rows.drop(columns="rig") for _, rows in logits.groupby("rig"))
        return float(np.mean(list(map(compute_macro_auroc, rigs))))
    aurocs = [scores.auroc for (_, fault), scores in iter_detectors(logits) if fault != ANY_FAULT]
    return float(np.mean(aurocs))
