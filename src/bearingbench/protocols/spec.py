"""A split: an array with the subset of each row of the signal table."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

TRAIN, TEST, UNUSED = "train", "test", "unused"
BOTH = "both"
"""The signal's windows are randomly assigned to the two subsets."""
VALIDATION = "validation"
"""Only in tables that users audit."""

FOLD_COUNT = 3

Split = np.ndarray


def assign_subsets(is_test: ArrayLike) -> Split:
    return np.where(is_test, TEST, TRAIN)


def merge_splits(row_count: int, parts: Sequence[tuple[np.ndarray, list[Split]]]) -> list[Split]:
    """Combine equally long lists of splits of disjoint rows. Other rows are unused."""
    merged = [np.full(row_count, UNUSED, object) for _ in parts[0][1]]
    for rows, splits in parts:
        for target, split in zip(merged, splits, strict=True):
            target[rows] = split
    return merged


def get_subset_masks(split: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The signals with training windows, and those with test windows."""
    return np.isin(split, [TRAIN, BOTH]), np.isin(split, [TEST, BOTH])
