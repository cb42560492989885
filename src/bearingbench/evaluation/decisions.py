"""Scores of yes-or-no decisions: a fault is reported where its logit exceeds the threshold."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bearingbench.datasets.table import get_fault_types, get_labels

Row = dict[str, Any]
DECISION_SCORES = ("f1", "precision", "recall")
HEALTHY = "healthy"


def get_thresholds(logits: pd.DataFrame, values: Mapping[str, Mapping[str, float]]) -> pd.DataFrame:
    """The threshold of each logit. `values` is a run's thresholds by location and fault type."""
    table = pd.DataFrame.from_dict(dict(values), orient="index")
    return table.loc[logits["location"], get_fault_types(logits)].set_axis(logits.index)


def score_decisions(is_predicted: np.ndarray, is_positive: np.ndarray) -> Row:
    """The precision of a detector that reports nothing is 0."""
    true_count = np.count_nonzero(is_predicted & is_positive)
    predicted_count, positive_count = is_predicted.sum(), is_positive.sum()
    return {
        "f1": 2 * true_count / (predicted_count + positive_count),
        "precision": true_count / max(predicted_count, 1),
        "recall": true_count / positive_count,
    }


def iter_confusion_rows(logits: pd.DataFrame, is_predicted: np.ndarray) -> Iterator[Row]:
    """The window count per rig, actual class and predicted class. A class is a set of faults."""
    faults = np.array(get_fault_types(logits))
    table = pd.DataFrame(np.column_stack([logits["rig"], get_labels(logits), is_predicted]))
    for (rig, *flags), count in table.groupby(list(table)).size().items():
        actual, predicted = (
            "+".join(faults[mask]) or HEALTHY for mask in np.array(flags, bool).reshape(2, -1)
        )
        yield {"rig": rig, "actual": actual, "predicted": predicted, "window_count": count}


def average_decisions(decisions: pd.DataFrame, confusion: pd.DataFrame) -> Row:
    """Means over runs, then detectors, then rigs, as for the macro AUROC."""
    by_detector = decisions.groupby(["rig", "location", "fault"])[list(DECISION_SCORES)].mean()
    correct = confusion["window_count"] * (confusion["actual"] == confusion["predicted"])
    counts = confusion.assign(correct=correct).groupby(["rig", "seed"]).sum(numeric_only=True)
    exact_match = (counts["correct"] / counts["window_count"]).groupby("rig").mean().mean()
    macro = by_detector.groupby("rig").mean().mean().add_prefix("macro_")
    return macro.to_dict() | {"exact_match": exact_match}


def sum_confusion(confusion: pd.DataFrame) -> list[Row]:
    """Over runs and rigs. The fractions of one actual class sum to 1."""
    total = confusion.groupby(["actual", "predicted"])["window_count"].sum().reset_index()
    class_counts = total.groupby("actual")["window_count"].transform("sum")
    return total.assign(fraction=total["window_count"] / class_counts).to_dict("records")
