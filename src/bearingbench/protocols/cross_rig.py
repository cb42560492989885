"""The protocols that test on rigs that were not trained on."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from bearingbench.datasets.table import get_fault_types, get_labels
from bearingbench.protocols.base import Splitter
from bearingbench.protocols.spec import FOLD_COUNT, TEST, TRAIN, UNUSED, Split

if TYPE_CHECKING:
    from pandas import DataFrame


class TransferSplitter(Splitter):
    """Trains on all training rigs, and tests on the test datasets."""

    name = "transfer"
    allowed_overlap = frozenset()
    selectable = per_rig = False
    holds_out_rigs = True

    def create_splits(self, signals: DataFrame, split_count: int) -> list[Split]:
        is_test_only = signals["test_only"].to_numpy()
        return [_create_split(signals, ~is_test_only, is_test_only)]

    def generate_validation_splits(self, signals: DataFrame, outer_split: Split) -> Iterator[Split]:
        """Holds out training rigs in turn, or bearings if the rigs cannot score each other."""
        train, rig = outer_split == TRAIN, signals["rig"].to_numpy()
        rigs = np.unique(rig[train])
        masks = [np.isin(rig, rigs[start::FOLD_COUNT]) for start in range(FOLD_COUNT)]
        folds = [_create_split(signals, train & ~mask, mask) for mask in masks if mask.any()]
        if any(self.find_class_problems(signals, fold) for fold in folds):
            return super().generate_validation_splits(signals, outer_split)
        return iter(folds)

    def find_class_problems(self, signals: DataFrame, split: Split) -> list[str]:
        """Another rig has its own locations and may lack fault types: one detector suffices."""
        labels, train, test = get_labels(signals), split == TRAIN, split == TEST
        problems = [
            f"training has no bearing without the fault '{fault}'"
            for fault, column in zip(get_fault_types(signals), labels[train].T, strict=True)
            if column.all()
        ]
        for prefix in dict.fromkeys(signals["prefix"][test]) or [""]:
            mask = test & (signals["prefix"] == prefix).to_numpy()
            by_location = signals[mask].groupby("location").indices.values()
            if not any(np.ptp(labels[mask][rows].astype(int), 0).any() for rows in by_location):
                name = f" '{prefix[:-1]}'" if prefix else ""
                problems.append(
                    f"the test dataset{name} has no trained fault type both present and absent"
                )
        return problems


class CrossRigSplitter(TransferSplitter):
    """Holds out each training rig in turn, then trains on all of them for any test datasets."""

    name = "cross-rig"
    selectable = True

    def get_run_count(self, split_count: int, holdout_count: int = 1) -> int:
        return split_count * holdout_count

    def create_splits(self, signals: DataFrame, split_count: int) -> list[Split]:
        trainable, rig = ~signals["test_only"].to_numpy(), signals["rig"].to_numpy()
        masks = [rig == index for index in np.unique(rig[trainable])]
        splits = [_create_split(signals, trainable & ~mask, mask) for mask in masks]
        return splits + ([] if trainable.all() else super().create_splits(signals, split_count))


def _create_split(signals: DataFrame, train: np.ndarray, test: np.ndarray) -> Split:
    """A test signal with a fault type that training lacks is unused: its detector is untrained."""
    labels = get_labels(signals)
    has_untrained_fault = labels[:, ~labels[train].any(axis=0)].any(axis=1)
    return np.select([train, test & ~has_untrained_fault], [TRAIN, TEST], UNUSED)
