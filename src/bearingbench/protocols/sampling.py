"""Which groups of bearings each split tests.

All randomness comes from SHA-256, so splits are the same on every machine and NumPy version.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import count, cycle, islice
from typing import TYPE_CHECKING

import numpy as np

from bearingbench.datasets.table import get_labels
from bearingbench.errors import UserError
from bearingbench.protocols.balanced import (
    TestGroups,
    hash_name,
    iter_balanced_draws,
    shuffle_names,
)
from bearingbench.protocols.checks import ClassChecker
from bearingbench.protocols.groups import BearingGroups, group_bearings, map_rigs
from bearingbench.protocols.spec import FOLD_COUNT, Split, assign_subsets, merge_splits

if TYPE_CHECKING:
    from pandas import DataFrame

# After this many consecutive draws without a new valid split, none is assumed to remain.
MAX_DRAW_ATTEMPTS = 1000


def create_folds(
    signals: DataFrame, mask: np.ndarray | None = None, join_partners: bool = False
) -> list[Split]:
    """Three bearing-wise folds of each rig's signals in `mask`, or of all. Others are unused."""

    def create_rig_folds(rig_signals: DataFrame) -> list[Split]:
        sampler = create_sampler(rig_signals, join_partners)
        return list(map(sampler.create_split, sampler.folds))

    positions = np.arange(len(signals)) if mask is None else np.flatnonzero(mask)
    parts = map_rigs(signals.iloc[positions], create_rig_folds)
    return merge_splits(len(signals), [(positions[rows], folds) for rows, folds in parts])


def create_sampler(signals: DataFrame, join_partners: bool) -> Sampler:
    """`join_partners` takes effect only if the resulting groups can still be split."""
    if join_partners:
        with suppress(UserError):
            return Sampler(signals, group_bearings(signals, join_partners=True))
    return Sampler(signals, group_bearings(signals))


class Sampler:
    """Raises a `UserError` if the groups have no valid split."""

    def __init__(self, signals: DataFrame, groups: BearingGroups) -> None:
        _check_group_counts(signals, groups)
        self.groups, self._checker = groups, ClassChecker(signals)
        self.find_problems = cache(self._find_problems)
        self.folds = self.draw_folds()

    def sample_splits(self, split_count: int, balanced: bool) -> list[Split]:
        """Up to `split_count` splits, which can be repeated if there are fewer."""
        if balanced:
            draws = iter_balanced_draws(
                self.groups.strata, lambda draw: not self.find_problems(draw), self.folds
            )
        else:
            draws = self.iter_independent_draws(set(self.folds))
        return list(map(self.create_split, list(islice(draws, split_count)) or self.folds))

    def create_split(self, test_groups: TestGroups) -> Split:
        return assign_subsets(self.groups.select_signals(test_groups))

    def _find_problems(self, test_groups: TestGroups) -> list[str]:
        test = self.groups.select_signals(test_groups)
        return self._checker.find_missing_classes(~test, test)

    def draw_folds(self) -> list[TestGroups]:
        for attempt in range(MAX_DRAW_ATTEMPTS):
            folds = [self.draw_third(f"tuning {attempt}", index) for index in range(FOLD_COUNT)]
            if not (problems := next(filter(None, map(self.find_problems, folds)), [])):
                return folds
        # A group with a unique combination of faults cannot serve three folds.
        if draws := list(islice(self.iter_independent_draws(set()), FOLD_COUNT)):
            return list(islice(cycle(draws), FOLD_COUNT))
        raise UserError(
            "No bearing-wise split has positives and negatives on both sides for every detector: "
            f"{problems[0]}. Add bearings of that class."
        )

    def iter_independent_draws(self, seen: set[TestGroups]) -> Iterator[TestGroups]:
        last_success = 0
        for attempt in count():
            if attempt - last_success > MAX_DRAW_ATTEMPTS:
                return
            draw = self.draw_third(f"hold-out {attempt}", 0)
            if draw not in seen:
                seen.add(draw)
                if not self.find_problems(draw):
                    last_success = attempt
                    yield draw

    def draw_third(self, salt: str, fold_index: int) -> TestGroups:
        """One of three parts of each shuffled stratum."""
        selected: set[str] = set()
        for stratum, names in self.groups.strata.items():
            shuffled = shuffle_names(salt, names)
            if len(names) >= FOLD_COUNT:
                selected.update(shuffled[fold_index::FOLD_COUNT])
            elif len(names) == 2:
                selected.add(shuffled[fold_index % 2])
            elif not stratum or hash_name(salt, names[0]) % FOLD_COUNT == fold_index:
                # A single healthy group is always tested, a single faulty one in one fold.
                selected.add(names[0])
        return frozenset(selected)


def _check_group_counts(signals: DataFrame, groups: BearingGroups) -> None:
    counts = Counter(pair for key, names in groups.strata.items() for pair in key * len(names))
    if not counts:
        raise UserError("The dataset has no faulty bearing, so there is nothing to detect.")
    rare = [pair for pair, group_count in counts.items() if group_count < 2]
    for location, fault in rare:
        _check_joined_bearings(signals, groups, location, fault)
    if rare:
        raise UserError(
            "A bearing-wise split requires at least 2 bearings per location and fault type, but "
            f"only one has the fault {', '.join(f'{f!r} at {location}' for location, f in rare)}. "
            "Add bearings, remove those rows, or use this dataset only as a `test_dataset`."
        )


def _check_joined_bearings(
    signals: DataFrame, groups: BearingGroups, location: str, fault: str
) -> None:
    """Name the column that joins all bearings with this fault into one group, if any does."""
    mask = get_labels(signals, [fault])[:, 0] & (signals["location"] == location).to_numpy()
    bearing_count = signals["bearing"][mask].nunique()
    if bearing_count < 2:
        return
    members = signals[groups.select_signals(groups.of_signal[mask])]
    counts = members.groupby(["condition", "location"])["bearing"].nunique()
    cause = "recordings connect them through other bearings. Add independently recorded bearings"
    if counts.max() > 1:
        cause = (
            f"condition='{counts.idxmax()[0]}' covers {counts.max()} bearings at one location. "
            "The `condition` column names one assembly of bearings, not a health state or an "
            "operating point. Remove or rename that column"
        )
    raise UserError(
        f"The {bearing_count} bearings with the fault '{fault}' at {location} cannot be split, "
        f"because {cause}."
    )
