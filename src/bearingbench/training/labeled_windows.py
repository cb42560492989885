"""A dataset's windows as labelled examples, and which of them a split trains and tests on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bearingbench.datasets.store import SignalStore
from bearingbench.datasets.table import get_fault_types, get_label_columns, get_labels
from bearingbench.errors import UserError
from bearingbench.features.windows import compute_window_lengths
from bearingbench.protocols.spec import BOTH, TEST, TRAIN

_RANDOM_TEST_FRACTION = 1 / 3


@dataclass(frozen=True)
class SplitIndices:
    """One model to fit: its seed, and row numbers in the window index."""

    seed: int
    train: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class LabeledWindows:
    store: SignalStore
    index: pd.DataFrame
    window: int

    @property
    def faults(self) -> list[str]:
        return get_fault_types(self.store.table)

    @cached_property
    def labels(self) -> np.ndarray:
        return get_labels(self.store.table)[self.index["signal"]].astype(np.float32)

    def select_split(
        self,
        assignment: np.ndarray,
        seed: int,
        train_fraction: float = 1.0,
        location: str | None = None,
    ) -> SplitIndices:
        table, signal = self.store.table, self.index["signal"].to_numpy()
        train, test, is_random = ((assignment == subset)[signal] for subset in (TRAIN, TEST, BOTH))
        if is_random.any():
            # The legacy generator, whose stream NumPy never changes.
            is_tested = (
                np.random.RandomState(seed).random_sample(len(signal)) < _RANDOM_TEST_FRACTION
            )
            train, test = train | (is_random & ~is_tested), test | (is_random & is_tested)
        ends = self.index["start"].to_numpy() + compute_window_lengths(table, self.window)[signal]
        train = train & (ends <= train_fraction * table["length"].to_numpy()[signal])
        if location is not None:
            location_mask = (table["location"] == location).to_numpy()[signal]
            train, test = train & location_mask, test & location_mask
        if np.count_nonzero(train) < 2:
            raise UserError(
                f"Split {seed} leaves no windows of {self.window} samples to train on. Raise "
                "`train_fraction`, shorten the `window`, or turn `per_location` off."
            )
        return SplitIndices(seed, np.flatnonzero(train), np.flatnonzero(test))

    def build_logits_table(self, indices: np.ndarray, logits: np.ndarray) -> pd.DataFrame:
        """The stored form of test scores: a row per window, with its origin and labels."""
        windows = self.index.iloc[indices]
        signals = self.store.table[["recording", "location", *get_label_columns(self.faults)]]
        frame = signals.iloc[windows["signal"]].reset_index(drop=True)
        frame.insert(2, "start", windows["start"].to_numpy())
        if self.store.table["rig"].nunique() > 1:
            prefixes = self.store.table["prefix"].str.removesuffix("/").to_numpy()
            frame.insert(0, "rig", prefixes[windows["signal"]])
        frame[self.faults] = logits.astype(np.float32)
        return frame
