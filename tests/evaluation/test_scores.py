import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.metrics import roc_auc_score, roc_curve

from bearingbench.evaluation.bearing_statistics import (
    compute_bearing_statistics,
    compute_leave_one_out_aurocs,
)
from bearingbench.evaluation.scores import (
    TPR_GRID,
    BinaryScores,
    compute_any_fault_logit,
    compute_macro_auroc,
    iter_detectors,
)


def create_tied_detector(seed, row_count=60):
    is_positive = np.arange(row_count) % 3 == 0
    scores = np.random.default_rng(seed).normal(is_positive).round(1)
    return BinaryScores("A", np.arange(row_count), scores, is_positive)


@given(st.integers(0, 1000))
def test_auroc_and_roc_match_scikit_learn(seed):
    detector = create_tied_detector(seed)
    assert detector.auroc == pytest.approx(roc_auc_score(detector.is_positive, detector.scores))
    fpr, tpr, _ = roc_curve(detector.is_positive, detector.scores, drop_intermediate=False)
    expected = [fpr[tpr >= target - 1e-9].min() for target in TPR_GRID]
    np.testing.assert_allclose(detector.compute_roc(), expected, atol=1e-12)


def test_detection_ranks_by_mean_probability_without_saturating():
    logits = np.random.default_rng(0).normal(0, 3, (50, 3))
    np.testing.assert_allclose(expit(compute_any_fault_logit(logits)), expit(logits).mean(axis=1))
    extremes = np.array([[-90.0] * 3, [-80.0] * 3, [80.0] * 3, [90.0] * 3])
    assert (np.diff(compute_any_fault_logit(extremes)) > 0).all()


def test_nan_logits_are_rejected():
    logits = pd.DataFrame({"location": "A", "y_ball": [0, 1], "ball": [0.0, np.nan]})
    with pytest.raises(ValueError, match="finite"):
        compute_macro_auroc(logits)


@pytest.mark.parametrize(
    ("score_groups", "expected"),
    [(("rig", "location"), [("A", 1.0)] * 2), (("location",), [("A", 0.75)])],
)
def test_auroc_never_ranks_across_score_groups(score_groups, expected):
    logits = pd.DataFrame(
        {"rig": [0, 0, 1, 1], "location": "A", "y_ball": [0, 1, 0, 1], "ball": [0.0, 1, 2, 3]}
    )
    detectors = [d for (_, fault), d in iter_detectors(logits, score_groups) if fault == "ball"]
    assert [(detector.location, detector.auroc) for detector in detectors] == expected


@given(st.integers(0, 1000))
def test_leave_one_out_matches_scoring_without_the_bearing(seed):
    detector = create_tied_detector(seed)
    bearing_indices = np.random.default_rng(seed).integers(0, 5, len(detector.scores))
    statistics = compute_bearing_statistics(detector, bearing_indices, 5)
    expected = [
        roc_auc_score(detector.is_positive[mask], detector.scores[mask])
        for mask in bearing_indices != np.arange(5)[:, None]
    ]
    np.testing.assert_allclose(compute_leave_one_out_aurocs({0: statistics}), expected)
