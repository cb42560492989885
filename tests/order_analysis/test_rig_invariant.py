import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from bearingbench.bearings.faults import BEARING_FAULTS
from bearingbench.bearings.geometry import FaultOrders, Machine
from bearingbench.errors import UserError
from bearingbench.order_analysis.envelope import (
    compute_envelope_spectra,
    compute_normalized_spectrum,
)
from bearingbench.order_analysis.invariant import RigInvariantDetector, build_prior, load_prior
from bearingbench.order_analysis.invariant_features import (
    INVARIANT_FEATURES,
    compute_invariant_features,
)
from bearingbench.order_analysis.logistic import UNBOUNDED, compute_logits, fit_logistic
from bearingbench.simulation.fleet import simulate_fleet
from bearingbench.simulation.vibration import simulate_recording

MACHINE = Machine(12_000, 1800, FaultOrders.from_model("6205"))


@pytest.fixture(scope="module")
def fleet():
    """One window from each of 100 rigs of the fleet, which the prior was not trained on."""
    features, labels = [], []
    for signal in simulate_fleet(100, seed=5):
        window = signal.samples[None, : round(0.96 * signal.machine.rate)]
        features.append(compute_invariant_features(window, signal.machine))
        labels.append([fault in signal.faults for fault in BEARING_FAULTS])
    return np.concatenate(features), np.array(labels)


def compute_prior_logits(features, prior):
    return compute_logits(features, np.column_stack([prior[fault] for fault in BEARING_FAULTS]))


def test_features_are_independent_of_batch_gain_and_offset():
    windows = simulate_recording(MACHINE, ["ball"], 3, seed=1, strength=1).reshape(3, -1)
    expected = compute_invariant_features(windows, MACHINE)
    assert (expected.shape, expected.dtype) == ((3, len(INVARIANT_FEATURES)), np.float32)
    actual = compute_invariant_features(1e-6 * windows[1:2].astype(float) + 5, MACHINE)
    np.testing.assert_allclose(actual[0], expected[1], atol=2e-3)


@pytest.mark.parametrize(
    ("rate", "rpm", "length"),
    [(51_200, 600, 49_067), (200_000, 600, 11_500), (1000, 6000, 2048), (12_000, 60, 257)],
)
def test_features_are_finite_for_any_machine_and_for_silence(rate, rpm, length):
    windows = np.random.default_rng(0).standard_normal((2, length)) * [[1], [0]]
    features = compute_invariant_features(windows, Machine(rate, rpm, MACHINE.orders))
    assert features.shape == (2, len(INVARIANT_FEATURES))
    assert np.isfinite(features).all()


def test_edge_suppression_gives_stationary_noise_a_flat_low_order_spectrum():
    noise = np.random.default_rng(0).standard_normal((20, 11_500))
    spectrum, _ = compute_normalized_spectrum(noise)
    ratios = []
    for suppress_edges in (False, True):
        power = compute_envelope_spectra(spectrum, 11_500, MACHINE, 4, suppress_edges).power
        ratios.append(power[:, 0, -1, 4:20].mean() / power[:, 0, -1, 100:200].mean())
    assert ratios[0] > 2
    assert ratios[1] == pytest.approx(1, abs=0.4)


def test_bursts_without_a_comb_raise_only_the_ball_score():
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((8, 12_000))
    gains = np.repeat(rng.lognormal(0, 0.6, (8, 12)), 1000, axis=1)
    stationary, bursts = (
        compute_prior_logits(compute_invariant_features(windows, MACHINE), load_prior())
        for windows in (noise, gains * noise)
    )
    assert stationary.max() < 0
    assert bursts[:, 2].min() > stationary[:, 2].max()
    assert bursts[:, :2].max() < 0


def test_the_detector_transfers_to_unseen_rigs_and_restores_from_arrays(fleet):
    features, labels = fleet
    detector = RigInvariantDetector(BEARING_FAULTS).fit(features[:40], labels[:40])
    logits = detector.decision_function(features[40:])
    assert roc_auc_score(labels[40:], logits) > 0.88
    restored = RigInvariantDetector(BEARING_FAULTS)
    restored.load_arrays(detector.to_arrays())
    np.testing.assert_array_equal(restored.decision_function(features[40:]), logits)


def test_a_fault_without_training_windows_keeps_the_prior(fleet):
    features, labels = fleet
    rows = ~labels[:, 2]
    detector = RigInvariantDetector(["ball", "inner"]).fit(features[rows], labels[rows][:, [2, 0]])
    expected = compute_prior_logits(features, load_prior())
    logits = detector.decision_function(features)
    np.testing.assert_allclose(logits[:, 0], expected[:, 2])
    assert not np.allclose(logits[:, 1], expected[:, 0])


def test_another_fault_type_is_fitted_without_a_prior(fleet):
    features, labels = fleet
    detector = RigInvariantDetector(["spall"]).fit(features[:60], labels[:60, :1])
    assert roc_auc_score(labels[60:, 0], detector.decision_function(features[60:])[:, 0]) > 0.8


def test_another_representation_is_rejected():
    with pytest.raises(UserError, match="representation: rig-invariant"):
        RigInvariantDetector(BEARING_FAULTS).fit(np.zeros((4, 113)), np.eye(4, 3))


def test_a_rebuilt_prior_agrees_with_the_shipped_one(fleet, tmp_path):
    build_prior(tmp_path / "prior.json", rig_count=60)
    rebuilt, shipped = (
        compute_prior_logits(fleet[0], prior)
        for prior in (load_prior(tmp_path / "prior.json"), load_prior())
    )
    assert np.corrcoef(rebuilt.ravel(), shipped.ravel())[0, 1] > 0.95


def test_the_fit_with_a_prior_is_a_stationary_point_of_the_penalized_loss():
    rng = np.random.default_rng(0)
    features, prior = rng.normal(3, [1, 5], (200, 2)), np.array([2.0, -1.0, 7.0])
    labels = rng.random(200) < expit(features[:, 0] - 3)
    weights = fit_logistic(features, labels, {0: UNBOUNDED, 1: UNBOUNDED}, 0.1, prior)
    errors = expit(compute_logits(features, weights)) - labels
    gradient = errors @ features / 200 + 0.1 * features.var(axis=0) * (weights - prior)[:2]
    np.testing.assert_allclose([*gradient, errors.mean()], 0, atol=1e-3)
