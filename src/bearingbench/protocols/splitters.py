"""The built-in protocols."""

from __future__ import annotations

from itertools import cycle, islice
from typing import TYPE_CHECKING

import numpy as np

from bearingbench.datasets.table import is_faulty
from bearingbench.errors import UserError
from bearingbench.protocols.base import Splitter
from bearingbench.protocols.groups import BearingGroups, group_bearings
from bearingbench.protocols.sampling import create_folds, create_sampler
from bearingbench.protocols.spec import BOTH, TEST, TRAIN, UNUSED, Split, assign_subsets

if TYPE_CHECKING:
    from pandas import DataFrame


class BearingWiseSplitter(Splitter):
    """Tests a third of the bearings of each class."""

    name = "bearing-wise"
    uses_ratio = uses_sampling = True

    def create_splits(self, signals: DataFrame, split_count: int) -> list[Split]:
        sampler = create_sampler(signals, join_partners=self.balanced)
        splits = sampler.sample_splits(split_count, self.balanced)
        return _apply_ratio(sampler.groups, splits, self.ratio)


class CrossLoadSplitter(BearingWiseSplitter):
    """Bearing-wise, and tests at one load after training at the others."""

    name = "cross-load"

    def create_splits(self, signals: DataFrame, split_count: int) -> list[Split]:
        loads, splits = _get_levels(signals[is_faulty(signals)], "load"), []
        bearing_splits = islice(cycle(super().create_splits(signals, split_count)), split_count)
        for index, split in enumerate(bearing_splits):
            # Each round starts one load later, or a bearing could always meet the same load.
            load = loads[(index + index // len(loads)) % len(loads)]
            splits.append(np.where((split == TEST) == (signals["load"] == load), split, UNUSED))
        return splits


class BySizeSplitter(Splitter):
    """Tests each fault size in turn."""

    name = "by-size"
    uses_ratio = True

    def create_splits(self, signals: DataFrame, split_count: int) -> list[Split]:
        groups, faulty = group_bearings(signals), is_faulty(signals)
        sizes = _get_levels(signals[faulty], "size")
        splits = []
        for size, fold in zip(sizes, cycle(create_folds(signals))):
            by_size = groups.select_signals(groups.of_signal[faulty & (signals["size"] == size)])
            splits.append(np.where(groups.is_healthy, fold, assign_subsets(by_size)))
        return _apply_ratio(groups, splits, self.ratio)


class SideDisjointSplitter(Splitter):
    """Bearing-wise, with each location's healthy signals in one subset, then in the other."""

    name = "side-disjoint"
    allowed_overlap = frozenset()
    score_groups = ("rig",)
    uses_sampling = True

    def get_run_count(self, split_count: int, holdout_count: int = 1) -> int:
        return 2 * split_count

    def create_splits(self, signals: DataFrame, split_count: int) -> list[Split]:
        locations = sorted(set(signals["location"]))
        if len(locations) < 2:
            raise UserError(
                "protocol='side-disjoint' needs sensors at two locations or more. "
                "With one, `protocol: bearing-wise` already shares no bearing."
            )
        first_half = signals["location"].isin(locations[: len(locations) // 2]).to_numpy()
        faulty, sampler = is_faulty(signals), create_sampler(signals, join_partners=False)
        return [
            np.where(faulty | ((split == TRAIN) == is_training_location), split, UNUSED)
            for split in sampler.sample_splits((split_count + 1) // 2, self.balanced)
            for is_training_location in (first_half, ~first_half)
        ]


class ByLoadSplitter(Splitter):
    """Tests each load in turn, on the bearings that were trained on."""

    name = "leaky-by-load"
    allowed_overlap = frozenset({"recordings", "faulty bearings", "healthy bearings"})

    def create_splits(self, signals: DataFrame, split_count: int) -> list[Split]:
        loads = _get_levels(signals[is_faulty(signals)], "load")
        return [assign_subsets(signals["load"] == load) for load in loads]


class RandomWindowSplitter(Splitter):
    """Tests a random third of the windows of every signal."""

    name = "leaky-random-windows"
    allowed_overlap = ByLoadSplitter.allowed_overlap | {"samples"}

    def create_splits(self, signals: DataFrame, split_count: int) -> list[Split]:
        return [np.full(len(signals), BOTH)]


class PaperTuningSplitter(Splitter):
    """The paper's three folds over all bearings of the training rigs."""

    name = "tuning"
    is_tuning = True
    selectable = False

    def create_splits(self, signals: DataFrame, split_count: int) -> list[Split]:
        is_test_only = signals["test_only"].all()
        return [np.full(len(signals), UNUSED)] if is_test_only else create_folds(signals)


def _apply_ratio(groups: BearingGroups, splits: list[Split], ratio: str) -> list[Split]:
    """For '1:2', swap the subsets. A single healthy group stays in the test set."""
    if ratio == "2:1":
        return splits
    healthy = groups.is_healthy
    return [
        assign_subsets((split == TRAIN) | (healthy & (split[healthy] == TEST).all()))
        for split in splits
    ]


def _get_levels(signals: DataFrame, column: str) -> list[str]:
    levels = sorted(set(signals[column]))
    if len(levels) < 2 or "" in levels:
        raise UserError(
            f"A split by {column} needs a `{column}` for every faulty signal, with two values or "
            f"more; the dataset has {levels}. Fill in that column, or choose another `protocol`."
        )
    return levels
