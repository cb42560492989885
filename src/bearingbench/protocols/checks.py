"""Whether a split can train and score every detector."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from bearingbench.datasets.table import get_fault_types, get_labels

if TYPE_CHECKING:
    from pandas import DataFrame


class ClassChecker:
    """Pooled detectors span all locations."""

    def __init__(self, signals: DataFrame, pooled: bool = False) -> None:
        self._labels = dict(zip(get_fault_types(signals), get_labels(signals).T, strict=True))
        locations = signals["location"].to_numpy(object)
        self._location_masks = {f" at {name}": locations == name for name in sorted(set(locations))}
        if pooled:
            self._location_masks = {"": np.ones(len(signals), bool)}

    def find_missing_classes(self, train: np.ndarray, test: np.ndarray) -> list[str]:
        """A message per class that a subset lacks."""
        problems = []
        for fault, is_positive in self._labels.items():
            if is_positive[train].all():
                problems.append(f"training has no healthy or other bearing without '{fault}'")
            for suffix, mask in self._location_masks.items():
                if not is_positive[mask].any():
                    continue  # The fault has no detector at this location.
                for subset, rows in (("training", train), ("the test set", test)):
                    if not is_positive[mask & rows].any():
                        problems.append(f"{subset} has no bearing with the fault '{fault}'{suffix}")
                if is_positive[mask & test].all():
                    problems.append(
                        f"the test set has no healthy or other bearing without '{fault}'{suffix}"
                    )
        return problems
