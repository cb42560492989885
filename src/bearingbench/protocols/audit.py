"""What the two subsets of a split share."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import isclose
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from bearingbench.datasets.labels import is_placeholder_name, normalize_bearing_name
from bearingbench.datasets.table import get_labels, is_faulty, qualify_names, remove_prefixes
from bearingbench.protocols.spec import (
    BOTH,
    TEST,
    TRAIN,
    UNUSED,
    VALIDATION,
    Split,
    get_subset_masks,
)

if TYPE_CHECKING:
    from pandas import DataFrame

OverlapKind = Literal["samples", "recordings", "faulty bearings", "healthy bearings"]

_CONSEQUENCES: dict[OverlapKind, str] = {
    "samples": "The model is scored on data that it has seen.",
    "recordings": "The model can recognise the recording instead of the fault.",
    "faulty bearings": "The model can recognise the bearing instead of the fault.",
    "healthy bearings": "The model can learn how this one bearing sounds when healthy.",
}


@dataclass(frozen=True)
class Finding:
    kind: OverlapKind
    shared: list[str]

    def __str__(self) -> str:
        if not self.shared:
            return f"No {self.kind} are shared."
        names = ", ".join(self.shared[:8]) + (", ..." if len(self.shared) > 8 else "")
        subject = (
            "recordings share samples" if self.kind == "samples" else f"{self.kind} are shared"
        )
        return f"{len(self.shared)} {subject}: {names}. {_CONSEQUENCES[self.kind]}"


def audit_rows(rows: DataFrame) -> list[Finding]:
    """Findings of each kind, worst first.

    A row has `side`, `recording`, `location`, `bearing` and `faulty`, and covers the samples from
    `start` up to `stop`, or its whole signal if those columns are absent. Validation rows count as
    test rows.
    """
    train, test = (rows[mask] for mask in get_subset_masks(rows["side"].replace(VALIDATION, TEST)))

    def find_shared(column: str) -> set[str]:
        return set(map(str, train[column])) & set(map(str, test[column]))

    faulty = set(map(str, rows["bearing"][rows["faulty"]]))
    return [
        Finding("samples", _find_shared_samples(train, test)),
        Finding("recordings", sorted(find_shared("recording"))),
        Finding("faulty bearings", sorted(find_shared("bearing") & faulty)),
        Finding("healthy bearings", sorted(find_shared("bearing") - faulty)),
    ]


def audit_selection(rows: DataFrame) -> list[Finding]:
    """What the validation rows share with the test rows."""
    subsets = rows["side"].map({VALIDATION: TRAIN, TEST: TEST, BOTH: TEST}).fillna(UNUSED)
    return audit_rows(rows.assign(side=subsets))


def audit_split(table: DataFrame, split: Split) -> list[Finding]:
    names = {column: qualify_names(table, column) for column in ("recording", "bearing")}
    return audit_rows(table.assign(side=split, faulty=is_faulty(table), **names))


def find_shared_healthy_bearings(table: DataFrame, splits: Iterable[Split]) -> list[str]:
    """The healthy bearings in both subsets of any split, except placeholders like `DE-healthy`."""
    names = remove_prefixes(table)["bearing"]
    is_named = ~np.fromiter(map(is_placeholder_name, names, table["location"]), bool)
    bearings = qualify_names(table, "bearing").to_numpy(object)
    shared: set[str] = set()
    for train, test in map(get_subset_masks, splits):
        shared |= set(bearings[train & is_named]) & set(bearings[test])
    return sorted(shared - set(bearings[is_faulty(table)]))


def find_bearings_in_both_datasets(table: DataFrame, machines: Sequence[str] = ()) -> list[str]:
    """The test datasets' bearings that have the name and geometry of a training bearing.

    `machines` are the datasets' `rig` settings. Only datasets with the same one are compared.
    Placeholder names are skipped, and so are bearings with faults that one cannot have in turn.
    """
    rows = remove_prefixes(table).assign(
        faults=[frozenset(np.flatnonzero(row)) for row in get_labels(table)]
    )
    columns = ["rig", "test_only", "prefix", "bearing", "location", "faults", "bpfi"]
    trained: dict[tuple[object, str], list[Any]] = defaultdict(list)
    shared = set()
    for row in rows[columns].drop_duplicates().itertuples():
        candidates = trained[machines and machines[row.rig], normalize_bearing_name(row.bearing)]
        if not row.test_only:
            candidates += [] if is_placeholder_name(row.bearing, row.location) else [row]
            continue
        for other in candidates:
            is_compatible = row.faults <= other.faults or row.faults >= other.faults
            if is_compatible and isclose(row.bpfi, other.bpfi, rel_tol=0.02):
                shared.add(row.prefix + row.bearing)
    return sorted(shared)


def lacks_healthy_training(table: DataFrame, splits: Iterable[Split]) -> bool:
    """Whether any split trains on faulty signals only, so that fault detection is untrained."""
    faulty = is_faulty(table)
    return any(faulty[get_subset_masks(split)[0]].all() for split in splits)


def _find_shared_samples(train: DataFrame, test: DataFrame) -> list[str]:
    signal = ["recording", "location"]
    trained, tested = (subset.groupby(signal).indices for subset in (train, test))
    recordings = set()
    for key in trained.keys() & tested.keys():
        if "start" not in train or _has_overlap(train.iloc[trained[key]], test.iloc[tested[key]]):
            recordings.add(str(key[0]))
    return sorted(recordings)


def _has_overlap(train: DataFrame, test: DataFrame) -> bool:
    train = train.sort_values("start")
    max_stop = np.concatenate([[-np.inf], np.maximum.accumulate(train["stop"].to_numpy())])
    started_count = np.searchsorted(train["start"].to_numpy(), test["stop"].to_numpy())
    return bool((max_stop[started_count] > test["start"].to_numpy()).any())
