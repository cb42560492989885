"""Estimators on the `orders` representation, composed of constrained logistic regressions."""

from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np

from bearingbench.bearings.faults import BEARING_FAULTS
from bearingbench.errors import UserError
from bearingbench.order_analysis.envelope import PREWHITENING_METHODS
from bearingbench.order_analysis.features import FEATURES, SHAPE_FEATURES
from bearingbench.order_analysis.harmonics import (
    COMB_FEATURES,
    FAMILIES,
    GLOBAL_FEATURES,
    HARMONIC_FEATURES,
)
from bearingbench.order_analysis.logistic import (
    NONNEGATIVE,
    UNBOUNDED,
    Bounds,
    compute_logits,
    fit_logistic,
)

_MAX_TRAINING_WINDOWS = 6000
_PENALTY = 0.01
_MAX_SHAPE_LOGIT = 2.0  # The spectral shape does not transfer between rigs.


class ArrayEstimator:
    def __init__(self, faults: Sequence[str], random_state: int = 0) -> None:
        self.faults = list(faults)
        self.random_state = random_state
        self._arrays: dict[str, np.ndarray] = {}

    def sample_rows(self, window_count: int) -> np.ndarray:
        """Select training windows. Adjacent windows overlap, so a subsample loses little."""
        permutation = np.random.default_rng(self.random_state).permutation(window_count)
        return permutation[:_MAX_TRAINING_WINDOWS]

    def to_arrays(self) -> dict[str, np.ndarray]:
        return dict(self._arrays)

    def load_arrays(self, arrays: dict[str, np.ndarray]) -> None:
        self._arrays = dict(arrays)


class OrdersDetector(ArrayEstimator):
    """Scores a fault type as P(damaged) x P(fault type | damaged).

    The first factor is fitted on all fault types together. The second uses only comb heights, so
    it cannot infer the type from the identity of a bearing.
    """

    def fit(self, features: np.ndarray, labels: np.ndarray) -> Self:
        check_representation(features, "orders", len(FEATURES))
        rows = self.sample_rows(len(features))
        features, labels = features[rows], np.asarray(labels, bool)[rows]
        is_damaged = labels.any(axis=1)
        if is_damaged.all():
            # Without healthy windows, damage is a comb higher than noise reaches (1.7).
            damage, shape = np.zeros((2, len(FEATURES) + 1))
            damage[list(_select_per_method(["max_comb"]))] = 4 / len(PREWHITENING_METHODS)
            damage[-1] = -4 * 1.7
        else:
            damage, shape = (
                fit_logistic(features, is_damaged, bounds, _PENALTY)
                for bounds in (
                    self._get_damage_bounds(),
                    _select_columns(["level", *SHAPE_FEATURES]),
                )
            )
        types = [
            fit_logistic(features[is_damaged], is_positive, _get_type_bounds(fault), _PENALTY)
            for fault, is_positive in zip(self.faults, labels[is_damaged].T, strict=True)
        ]
        context = features[:, len(HARMONIC_FEATURES) :]
        self._arrays = {
            "weights": np.column_stack([damage, shape, *types]),
            "context_range": np.stack([context.min(axis=0), context.max(axis=0)]),
        }
        return self

    def decision_function(self, features: np.ndarray) -> np.ndarray:
        features = np.array(features, np.float64)
        context = features[:, len(HARMONIC_FEATURES) :]
        # Another rig's level may be in another unit, so do not extrapolate.
        context[:] = np.clip(context, *self._arrays["context_range"])
        logits = compute_logits(features, self._arrays["weights"])
        damage = logits[:, :1] + _MAX_SHAPE_LOGIT * np.tanh(logits[:, 1:2] / _MAX_SHAPE_LOGIT)
        types = logits[:, 2:]
        # The logit of a product of two probabilities, in a form that does not saturate.
        return -np.logaddexp(np.logaddexp(-damage, -types), -damage - types)

    def _get_damage_bounds(self) -> dict[int, Bounds]:
        general = [f"whitened.{name}" for name in (*GLOBAL_FEATURES, "cage.comb", "shaft.comb")]
        combs = ["max_comb", *(f"{f}.masked_comb" for f in self.faults if f in BEARING_FAULTS)]
        return _select_columns([*general, "level"]) | _select_per_method(combs, NONNEGATIVE)


def check_representation(features: np.ndarray, name: str, column_count: int) -> None:
    """Raise `UserError` unless `features` has the shape of the representation `name`."""
    if features.shape[1:] != (column_count,):
        raise UserError(
            f"estimator='{name}' requires {column_count} features per window, not the shape "
            f"{features.shape[1:]}. Set `representation: {name}`."
        )


def _select_columns(names: Iterable[str], bounds: Bounds = UNBOUNDED) -> dict[int, Bounds]:
    return {FEATURES.index(name): bounds for name in names}


def _select_per_method(names: Iterable[str], bounds: Bounds = UNBOUNDED) -> dict[int, Bounds]:
    columns = (f"{method}.{name}" for name in names for method in PREWHITENING_METHODS)
    return _select_columns(columns, bounds)


def _get_type_bounds(fault: str) -> dict[int, Bounds]:
    if fault not in BEARING_FAULTS:
        return _select_columns(FEATURES)
    all_combs = (f"{family}.{name}" for family in FAMILIES for name in COMB_FEATURES)
    fault_combs = (f"{fault}.{name}" for name in (*COMB_FEATURES, "masked_comb"))
    return _select_per_method(all_combs) | _select_per_method(fault_combs, NONNEGATIVE)
