"""The `forest` and `svm` baselines. The trainer fits one classifier per fault type."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

MAX_WINDOWS_PER_CLASS = 1500


class _SubsamplingMixin:
    """Bounds the time of a fit. Adjacent windows overlap, so a subsample loses little."""

    random_state: int | None

    def fit(self, features: np.ndarray, labels: np.ndarray) -> Self:
        return self.fit_from_loader(features.__getitem__, labels)

    def fit_from_loader(self, load_rows: Callable[..., np.ndarray], labels: np.ndarray) -> Self:
        """Only the subsample is read into memory."""
        rng = np.random.default_rng(self.random_state)
        class_rows = (np.flatnonzero(labels == label) for label in np.unique(labels))
        rows = np.concatenate([rng.permutation(r)[:MAX_WINDOWS_PER_CLASS] for r in class_rows])
        return super().fit(load_rows(rows), labels[rows])  # type: ignore[misc]


class _Forest(_SubsamplingMixin, RandomForestClassifier):
    pass


class _SupportVectorMachine(_SubsamplingMixin, SVC):
    pass


def build_forest(**options: Any) -> RandomForestClassifier:
    """`options` are arguments of scikit-learn's `RandomForestClassifier`."""
    return _Forest(**options)


def build_svm(**options: Any) -> Pipeline:
    """`options` are arguments of scikit-learn's `SVC`, which gets standardized features."""
    return make_pipeline(StandardScaler(), _SupportVectorMachine(**options))
