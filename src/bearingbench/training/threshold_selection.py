"""Selecting a fitted model's thresholds from its split's training windows alone."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from bearingbench.evaluation.thresholds import FALSE_ALARM_RATE, select_threshold
from bearingbench.protocols.validation import assign_threshold_folds
from bearingbench.training.labeled_windows import LabeledWindows, SplitIndices
from bearingbench.training.results import FitResult
from bearingbench.training.trainer import Trainer

# Adjacent windows overlap, so evenly spaced subsets lose little.
_MAX_SCORED_WINDOWS, _MAX_FOLD_TRAINING_WINDOWS = 4000, 2000


def set_thresholds(
    result: FitResult,
    split: SplitIndices,
    windows: LabeledWindows,
    trainer: Trainer,
    cross_validate: bool,
    holds_out_rigs: bool,
) -> None:
    """Unless `cross_validate`, or if no fold can score a fault type, on the model's own logits."""
    rows = _subsample(split.train, _MAX_SCORED_WINDOWS)
    signal, table = windows.index["signal"].to_numpy(), windows.store.table
    trained = np.unique(signal[split.train])
    by_rig = holds_out_rigs and table["rig"].iloc[trained].nunique() > 1
    held_out = np.full((len(rows), len(windows.faults)), np.nan)
    if cross_validate:
        signal_folds = np.full(len(table), -1)
        signal_folds[trained] = assign_threshold_folds(table.iloc[trained], by_rig)
        for mask, logits in _iter_fold_logits(split, rows, signal_folds[signal], windows, trainer):
            held_out[mask] = logits

    labels = windows.labels[rows] > 0
    has_negatives = (np.isfinite(held_out) & ~labels).any(axis=0)
    logits = held_out
    if not has_negatives.all():
        (in_sample,) = trainer.predict_logits([result.model], [rows])
        logits = np.where(has_negatives, held_out, in_sample)
    for scores, is_positive, is_held_out in zip(logits.T, labels.T, has_negatives, strict=True):
        is_scored = np.isfinite(scores)
        result.thresholds.append(select_threshold(scores[is_scored], is_positive[is_scored]))
        has_positives = is_positive[is_scored].any()
        rule = "highest F1" if has_positives else f"{FALSE_ALARM_RATE:.0%} false alarms"
        source = f"held-out training {'rigs' if by_rig else 'bearings'}"
        result.threshold_methods.add(f"{rule} on {source if is_held_out else 'training windows'}")


def _iter_fold_logits(
    split: SplitIndices,
    rows: np.ndarray,
    window_folds: np.ndarray,
    windows: LabeledWindows,
    trainer: Trainer,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """A mask of `rows`, and their logits: NaN for a fault type that the fold cannot train."""
    for fold in np.unique(window_folds[rows]):
        mask = window_folds[rows] == fold
        train = _subsample(
            split.train[window_folds[split.train] != fold], _MAX_FOLD_TRAINING_WINDOWS
        )
        is_trainable = windows.labels[train].any(axis=0) & ~windows.labels[train].all(axis=0)
        if is_trainable.any():
            # scikit-learn raises this if the fold is too small, as for `n_neighbors`.
            with suppress(ValueError):
                (result,) = trainer.fit([SplitIndices(split.seed, train, rows[mask])], "", Path())
                if result.logits is not None:
                    yield mask, np.where(is_trainable, result.logits, np.nan)


def _subsample(rows: np.ndarray, max_count: int) -> np.ndarray:
    return rows[:: -(-len(rows) // max_count) or 1]
