"""Trains the bundled detector on simulated rigs."""

from pathlib import Path

import numpy as np

from bearingbench.bearings.faults import BALL, BEARING_FAULTS
from bearingbench.diagnosis.scorer import SegmentScorer, compute_ball_evidence
from bearingbench.order_analysis.invariant import PENALTY, get_weight_bounds, load_prior
from bearingbench.order_analysis.logistic import NONNEGATIVE, compute_logits, fit_logistic
from bearingbench.order_analysis.segments import SEGMENT_FEATURES, analyze_segment
from bearingbench.simulation.field import simulate_field_recordings

TRAINING_SEED = 0
_FALSE_ALARM_RATE = 0.01
_MIN_LOGIT = np.log(2)  # Odds of two to one.


def build_bundled(path: Path, rig_count: int = 2000) -> None:
    """Train on `rig_count` simulated rigs, and save the scorer to `path`."""
    rows = [
        (analyze_segment(signal.samples, signal.machine).features, signal.faults)
        for signal in simulate_field_recordings(rig_count, TRAINING_SEED)
    ]
    fit_scorer(np.array([row for row, _ in rows]), [faults for _, faults in rows]).save(path)


def fit_scorer(features: np.ndarray, labels: list[frozenset[str]]) -> SegmentScorer:
    """A fault's threshold is the logit that `_FALSE_ALARM_RATE` of its negatives exceed.

    With 20 weights for thousands of rows, the training rows suffice for the thresholds.
    """
    priors, columns, thresholds = load_prior(), [], []
    for fault in BEARING_FAULTS:
        is_positive = np.array([fault in faults for faults in labels])
        bounds, mask = get_weight_bounds(fault), np.ones(len(labels), bool)
        if fault == BALL:
            bounds[SEGMENT_FEATURES.index("ball_humps")] = NONNEGATIVE
            del bounds[SEGMENT_FEATURES.index("max_peak")]  # The evidence accounts for it.
            pairs = zip(features, labels, strict=True)
            mask = np.array([compute_ball_evidence(row, bool(f - {BALL})) > 0 for row, f in pairs])
        added_weights = np.zeros(len(SEGMENT_FEATURES) + 1 - len(priors[fault]))
        prior = np.insert(priors[fault], -1, added_weights)
        weights = fit_logistic(features[mask], is_positive[mask], bounds, PENALTY, prior)
        logits = np.where(mask, compute_logits(features, weights), 0)
        columns.append(weights)
        thresholds.append(max(np.quantile(logits[~is_positive], 1 - _FALSE_ALARM_RATE), _MIN_LOGIT))
    return SegmentScorer(np.column_stack(columns), np.array(thresholds, float))
