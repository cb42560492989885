import numpy as np
import pytest
from sklearn.metrics import f1_score

from bearingbench.evaluation.run_records import compute_typical_seconds
from bearingbench.evaluation.thresholds import select_threshold


@pytest.mark.parametrize("seed", range(3))
def test_the_threshold_has_the_highest_f1(seed):
    rng = np.random.default_rng(seed)
    labels = rng.random(80) < 0.3
    scores = np.round(2 * rng.normal(labels)) - 7  # With ties, and far from logit 0.
    expected = max(f1_score(labels, scores > value) for value in np.unique(scores))
    assert f1_score(labels, scores > select_threshold(scores, labels)) == expected


@pytest.mark.parametrize(
    ("scores", "labels", "expected"),
    [
        ([-5, 27], [0, 1], 0),
        ([2000, 4000], [0, 1], 3000),
        ([3, 3], [0, 1], 3),
        (range(101), [0] * 101, 95),
    ],
    ids=["saturated", "not logits", "constant", "no positives"],
)
def test_thresholds_in_degenerate_cases(scores, labels, expected):
    actual = select_threshold(np.array(scores, float), np.array(labels, bool))
    assert actual == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(
    ("seconds", "warm_up_count", "expected"),
    [([21.7, 0.4, 0.3], 0, 0.4), ([21.7, 21.0, 0.3], 2, 0.3), ([21.7, 9.0], 2, 9.0)],
)
def test_seconds_per_run_leave_out_warm_up(seconds, warm_up_count, expected):
    records = [{"seconds": x, "includes_warm_up": i < warm_up_count} for i, x in enumerate(seconds)]
    assert compute_typical_seconds(records) == expected
