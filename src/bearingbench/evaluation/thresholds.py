"""Selecting the logit above which a fault is reported. Callers pass training windows only."""

import numpy as np

from bearingbench.evaluation.scores import compute_any_fault_logit

FALSE_ALARM_RATE = 0.05


def select_threshold(scores: np.ndarray, is_positive: np.ndarray) -> float:
    """The threshold with the highest F1. Without positives, `FALSE_ALARM_RATE` exceeds it."""
    scores = scores.astype(np.float32).astype(np.float64)  # The precision of stored logits.
    if not is_positive.any():
        return float(np.quantile(scores, 1 - FALSE_ALARM_RATE))
    values, ranks = np.unique(scores, return_inverse=True)
    if len(values) == 1:
        return float(values[0])
    # Element i counts the rows above values[i].
    predicted_counts = len(scores) - np.cumsum(np.bincount(ranks))[:-1]
    true_counts = is_positive.sum() - np.cumsum(np.bincount(ranks, is_positive))[:-1]
    index = np.argmax(true_counts / (predicted_counts + is_positive.sum()))
    low, high = values[index : index + 2]
    # The midpoint of the two probabilities: that of the logits would follow a saturated one.
    midpoint = compute_any_fault_logit(np.array([[low, high]]))[0]
    return float(midpoint if low < midpoint < high else (low + high) / 2)
