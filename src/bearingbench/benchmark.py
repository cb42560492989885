"""The benchmark for training code of your own: its data, its splits, and submitting scores."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bearingbench.errors import UserError
from bearingbench.features.compute import compute_all_features
from bearingbench.imports import load_callable
from bearingbench.models.registry import get_import_path
from bearingbench.parsing import normalize_name
from bearingbench.pipeline.build import ensure_built
from bearingbench.pipeline.migrate import prepare_plan
from bearingbench.pipeline.train import load_labeled_windows
from bearingbench.protocols.split_files import read_split
from bearingbench.storage.runs import write_run
from bearingbench.study.loading import load_settings
from bearingbench.study.submissions import add_run

if TYPE_CHECKING:
    from torch.utils.data import Dataset

Split = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class WindowSplits:
    """Row numbers in `Benchmark.windows` to train and test on. Works as scikit-learn's `cv=`."""

    splits: list[Split]
    window_count: int

    def __iter__(self) -> Iterator[Split]:
        return iter(self.splits)

    def split(self, X: Any = None, y: Any = None, groups: Any = None) -> Iterator[Split]:  # noqa: N803
        if X is not None and len(X) != self.window_count:
            raise UserError(
                f"X needs a row for each of the {self.window_count} windows, not {len(X)}."
            )
        return iter(self.splits)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:  # noqa: N803
        return len(self.splits)


class Benchmark:
    """An experiment of the working directory's params.yaml. Its data is prepared on first use.

    Keywords override top-level settings, as `--config` does: `Benchmark("mine", splits=5)`.
    """

    def __init__(self, experiment: str, **settings: Any) -> None:
        plan = prepare_plan(load_settings(settings, {"only": [experiment]}), adopt_renamed=False)
        if experiment not in plan.experiments:
            raise UserError(f"'{experiment}' names a study. Name one of {list(plan.experiments)}.")
        self._run_set = plan.experiments[experiment]
        self._experiment = plan.selection.experiments[experiment]
        for stage in (self._run_set.windows, self._run_set.splits):
            ensure_built(plan, stage)
        self._labeled_windows = load_labeled_windows(self._run_set)
        self._previous_split: int | None = None

    @property
    def faults(self) -> list[str]:
        """The fault types, in the order of the columns of labels and logits."""
        return self._labeled_windows.faults

    @property
    def signals(self) -> pd.DataFrame:
        """A row per signal: recording, location, bearing, condition, speed, orders and labels."""
        return self._labeled_windows.store.table.copy()

    @property
    def windows(self) -> pd.DataFrame:
        """A row per window: its row in `signals`, and its first sample there."""
        return self._labeled_windows.index.copy()

    @cached_property
    def cv(self) -> WindowSplits:
        directory, fraction = self._run_set.splits.directory, self._experiment.train_fraction
        splits = [
            self._labeled_windows.select_split(read_split(directory, seed), seed, fraction)
            for seed in self._run_set.run_directories
        ]
        return WindowSplits(
            [(split.train, split.test) for split in splits], len(self._labeled_windows.index)
        )

    def arrays(self, rows: ArrayLike | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Unscaled inputs and 0/1 labels of these windows, or of all.

        Inputs are in the experiment's `representation`, or plain samples if it names none.
        """
        labeled_windows, name = self._labeled_windows, self._experiment.representation
        selection: Any = slice(None) if rows is None else np.asarray(rows)
        function = (
            load_callable(get_import_path("representation", name)) if name else _return_samples
        )
        inputs = compute_all_features(
            function,
            labeled_windows.store,
            labeled_windows.index.iloc[selection],
            labeled_windows.window,
        )
        return inputs, labeled_windows.labels[selection]

    def dataset(self, rows: ArrayLike | None = None) -> "Dataset":
        """The same as a torch `Dataset`, which computes each batch when it is asked for."""
        from bearingbench.training.window_dataset import WindowDataset

        all_rows = np.arange(len(self._labeled_windows.index))
        return WindowDataset(self.arrays, all_rows if rows is None else np.asarray(rows))

    def submit(
        self,
        split: int,
        logits: ArrayLike,
        *,
        keep_others: bool = False,
        thresholds: ArrayLike | Mapping[str, float] | None = None,
    ) -> None:
        """Store scores for a split's test windows, in their order, with a column per fault type.

        Submitting a split again starts a new submission, which needs every split. With
        `keep_others`, or if it was also this object's previous call, it replaces that split alone.
        F1 needs `thresholds`: one number, or one per fault type, selected without test windows.
        """
        run_set = self._run_set
        if run_set.recipe:
            raise UserError(
                f"The pipeline trains '{run_set.name}'. Submit to one with `external: true`."
            )
        if split not in range(run_set.run_count):
            raise UserError(f"There is no split {split}. Use 0 to {run_set.run_count - 1}.")
        rows = self.cv.splits[split][1]
        scores = np.asarray(_align_logits(logits, rows, self.faults), np.float32)
        if scores.shape != (len(rows), len(self.faults)):
            raise UserError(
                f"Split {split} needs logits of the shape {(len(rows), len(self.faults))}: a row "
                f"per test window, and a column for each of {self.faults}. Got {scores.shape}."
            )
        if not np.isfinite(scores).all():
            raise UserError(f"The logits for split {split} contain NaN or infinity.")
        record = {"seed": int(split), "settings": run_set.settings, "device": "unknown"}
        record |= {"method": "handed in", "seconds": None, "losses": []}
        table = self._labeled_windows.build_logits_table(rows, scores)
        if thresholds is not None:
            values = _parse_thresholds(thresholds, self.faults)
            record["thresholds"] = dict.fromkeys(table["location"].unique(), values)
            record["threshold_methods"] = ["submitted with the logits"]
        keep_others = keep_others or split == self._previous_split
        with add_run(run_set.get_run_directory(split), run_set.name, keep_others) as directory:
            write_run(directory, record, table)
        self._previous_split = split


def _align_logits(logits: Any, rows: np.ndarray, faults: list[str]) -> Any:
    """Order a table's columns by fault type, and its rows if they are indexed by window."""
    if isinstance(logits, Mapping):
        logits = pd.DataFrame(logits)
    if isinstance(logits, pd.DataFrame) and np.array_equal(logits.index.sort_values(), rows):
        logits = logits.loc[rows]
    columns = list(getattr(logits, "columns", ()))
    if columns == list(range(len(columns))):
        return logits
    selected: list[Any] = []
    for fault in faults:
        # Also accept names such as `Inner` and `p_inner`.
        similar = [name for name in columns if f"_{fault}_" in f"_{normalize_name(str(name))}_"]
        selected += [fault] if fault in columns else similar if len(similar) == 1 else []
    if len(set(selected)) != len(faults):
        raise UserError(
            f"The columns of the logits are {columns}, but should be named {faults}. "
            "Rename them, or submit an array with its columns in that order."
        )
    return logits[selected]


def _parse_thresholds(thresholds: Any, faults: list[str]) -> dict[str, float]:
    with suppress(KeyError, TypeError, ValueError):
        is_named = isinstance(thresholds, Mapping | pd.Series)
        ordered = [thresholds[fault] for fault in faults] if is_named else thresholds
        values = np.broadcast_to(np.asarray(ordered, float), len(faults))
        if np.isfinite(values).all():
            return dict(zip(faults, values.tolist(), strict=True))
    raise UserError(
        f"`thresholds` should be a finite number, or one for each of {faults}, not {thresholds!r}."
    )


def _return_samples(windows: np.ndarray, machine: object) -> np.ndarray:
    return windows
