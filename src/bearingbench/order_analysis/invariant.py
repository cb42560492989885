"""The `rig-invariant` estimator, and the pretraining of its prior on simulated rigs.

`python -m bearingbench.order_analysis.invariant` rebuilds the prior.
"""

import json
from pathlib import Path
from typing import Self

import numpy as np

from bearingbench.bearings.faults import BALL, BEARING_FAULTS
from bearingbench.order_analysis.invariant_features import (
    BURST_FEATURES,
    INVARIANT_FEATURES,
    compute_invariant_features,
)
from bearingbench.order_analysis.logistic import (
    NONNEGATIVE,
    NONPOSITIVE,
    UNBOUNDED,
    Bounds,
    compute_logits,
    fit_logistic,
)
from bearingbench.order_analysis.scorers import ArrayEstimator, check_representation
from bearingbench.simulation.pretraining import simulate_pretraining_rigs

PRIOR_PATH = Path(__file__).with_name("invariant_prior.json")
_WEIGHT_NAMES = (*INVARIANT_FEATURES, "bias")
PENALTY = 0.02
_PRETRAINING_PENALTY = 0.03


class RigInvariantDetector(ArrayEstimator):
    """One sign-constrained logistic regression per fault type on `INVARIANT_FEATURES`.

    Its weights are shrunk toward those pretrained on simulated rigs. A bearing fault that the
    training windows lack keeps the pretrained weights.
    """

    def fit(self, features: np.ndarray, labels: np.ndarray) -> Self:
        check_representation(features, "rig-invariant", len(INVARIANT_FEATURES))
        rows, priors = self.sample_rows(len(features)), load_prior()
        weights = [
            fit_logistic(features[rows], column, get_weight_bounds(f), PENALTY, priors.get(f))
            for f, column in zip(self.faults, np.asarray(labels, bool)[rows].T, strict=True)
        ]
        self._arrays = {"weights": np.column_stack(weights)}
        return self

    def decision_function(self, features: np.ndarray) -> np.ndarray:
        return compute_logits(features, self._arrays["weights"])


def load_prior(path: Path = PRIOR_PATH) -> dict[str, np.ndarray]:
    """Return per bearing fault the pretrained weights, in the layout of `fit_logistic`."""
    return {
        fault: np.array([weights.get(name, 0.0) for name in _WEIGHT_NAMES])
        for fault, weights in json.loads(path.read_text()).items()
    }


def build_prior(path: Path = PRIOR_PATH, rig_count: int = 2000, seed: int = 0) -> None:
    """Pretrain on `rig_count` simulated rigs, and write the nonzero weights to `path`."""
    rigs = [
        (compute_invariant_features(rig.windows, rig.machine), rig.labels)
        for rig in simulate_pretraining_rigs(rig_count, seed)
    ]
    features, labels = (np.concatenate(arrays) for arrays in zip(*rigs, strict=True))
    prior = {}
    for fault, column in zip(BEARING_FAULTS, labels.T, strict=True):
        bounds = get_weight_bounds(fault)
        weights = fit_logistic(features, column, bounds, _PRETRAINING_PENALTY).round(4)
        prior[fault] = {name: w for name, w in zip(_WEIGHT_NAMES, weights, strict=True) if w}
    path.write_text(json.dumps(prior, indent=2) + "\n")


def get_weight_bounds(fault: str) -> dict[int, Bounds]:
    """Restrict each weight to the sign that the physics of `fault` predicts."""
    if fault not in BEARING_FAULTS:
        return dict.fromkeys(range(len(INVARIANT_FEATURES)), UNBOUNDED)
    others = [other for other in BEARING_FAULTS if other != fault]
    increasing = [f"{fault}.{name}" for name in ("masked_comb", "extended_comb", "sidebands")]
    decreasing = [*(f"{other}.masked_comb" for other in others), "unexplained_peak"]
    unbounded = []
    if fault == BALL:
        # A ball defect often has no comb. It produces bursts, and few lines of any kind.
        increasing += [*BURST_FEATURES, "cage.comb", "max_impulsiveness"]
        decreasing += [*(f"{other}.depth" for other in others), "shaft.comb", "max_peak"]
    else:
        combs = ("comb", "uncorrected_comb", "third_highest", "min_of_first_two")
        increasing += [f"{fault}.{n}" for n in (*combs, "depth", "power_fraction", "dominance")]
        decreasing += [f"{fault}.order_error", "cage.comb"]
        unbounded += ["shaft.comb", "mean_impulsiveness"]
    groups = {NONNEGATIVE: increasing, NONPOSITIVE: decreasing, UNBOUNDED: unbounded}
    return {INVARIANT_FEATURES.index(n): bounds for bounds, names in groups.items() for n in names}


if __name__ == "__main__":
    build_prior()
