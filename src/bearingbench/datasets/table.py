"""The signal table: a row per signal, numbered from 0, with a `y_<fault>` column per fault type.

`rig` is the index of a signal's dataset, `prefix` what was put before its names, and `test_only`
whether it is a test dataset. The setting `window` counts samples at `window_rate`. A
signal's channels lie one after another in the store, each with `length` samples.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from bearingbench.bearings.faults import BEARING_FAULTS
from bearingbench.bearings.geometry import FaultOrders, Machine

if TYPE_CHECKING:
    import pandas as pd

LABEL_PREFIX = "y_"


def sort_faults(faults: Iterable[str]) -> list[str]:
    present = set(faults)
    return [f for f in BEARING_FAULTS if f in present] + sorted(present.difference(BEARING_FAULTS))


def get_fault_types(table: pd.DataFrame) -> list[str]:
    """The fault types that a signal table, or a table of logits, has labels for."""
    return [name.removeprefix(LABEL_PREFIX) for name in table if name.startswith(LABEL_PREFIX)]


def get_label_columns(faults: Iterable[str]) -> list[str]:
    return [LABEL_PREFIX + fault for fault in faults]


def get_labels(table: pd.DataFrame, faults: Iterable[str] | None = None) -> np.ndarray:
    """A boolean matrix of rows by fault types."""
    return table[get_label_columns(faults or get_fault_types(table))].to_numpy(bool)


def is_faulty(table: pd.DataFrame) -> np.ndarray:
    return np.any(get_labels(table), axis=1)


def get_channel_count(table: pd.DataFrame) -> int:
    return int(table["channel_count"].iloc[0]) if "channel_count" in table else 1


def get_machine(row: pd.Series) -> Machine:
    orders = FaultOrders(row["bpfi"], row["bpfo"], row["bsf"], row["ftf"])
    return Machine(row["rate"], row["rpm"], orders)


def qualify_names(table: pd.DataFrame, column: str) -> pd.Series:
    """The column as text, with the prefix `<rig>/` on names that an earlier rig also uses."""
    names = table[column].astype(str)
    if table["rig"].nunique() == 1:
        return names
    first_rig = table["rig"].groupby(names).transform("first")
    return names.where(table["rig"] == first_rig, table["rig"].astype(str) + "/" + names)


def remove_prefixes(table: pd.DataFrame) -> pd.DataFrame:
    """The table with each recording, bearing and condition named as in its own dataset."""
    if not table["prefix"].any():
        return table
    return table.assign(
        **{
            column: list(map(str.removeprefix, table[column], table["prefix"]))
            for column in ("recording", "bearing", "condition")
        }
    )


def find_signal_indices(
    table: pd.DataFrame, logits: pd.DataFrame, stored_names: Sequence[str]
) -> np.ndarray:
    """The row of `table` for each row of a run's logits.

    `stored_names` are the datasets' names when the run was stored. They may have changed since.
    """
    if table["prefix"].any():
        prefixes = table["rig"].map(lambda rig: f"{stored_names[rig]}/")
        recordings = prefixes.where(table["prefix"] != "", "") + remove_prefixes(table)["recording"]
        table = table.assign(recording=recordings)
    keys = ["recording", "location"]
    indices = table.set_index(keys).index.get_indexer(logits.set_index(keys).index)
    if indices.min() < 0:
        raise ValueError("logits contain a (recording, location) that is not in the signal table")
    return indices
