"""The `Detector` interface, over every implementation."""

import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from bearingbench.bearings.faults import BEARING_FAULTS
from bearingbench.bearings.geometry import FaultOrders, Machine
from bearingbench.datasets.resample import center_and_resample, compute_ratio, resample_range
from bearingbench.diagnosis.detector import (
    BundledDetector,
    PipelineDetector,
    Recording,
)
from bearingbench.diagnosis.trained import TrainedDetector
from bearingbench.errors import UserError
from bearingbench.order_analysis.features import compute_order_features
from bearingbench.order_analysis.scorers import OrdersDetector
from bearingbench.simulation.rig import simulate_rig
from bearingbench.simulation.vibration import simulate_recording
from bearingbench.storage.models import ModelCard, save_model

MACHINE = Machine(16_000, 1800, FaultOrders.from_model("6205"))


def simulate_samples(*faults, seconds=2):
    return simulate_recording(MACHINE, faults, seconds, seed=1, strength=2)


def save_orders_model(path):
    signals = list(simulate_rig(seconds=1, seed=0))
    features = [compute_order_features(s.samples[None, :11_500], s.machine) for s in signals]
    labels = [[fault in signal.faults for fault in BEARING_FAULTS] for signal in signals]
    estimator = OrdersDetector(BEARING_FAULTS).fit(np.concatenate(features), np.array(labels))
    card = ModelCard(
        "estimator",
        "orders",
        {},
        "orders",
        11_500,
        12_000.0,
        list(BEARING_FAULTS),
        [0, 0, 0],
        "rig",
    )
    save_model(path, card, estimator.to_arrays())


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("run") / "model.safetensors"
    save_orders_model(path)
    return path


@pytest.fixture(scope="module", params=["bundled", "pipeline"])
def detector(request, model_path):
    return BundledDetector() if request.param == "bundled" else PipelineDetector(model_path)


@pytest.mark.parametrize("fault", ["inner", "outer"])
@pytest.mark.parametrize("stated_rpm", [1800, 1690])
def test_the_simulated_fault_has_the_highest_score(detector, fault, stated_rpm):
    recording = Recording(simulate_samples(fault), replace(MACHINE, rpm=stated_rpm))
    analysis = detector.analyze_recording(recording)
    assert list(analysis.scores) == detector.faults
    assert all(0 < score < 1 for score in analysis.scores.values())
    assert analysis.faults[0] == max(analysis.scores, key=analysis.scores.get) == fault


def test_analysis_is_deterministic_and_does_not_modify_the_samples(detector):
    samples = simulate_samples("outer")
    first, second = (detector.analyze_recording(Recording(samples, MACHINE)) for _ in range(2))
    assert first.scores == second.scores
    np.testing.assert_array_equal(samples, simulate_samples("outer"))


def test_analysis_is_small_and_has_the_speed_and_spectrum_of_the_faulty_segment(detector):
    healthy = simulate_samples(seconds=8)
    samples = np.concatenate([healthy, simulate_samples("outer", seconds=8), healthy])
    analysis = detector.analyze_recording(Recording(samples, replace(MACHINE, rpm=1830)))
    assert analysis.rpm == pytest.approx(MACHINE.rpm, rel=0.004)
    spectrum = analysis.envelope_spectrum
    peak_order = spectrum.axis[(spectrum.amplitudes * (spectrum.axis > 2)).argmax()]
    assert peak_order == pytest.approx(MACHINE.orders.bpfo, rel=0.01)
    assert len(pickle.dumps(analysis)) < 40_000


def test_a_baseline_withdraws_the_fault_that_it_also_has(detector):
    first, second = np.split(simulate_samples("outer", seconds=4), 2)
    baseline = detector.analyze_recording(Recording(first, MACHINE))
    analysis = detector.analyze_recording(Recording(second, MACHINE), baseline)
    assert baseline.faults == ["outer"]
    assert not analysis.is_damaged
    assert max(analysis.scores.values()) <= 0.5


TIME = np.arange(32_000) / MACHINE.rate
NOISE = np.random.default_rng(0).normal(size=len(TIME))


@pytest.mark.parametrize(
    ("samples", "reason"),
    [
        (np.rint(0.5 * NOISE + np.sin(2 * np.pi * 58 * TIME)), "standstill"),
        (5.0 * (TIME * 30 * 60 % 1 < 0.3) + 0.05 * NOISE, "tachometer"),
        (np.sin(2 * np.pi * 141 * TIME).astype(np.float32), "pure tones"),
        (np.sin(2 * np.pi * 50 * TIME) + 0.05 * NOISE, "a tone at 50 Hz"),
    ],
    ids=["standstill", "tachometer", "sine", "hum"],
)
def test_a_signal_that_is_not_vibration_has_a_reason_and_no_fault(detector, samples, reason):
    analysis = detector.analyze_recording(Recording(samples, MACHINE))
    assert not analysis.is_running
    assert not analysis.is_damaged
    assert max(analysis.scores.values()) < 0.5
    assert reason in analysis.warnings[0]
    assert analysis.indicators["rms"] == pytest.approx(samples.std())


def test_mains_spikes_at_a_fault_order_are_no_fault(detector):
    machine = Machine(MACHINE.rate, 1797, FaultOrders.from_model("6203"))
    samples = NOISE + np.sin(2 * np.pi * 29.95 * TIME) + 15 * (120 / MACHINE.rate > TIME * 120 % 1)
    analysis = detector.analyze_recording(Recording(samples, machine))
    assert analysis.is_running
    assert not analysis.is_damaged
    assert "120 Hz, as mains" in analysis.warnings[0]


def test_a_short_recording_is_a_user_error(detector):
    with pytest.raises(UserError, match=r"0\.1\d* s"):
        detector.analyze_recording(Recording(simulate_samples(seconds=0.1), MACHINE))


def test_a_fault_that_the_model_misses_is_a_warning(model_path, monkeypatch):
    monkeypatch.setattr(TrainedDetector, "score", lambda *_: np.full(3, -1.0))
    recording = Recording(simulate_samples("outer"), MACHINE)
    analysis = PipelineDetector(model_path).analyze_recording(recording)
    assert not analysis.faults
    assert analysis.warnings == ["unlike the model, the bundled detector finds: outer."]


def test_a_model_scores_a_recording_that_is_too_short_for_order_analysis(model_path):
    machine = replace(MACHINE, rpm=400)
    analysis = PipelineDetector(model_path).analyze_recording(Recording(NOISE[:16_000], machine))
    assert analysis.is_running
    assert analysis.rpm == 400
    assert all(0 < score < 1 for score in analysis.scores.values())


@pytest.mark.parametrize("rate", [12_000, 8_000, 48_000, 48_828])
def test_resampling_a_range_equals_resampling_the_whole_signal(rate):
    samples = (np.tile(NOISE, 4) + 3).astype(np.float32)
    expected, ratio = center_and_resample(samples, rate, 12_000), compute_ratio(rate, 12_000)
    for span in (range(900), range(15_001, 16_000), range(len(expected) - 700, len(expected))):
        actual = resample_range(samples, samples.mean(dtype=np.float64), ratio, span)
        np.testing.assert_array_equal(actual, expected[span])


def test_a_model_does_not_copy_a_long_recording(model_path):
    model, samples = TrainedDetector(model_path), np.tile(NOISE.astype(np.float32), 60)
    model.score(samples[:20_000], MACHINE)
    peaks = []
    for part in (samples[: len(samples) // 4], samples):
        tracemalloc.start()
        model.score(part, MACHINE)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < samples.nbytes / 2
