"""The units that a bearing-wise split must keep whole."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bearingbench.datasets.table import (
    get_fault_types,
    get_labels,
    is_faulty,
    qualify_names,
    remove_prefixes,
)
from bearingbench.errors import UserError

if TYPE_CHECKING:
    from pandas import DataFrame

Stratum = tuple[tuple[str, str], ...]
"""The (location, fault type) pairs present in a group; empty for a healthy group."""


@dataclass(frozen=True)
class BearingGroups:
    of_signal: np.ndarray
    """Each signal's group, named after its first condition in alphabetical order."""
    strata: dict[Stratum, list[str]]
    """The groups that hold the same faults, and so can stand in for each other."""

    @property
    def is_healthy(self) -> np.ndarray:
        """A mask of the signals in groups without any fault."""
        return self.select_signals(self.strata.get((), []))

    def select_signals(self, group_names: Iterable[str]) -> np.ndarray:
        selected = set(group_names)
        return np.array([name in selected for name in self.of_signal])


def group_bearings(table: DataFrame, join_partners: bool = False) -> BearingGroups:
    """Join the signals of a rig that share a recording, a condition or a bearing.

    A partner is a bearing that is always healthy, in a condition with one that is not. By default
    it joins nothing: many rigs always use the same one, which would leave a single group.
    """
    condition, recording, bearing = (
        qualify_names(table, column) for column in ("condition", "recording", "bearing")
    )
    is_ever_faulty = bearing.isin(bearing[is_faulty(table)])
    is_partner = condition.isin(condition[is_ever_faulty]) & ~is_ever_faulty
    is_partner = is_partner.to_numpy() & (not join_partners)
    group = condition
    while True:
        joined = group.groupby(condition).transform("min").groupby(recording).transform("min")
        joined = joined.groupby([bearing, is_partner]).transform("min").mask(is_partner, joined)
        if joined.equals(group):
            break
        group = joined

    faults = get_fault_types(table)
    present: dict[str, set[tuple[str, str]]] = {name: set() for name in sorted(set(group))}
    for name, location, row in zip(group, table["location"], get_labels(table), strict=True):
        present[name].update((location, faults[column]) for column in np.flatnonzero(row))
    strata = defaultdict(list)
    for name, pairs in present.items():
        strata[tuple(sorted(pairs))].append(name)
    return BearingGroups(group.to_numpy(object), dict(sorted(strata.items())))


def map_rigs[Result](
    table: DataFrame, function: Callable[[DataFrame], Result]
) -> list[tuple[np.ndarray, Result]]:
    """Each rig's row positions, and the result for the table that this rig would have alone."""
    results = []
    for rows in table.groupby("rig").indices.values():
        try:
            results.append((rows, function(remove_prefixes(table.iloc[rows]))))
        except UserError as error:
            name = table["prefix"].iloc[rows[0]].removesuffix("/")
            raise (UserError(f"In the dataset '{name}': {error}") if name else error) from None
    return results
