"""Fitting estimators: `orders`, and any scikit-learn classifier."""

import inspect
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bearingbench.errors import UserError
from bearingbench.features.compute import load_features
from bearingbench.imports import load_callable
from bearingbench.training.config import Recipe
from bearingbench.training.labeled_windows import LabeledWindows, SplitIndices
from bearingbench.training.latency import measure_latency_ms
from bearingbench.training.results import FitResult, Scorer

_MIN_PROBABILITY = 1e-12
_SEED_STRIDE = 100_003
_VALUES_PER_CHUNK = 1 << 23


class EstimatorTrainer:
    """A factory that takes `faults` gives one multi-label model; any other, a model per fault."""

    group_size = 1

    def __init__(
        self,
        recipe: Recipe,
        windows: LabeledWindows,
        features: np.ndarray,
        noisy_feature_directories: Mapping[float, Path] = {},
    ) -> None:
        self._recipe, self._windows, self._features = recipe, windows, features
        self._noisy_feature_directories = noisy_feature_directories
        self._labels, self._factory = windows.labels.astype(np.int8), load_callable(recipe.model)

    def fit(
        self,
        splits: Sequence[SplitIndices],
        label: str,
        checkpoint: Path,
        scorer: Scorer | None = None,
    ) -> list[FitResult]:
        (split,) = splits
        result = FitResult("CPU", "estimator")
        labels = self._labels[split.train]
        seed = (split.seed + _SEED_STRIDE * self._recipe.seed) % 2**32
        if "faults" in inspect.signature(self._factory).parameters:
            model = self._build_model(faults=self._windows.faults, random_state=seed)
            model = model.fit(self._features[split.train], labels)
            result.model = model.decision_function
            result.arrays = model.to_arrays() if hasattr(model, "to_arrays") else None
        else:
            models = [self._fit_binary(split.train, y, seed) for y in labels.T]
            result.model = partial(_predict_binary_logits, models)
        (logits,) = self.predict_logits([result.model], [split.test])
        if np.isfinite(logits).all():
            result.logits = logits
            result.scores = [scorer(split.test, logits)] if scorer else []
        return [result]

    def predict_logits(
        self, models: Sequence[Any], indices: Sequence[np.ndarray], snr: float | None = None
    ) -> list[np.ndarray]:
        (predict,), (rows,) = models, indices
        features = self._features
        if snr is not None:
            features = load_features(self._noisy_feature_directories[snr])
        chunks = np.array_split(rows, 1 + len(rows) * features[0].size // _VALUES_PER_CHUNK)
        return [np.concatenate([predict(features[chunk]) for chunk in chunks])]

    def measure_cost(self, model: Any) -> dict[str, float]:
        return {"latency_ms": measure_latency_ms(self._windows, self._recipe.representation, model)}

    def _build_model(self, **arguments: Any) -> Any:
        try:
            return self._factory(**(arguments | self._recipe.options))
        except TypeError as error:
            raise UserError(f"{self._recipe.model} rejects its `options`: {error}") from error

    def _fit_binary(self, rows: np.ndarray, y: np.ndarray, seed: int) -> Any:
        from sklearn.dummy import DummyClassifier

        # A fault type can be absent from one location's share of the training set.
        model = self._build_model() if y.min() < y.max() else DummyClassifier()
        if not hasattr(model, "get_params"):
            raise UserError(
                f"{self._recipe.model} must return a scikit-learn classifier, not "
                f"{type(model).__name__}. A torch model goes under `network`, not `estimator`."
            )
        unseeded = [
            k for k, v in model.get_params().items() if k.endswith("random_state") and v is None
        ]
        model.set_params(**dict.fromkeys(unseeded, seed))
        flat = self._features.reshape(len(self._features), -1)
        if hasattr(model, "fit_from_loader"):
            model.fit_from_loader(lambda positions: flat[rows[positions]], y)
        else:
            model.fit(flat[rows], y)
        return model


def _predict_binary_logits(models: Sequence[Any], features: np.ndarray) -> np.ndarray:
    flat, columns = features.reshape(len(features), -1), []
    for model in models:
        if hasattr(model, "decision_function"):
            columns.append(model.decision_function(flat))
            continue
        probability = model.predict_proba(flat) @ model.classes_.astype(float)
        probability = probability.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
        columns.append(np.log(probability / (1 - probability)))
    return np.column_stack(columns)
