"""The splitter interface."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, islice
from typing import TYPE_CHECKING, ClassVar, Literal

from bearingbench.datasets.table import is_faulty
from bearingbench.errors import UserError
from bearingbench.protocols.audit import OverlapKind, audit_split
from bearingbench.protocols.checks import ClassChecker
from bearingbench.protocols.groups import map_rigs
from bearingbench.protocols.sampling import create_folds, create_sampler
from bearingbench.protocols.spec import TRAIN, UNUSED, Split, get_subset_masks, merge_splits

if TYPE_CHECKING:
    from pandas import DataFrame

Sampling = Literal["balanced", "independent"]


@dataclass(frozen=True)
class Splitter(ABC):
    """A protocol. A subclass sets `name` and defines `create_splits`.

    Planning creates splitters, so their modules import neither pandas nor SciPy.
    """

    name: ClassVar[str]
    revision: ClassVar[int] = 1
    """Increment it when the same signal table gives other splits."""
    allowed_overlap: ClassVar[frozenset[OverlapKind]] = frozenset({"healthy bearings"})
    """What the training and test subsets may share."""
    score_groups: ClassVar[tuple[str, ...]] = ("rig", "location")
    """Columns of the signal table. AUROC never ranks across their values."""
    selectable: ClassVar[bool] = True
    """Whether `protocol:` may name it."""
    is_tuning: ClassVar[bool] = False
    """Whether its test subsets are validation folds."""
    per_rig: ClassVar[bool] = True
    """Whether each pooled rig is split on its own, exactly as if it were the only one."""
    holds_out_rigs: ClassVar[bool] = False
    """Whether no tested rig is trained on."""
    uses_ratio: ClassVar[bool] = False
    uses_sampling: ClassVar[bool] = False

    ratio: str = "2:1"
    sampling: Sampling = "independent"

    @property
    def balanced(self) -> bool:
        return self.sampling == "balanced"

    @property
    def leaky(self) -> bool:
        return bool(self.allowed_overlap - {"healthy bearings"})

    @property
    def pooled(self) -> bool:
        """Whether each fault type is scored over all locations at once."""
        return "location" not in self.score_groups

    def get_run_count(self, split_count: int, holdout_count: int = 1) -> int:
        """The number of splits to generate, and models to train, for the setting `splits`.

        `holdout_count` is the number of training rigs, plus 1 if there are test datasets.
        """
        return split_count

    @abstractmethod
    def create_splits(self, signals: DataFrame, split_count: int) -> list[Split]:
        """Any number of splits. `generate_splits` repeats or truncates the list."""

    def generate_splits(self, signals: DataFrame, split_count: int) -> Iterator[Split]:
        """Exactly `split_count` splits. A larger count keeps the first ones."""

        def repeat_splits(table: DataFrame) -> list[Split]:
            return list(islice(cycle(self.create_splits(table, split_count)), split_count))

        if not self.per_rig:
            return iter(repeat_splits(signals))
        return iter(merge_splits(len(signals), map_rigs(signals, repeat_splits)))

    def generate_validation_splits(self, signals: DataFrame, outer_split: Split) -> Iterator[Split]:
        """Two or three distinct bearing-wise folds of the training signals of `outer_split`.

        A fold's validation signals are marked `TEST`, and the outer test signals `UNUSED`.
        """
        train, _ = get_subset_masks(outer_split)
        try:
            folds = create_folds(signals, train, join_partners=self.balanced)
        except UserError as error:
            raise UserError(
                f"`tune: true` validates within the training bearings of each split of "
                f"protocol='{self.name}', and they are too few. {error} Alternatively, set "
                "`tune: false`, or `tune: paper`, which also selects on test bearings."
            ) from error
        return iter({tuple(fold): fold for fold in folds}.values())

    def check_split(self, signals: DataFrame, split: Split, label: str) -> None:
        """Raise a `UserError` if the split lacks a class or exceeds `allowed_overlap`."""
        problems = []
        for rows in signals.groupby("rig").indices.values() if self.per_rig else [slice(None)]:
            table = signals.iloc[rows]
            name = table["prefix"].iloc[0].removesuffix("/") if self.per_rig else ""
            for problem in self.find_class_problems(table, split[rows]):
                problems.append(f"in '{name}', {problem}" if name else problem)
        problems += [
            str(finding)
            for finding in audit_split(signals, split)
            if finding.shared and finding.kind not in self.allowed_overlap
        ]
        train, test = (
            signals[mask].groupby(["rig", "condition"]) for mask in get_subset_masks(split)
        )
        if not self.leaky and (shared := train.groups.keys() & test.groups.keys()):
            names = ", ".join(sorted(condition for _, condition in shared))
            problems.append(f"the conditions {names} are on both sides")
        if problems:
            raise UserError(
                f"{label} of protocol='{self.name}' cannot be used: {'; '.join(problems)}. "
                "Add bearings of the missing classes, or choose another `protocol`."
            )

    def find_class_problems(self, signals: DataFrame, split: Split) -> list[str]:
        if not (used := split != UNUSED).any():
            return []
        checker = ClassChecker(signals[used], self.pooled)
        problems = checker.find_missing_classes(*get_subset_masks(split[used]))
        healthy = ~signals["condition"].isin(signals["condition"][is_faulty(signals)]).to_numpy()
        is_single = signals["condition"][healthy].nunique() == 1
        if is_single and not (self.leaky or problems) and TRAIN in split[healthy]:
            # It may be trained on if it shares a bearing with a faulty condition of its group.
            groups = create_sampler(signals, self.balanced).groups
            if groups.is_healthy[healthy].any():
                problems.append("the only healthy condition is in training")
        return problems
