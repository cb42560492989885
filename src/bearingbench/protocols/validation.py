"""Validation folds within each outer split's training bearings, for tuning and thresholds."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import chain, cycle, islice
from typing import TYPE_CHECKING

import numpy as np

from bearingbench.protocols.base import Splitter
from bearingbench.protocols.groups import group_bearings
from bearingbench.protocols.registry import create_splitter
from bearingbench.protocols.spec import FOLD_COUNT, Split

if TYPE_CHECKING:
    from pandas import DataFrame

FOLDS_PER_SPLIT = 2
"""CWRU leaves two training bearings per class, and planning needs a fixed count."""


@dataclass(frozen=True)
class ValidationSplitter(Splitter):
    """Split `FOLDS_PER_SPLIT * i + k` is fold k of the outer protocol's split i."""

    name = "validation"
    is_tuning = True
    per_rig = False

    outer_name: str = ""
    outer_revision: int = 0

    @classmethod
    def from_outer(cls, outer: Splitter) -> ValidationSplitter:
        return cls(outer.ratio, outer.sampling, outer.name, outer.revision)

    def create_splits(self, signals: DataFrame, split_count: int) -> list[Split]:
        outer = create_splitter(self.outer_name, self.ratio, self.sampling)
        return [
            fold
            for split in outer.generate_splits(signals, -(-split_count // FOLDS_PER_SPLIT))
            for fold in islice(
                cycle(outer.generate_validation_splits(signals, split)), FOLDS_PER_SPLIT
            )
        ]

    def find_class_problems(self, signals: DataFrame, split: Split) -> list[str]:
        """`generate_validation_splits` has checked the classes by the outer protocol's rules."""
        return []


def assign_threshold_folds(training_signals: DataFrame, by_rig: bool) -> np.ndarray:
    """The fold that holds out each signal: with its bearing group, or `by_rig` with its rig.

    Unlike a tuning fold, one may lack a class, so that a rig of any size has such folds.
    """
    if by_rig:
        return np.unique(training_signals["rig"], return_inverse=True)[1] % FOLD_COUNT
    groups = group_bearings(training_signals)
    # Consecutive groups have the same faults, so each fold leaves most of a class in training.
    positions = {name: index for index, name in enumerate(chain(*groups.strata.values()))}
    return np.array([positions[name] for name in groups.of_signal]) % FOLD_COUNT
