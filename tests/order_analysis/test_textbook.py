import numpy as np
import pytest

from bearingbench.bearings.faults import BEARING_FAULTS
from bearingbench.bearings.geometry import FaultOrders, Machine
from bearingbench.errors import UserError
from bearingbench.order_analysis.textbook import EnvelopeRule, compute_envelope_peaks

ORDERS = FaultOrders.from_model("6205")


@pytest.mark.parametrize("rate", [12_000, 51_200])
def test_the_rule_reports_only_the_modulating_fault_frequency(rate):
    seconds = np.arange(rate) / rate
    orders = np.array([ORDERS.bpfi, ORDERS.bpfo, 2 * ORDERS.bsf, 0])[:, None]
    carrier = np.cos(np.pi * 30 * orders * seconds) ** 16 * np.sin(2 * np.pi * 3000 * seconds)
    windows = np.random.default_rng(0).standard_normal((4, rate)) + 4 * carrier * (orders > 0)
    features = compute_envelope_peaks(windows, Machine(rate, 1800, ORDERS))
    logits = EnvelopeRule(BEARING_FAULTS).decision_function(features)
    np.testing.assert_array_equal(logits[:3].argmax(axis=1), [0, 1, 2])
    assert logits.diagonal().min() > 0 > logits[3].max()


@pytest.mark.parametrize(("rate", "rpm", "length"), [(1000, 6000, 2048), (12_000, 60, 257)])
def test_scores_are_finite_for_any_machine_and_for_silence(rate, rpm, length):
    windows = np.random.default_rng(0).standard_normal((2, length)) * [[1], [0]]
    features = compute_envelope_peaks(windows, Machine(rate, rpm, ORDERS))
    assert np.isfinite(EnvelopeRule(BEARING_FAULTS).decision_function(features)).all()


def test_columns_follow_the_fault_names_and_ignore_the_labels():
    features = np.array([[8.0, 2.0, 4.0], [1.0, 16.0, 4.0]])
    rule = EnvelopeRule(["outer", "cage", "inner"]).fit(features, np.ones((2, 3)))
    np.testing.assert_allclose(
        4 * np.exp(rule.decision_function(features)), [[2, 1, 8], [16, 1, 1]]
    )


def test_another_representation_is_rejected():
    with pytest.raises(UserError, match="representation: envelope"):
        EnvelopeRule(BEARING_FAULTS).fit(np.zeros((4, 1, 3)), np.eye(4, 3))
