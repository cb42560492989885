"""The mean over rigs, against the single-rig estimator."""

import numpy as np
import pytest

from bearingbench.evaluation.bearing_statistics import compute_bearing_statistics
from bearingbench.evaluation.rig_average import estimate_rig_average
from bearingbench.evaluation.scores import BinaryScores
from bearingbench.evaluation.uncertainty import estimate_score


def create_detector(rig, seed):
    """Three runs on a rig's 8 bearings, of 16 in all."""
    rng, bearings = np.random.default_rng(seed), np.arange(8).repeat(5)
    is_positive, offsets = bearings % 2 == 1, rng.normal(size=8)[bearings]
    return {
        run: compute_bearing_statistics(
            BinaryScores("A", np.arange(40), rng.normal(offsets + is_positive), is_positive),
            bearings + 8 * rig,
            16,
        )
        for run in range(3)
    }


def test_rigs_weigh_alike_whatever_their_detector_counts():
    first, second = [create_detector(0, 0), create_detector(0, 1)], [create_detector(1, 2)]
    actual = estimate_rig_average([first, second])
    # Listing the second rig's detector twice gives both rigs the same weight.
    expected = estimate_score([*first, *second, *second])
    assert actual.value == pytest.approx(expected.value)
    assert actual.standard_error == pytest.approx(expected.standard_error)
    assert actual.sample_size == expected.sample_size == 8
    assert 6 <= actual.degrees_of_freedom <= expected.degrees_of_freedom
