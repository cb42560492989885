from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import hilbert, periodogram
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from bearingbench.bearings.faults import BEARING_FAULTS
from bearingbench.bearings.geometry import FaultOrders, Machine
from bearingbench.order_analysis.envelope import (
    compute_band_edges,
    compute_envelope_spectra,
    compute_normalized_spectrum,
)
from bearingbench.order_analysis.features import FEATURES, compute_order_features
from bearingbench.order_analysis.logistic import NONNEGATIVE, UNBOUNDED, fit_logistic
from bearingbench.order_analysis.scorers import OrdersDetector
from bearingbench.order_analysis.segments import analyze_segment, compute_mean_spectra
from bearingbench.simulation.rig import simulate_rig
from bearingbench.simulation.vibration import simulate_recording

MACHINE = Machine(12_000, 1800, FaultOrders.from_model("6205"))
WINDOW_LENGTH = 11_500


def make_windows(samples, hop_length=6000):
    return np.lib.stride_tricks.sliding_window_view(samples, WINDOW_LENGTH)[::hop_length]


@pytest.fixture(scope="module")
def windows():
    return make_windows(
        simulate_recording(MACHINE, ["outer"], 2, seed=1, strength=1), hop_length=400
    )


@pytest.fixture(scope="module")
def rig():
    """Features, labels, and whether each window's bearing is held out."""
    signals = list(simulate_rig(seconds=1.5, seed=0))
    parts = [
        compute_order_features(make_windows(signal.samples), signal.machine) for signal in signals
    ]
    rows = [signal for signal, part in zip(signals, parts, strict=True) for _ in part]
    labels = np.array([[fault in row.faults for fault in BEARING_FAULTS] for row in rows])
    return np.concatenate(parts), labels, np.array([row.size in ("14", "") for row in rows])


def test_features_are_independent_of_the_batch(windows):
    batched = compute_order_features(windows, MACHINE)
    assert (batched.shape, batched.dtype) == ((len(windows), len(FEATURES)), np.float32)
    for row in (0, 13, len(windows) - 1):
        single = compute_order_features(windows[row : row + 1], MACHINE)[0]
        np.testing.assert_allclose(single, batched[row], atol=2e-3)


def test_gain_and_offset_change_only_the_level(windows):
    expected = compute_order_features(windows[:3], MACHINE)
    scaled = compute_order_features(1e-6 * windows[:3].astype(float) + 5, MACHINE)
    scaled[:, FEATURES.index("level")] -= np.log(1e-6)
    np.testing.assert_allclose(scaled, expected, atol=2e-3)


@pytest.mark.parametrize(
    ("rate", "rpm", "length"),
    [(12_000, 1800, 11_500), (200_000, 600, 11_500), (1000, 6000, 2048), (12_000, 60, 257)],
)
def test_features_are_finite_for_any_machine_and_for_silence(rate, rpm, length):
    windows = np.stack([np.random.default_rng(0).normal(size=length), np.zeros(length)])
    assert np.isfinite(compute_order_features(windows, replace(MACHINE, rate=rate, rpm=rpm))).all()


def test_the_envelope_spectrum_agrees_with_scipy():
    time = np.arange(12_000) / 12_000
    samples = np.random.default_rng(0).normal(size=len(time)) * (1 + 0.6 * np.sin(670 * time))
    spectrum, _ = compute_normalized_spectrum(samples[None])
    actual = compute_envelope_spectra(spectrum, len(time), MACHINE).power[0, 1, 4, ::2]

    low, high = compute_band_edges(MACHINE)[4]
    frequencies = np.arange(spectrum.shape[1])
    whitened = np.exp(1j * np.angle(spectrum[0])) * ((frequencies >= low) & (frequencies <= high))
    envelope = np.abs(hilbert(np.fft.irfft(whitened)))
    _, expected = periodogram(envelope / envelope.mean(), scaling="spectrum")
    actual, expected = np.sqrt(actual[1:600]), np.sqrt(expected[1:600] / 2)
    assert np.corrcoef(actual, expected)[0, 1] > 0.97
    assert actual.max() == pytest.approx(expected.max(), rel=0.05)


@pytest.mark.parametrize("seconds", [1, 10])
def test_noise_has_a_mean_snr_of_one(seconds):
    noise = np.random.default_rng(0).normal(size=12_000 * seconds)
    spectra = compute_mean_spectra(noise, 12_000, MACHINE)
    assert spectra.divide_by_background(spectra.power).mean() == pytest.approx(1, abs=0.05)


def test_the_actual_speed_and_fault_order_are_estimated():
    time = np.arange(24_000) / 12_000
    shaft_hz = 30 * 0.98
    samples = np.random.default_rng(0).normal(size=len(time))
    samples += sum(np.sin(2 * np.pi * k * shaft_hz * time) for k in range(1, 6))
    samples[np.rint(np.arange(0, 1.99, 1 / (3.585 * shaft_hz)) * 12_000).astype(int)] += 15
    segment = analyze_segment(samples, MACHINE)
    assert segment.speed.ratio == pytest.approx(0.98, abs=0.001)
    assert segment.search.combs["outer"].order[0] == pytest.approx(3.585, rel=0.002)


def test_logistic_fit_agrees_with_scikit_learn_and_respects_bounds():
    rng = np.random.default_rng(0)
    inputs = rng.normal(3, [1, 5, 1], (400, 3))
    labels = rng.random(400) < expit(inputs @ [1, -0.3, 1] - 5)
    standardized = (inputs - inputs.mean(0)) / inputs.std(0)
    reference = LogisticRegression(alpha=0.01 * 400, tol=1e-8).fit(standardized, labels)
    weights = fit_logistic(inputs, labels, dict.fromkeys(range(3), UNBOUNDED), penalty=0.01)
    expected = reference.decision_function(standardized)
    np.testing.assert_allclose(inputs @ weights[:-1] + weights[-1], expected, atol=0.01)
    bounded = fit_logistic(inputs, labels, {0: NONNEGATIVE, 1: NONNEGATIVE}, penalty=0.01)
    assert bounded[0] > 0
    assert list(bounded[1:3]) == [0, 0]


def test_the_detector_finds_faults_in_unseen_bearings_and_round_trips(rig):
    features, labels, held_out = rig
    detector = OrdersDetector(BEARING_FAULTS).fit(features[~held_out], labels[~held_out])
    logits = detector.decision_function(features[held_out])
    assert roc_auc_score(labels[held_out], logits) > 0.95
    assert len(np.unique(logits)) == logits.size

    restored = OrdersDetector(BEARING_FAULTS)
    restored.load_arrays(detector.to_arrays())
    np.testing.assert_array_equal(restored.decision_function(features[held_out]), logits)


@pytest.mark.parametrize(
    ("faults", "columns"),
    [(["outer"], [1]), (["outer", "inner"], [1, 0]), (["pitting", "outer"], [0, 1])],
)
def test_the_detector_accepts_any_fault_names_in_any_order(rig, faults, columns):
    features, labels, held_out = rig
    labels = labels[:, columns]
    detector = OrdersDetector(faults).fit(features[~held_out], labels[~held_out])
    assert roc_auc_score(labels[held_out], detector.decision_function(features[held_out])) > 0.9


def test_damage_is_detected_without_a_healthy_training_window(rig):
    features, labels, held_out = rig
    train = ~held_out & labels.any(axis=1)
    detector = OrdersDetector(BEARING_FAULTS).fit(features[train], labels[train])
    scores = expit(detector.decision_function(features[held_out])).mean(axis=1)
    assert roc_auc_score(labels[held_out].any(axis=1), scores) > 0.9
