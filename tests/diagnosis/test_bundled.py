import re
import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy.io import loadmat
from scipy.signal import resample_poly

from bearingbench.bearings.geometry import FaultOrders, Machine
from bearingbench.diagnosis.baseline import apply_baseline, combine_baselines
from bearingbench.diagnosis.bundled import build_bundled
from bearingbench.diagnosis.detector import BundledDetector, Recording
from bearingbench.diagnosis.scorer import BUNDLED_MODEL, SegmentScorer
from bearingbench.errors import UserError

MACHINE = Machine(20_000, 1500, FaultOrders.from_geometry(11, 0.2, 1))


@pytest.fixture(scope="module")
def detector():
    return BundledDetector()


def synthesize_signal(faults, machine=MACHINE, seconds=2.0, gain=8, speed=None, has_shaft=True):
    """Decaying bursts over noise, gear mesh and mains. It shares no code with the simulator.

    A fault is a name, an order or an array of shaft angles. `speed` maps time to relative speed.
    """
    rng = np.random.default_rng(0)
    time = np.arange(int(seconds * machine.rate)) / machine.rate
    speeds = machine.rpm / 60 * (speed(time) if speed else np.ones(len(time)))
    revolutions, orders = np.cumsum(speeds) / machine.rate, machine.orders
    angle = 2 * np.pi * revolutions
    samples = rng.normal(size=len(time))
    if has_shaft:
        samples += 2 * np.sin(angle) + np.sin(2 * np.pi * 100 * time)
        samples += 3 * (1 + 0.5 * np.sin(angle)) * np.sin(31 * angle)
    burst_time = np.arange(int(0.005 * machine.rate)) / machine.rate
    burst = gain * np.exp(-900 * burst_time) * np.sin(2 * np.pi * 2800 * burst_time)
    orders_and_modulations = {
        "inner": (orders.bpfi, 1),
        "outer": (orders.bpfo, 0),
        "ball": (2 * orders.bsf, orders.ftf),
    }
    for fault in faults:
        impacts, modulation = fault, 0
        if not isinstance(fault, np.ndarray):
            order, modulation = orders_and_modulations.get(fault, (fault, 0))
            impacts = np.cumsum(rng.normal(1, 0.01, int(order * revolutions[-1]))) / order
        for impact in impacts[impacts < revolutions[-len(burst) - 1]]:
            start = np.searchsorted(revolutions, impact)
            load = 0.6 + 0.4 * np.cos(2 * np.pi * modulation * impact)
            samples[start : start + len(burst)] += load * burst
    return samples


def analyze_signal(detector, samples, machine=MACHINE, baseline=None):
    return detector.analyze_recording(Recording(samples, machine), baseline)


def compute_logits(detector, samples, machine=MACHINE):
    return list(analyze_signal(detector, samples, machine).margins.values())


def detect_faults(detector, samples, machine=MACHINE):
    faults = analyze_signal(detector, samples, machine).faults
    return sorted(faults, key=detector.faults.index)


@pytest.mark.parametrize("faults", [[], ["inner"], ["outer"], ["ball"]])
@pytest.mark.parametrize(("rate", "rpm"), [(8000, 600), (20_000, 1500), (200_000, 3000)])
def test_faults_are_detected_at_a_misstated_speed(detector, faults, rate, rpm):
    machine = replace(MACHINE, rate=rate, rpm=rpm)
    samples = synthesize_signal(faults, machine, seconds=1)
    assert detect_faults(detector, samples, replace(machine, rpm=1.015 * rpm)) == faults


@pytest.mark.parametrize("faults", [["inner", "outer"], ["inner", "ball"], ["outer", "ball"]])
def test_both_faults_of_a_compound_bearing_are_detected(detector, faults):
    assert detect_faults(detector, synthesize_signal(faults)) == faults


@pytest.mark.parametrize("fault", ["inner", "outer", "ball"])
@pytest.mark.parametrize("stated_rpm", [1360, 1640])
def test_the_speed_is_estimated_far_from_the_stated_one(detector, fault, stated_rpm):
    # BPFO and 2 x BSF of this bearing are 9% apart, as far as the stated speed is off.
    samples = synthesize_signal([fault])
    analysis = analyze_signal(detector, samples, replace(MACHINE, rpm=stated_rpm))
    assert analysis.faults == [fault]
    assert analysis.rpm == pytest.approx(MACHINE.rpm, rel=0.002)
    assert "estimated speed" in analysis.warnings[0]


def test_noise_keeps_the_stated_speed(detector):
    analysis = analyze_signal(detector, synthesize_signal([], has_shaft=False))
    assert (analysis.rpm, analysis.warnings, analysis.is_damaged) == (MACHINE.rpm, [], False)
    assert "confirm the speed" in analysis.findings[0]


@pytest.mark.parametrize("faults", [[], ["inner"], ["outer"], ["ball"]])
@pytest.mark.parametrize(
    "speed",
    [lambda time: 0.92 + 0.04 * time, lambda time: 1 + 0.08 * np.sin(np.pi * time / 2)],
    ids=["ramp", "oscillation"],
)
def test_drift_is_tracked_and_reported(detector, faults, speed):
    analysis = analyze_signal(detector, synthesize_signal(faults, seconds=4, speed=speed))
    assert analysis.faults == faults
    if faults:
        (warning,) = analysis.warnings
        extremes = [float(rpm) for rpm in re.findall(r"\d+", warning)]
        assert extremes == pytest.approx([1380, 1620], rel=0.015)


def test_two_equally_good_speeds_name_neither_fault(detector):
    samples = synthesize_signal(["outer"], has_shaft=False)
    analysis = analyze_signal(detector, samples, replace(MACHINE, rpm=1440))
    assert analysis.is_damaged
    assert not analysis.faults
    assert max(analysis.scores.values()) <= 0.5
    assert re.search(r"ambiguous.*outer at 1[45]\d\d rpm", " ".join(analysis.findings))


def test_random_impacts_are_damage_without_a_type(detector):
    angles = np.random.default_rng(1).uniform(0, 50, 40)
    analysis = analyze_signal(detector, synthesize_signal([angles], gain=60))
    assert analysis.is_damaged
    assert not analysis.faults
    assert "without a type" in analysis.findings[0]


def test_one_knock_or_a_change_of_level_is_no_damage(detector):
    knock = synthesize_signal([np.array([20.0])], gain=300)
    step = synthesize_signal([]) * np.repeat([0.1, 1], [32_000, 8000])
    for samples in (knock, step):
        analysis = analyze_signal(detector, samples)
        assert analysis.indicators["kurtosis"] > 5
        assert not analysis.is_damaged


@pytest.mark.parametrize("impacts_per_revolution", [1, 2, 3, 5])
def test_impacts_at_a_shaft_harmonic_near_a_fault_order_are_the_shafts(
    detector, impacts_per_revolution
):
    machine = Machine(20_000, 1480, FaultOrders.from_model("6203"))  # BPFO 3.05, BPFI 4.95.
    angles = np.arange(0.1, 100, 1 / impacts_per_revolution)
    samples = synthesize_signal([angles], machine, seconds=4, gain=40)
    analysis = analyze_signal(detector, samples, machine)
    assert not analysis.is_damaged
    assert "repeat with the shaft" in " ".join(analysis.findings)


def test_another_bearings_lines_are_listed_in_hertz_and_orders(detector):
    analysis = analyze_signal(detector, synthesize_signal([5.7]))
    assert not analysis.faults
    assert analysis.unexplained_hz[:2] == pytest.approx([142.5, 285], rel=0.005)
    assert re.search(r"142\.\d Hz \(5\.(69|70|71)x\)", analysis.findings[-1])
    assert analyze_signal(detector, synthesize_signal(["inner"])).unexplained_hz == []


def test_shaft_harmonics_and_cage_lines_are_findings_and_no_faults(detector):
    time = np.arange(80_000) / MACHINE.rate
    modulation = 1 + 0.2 * np.sin(2 * np.pi * 25 * MACHINE.orders.ftf * time)
    samples = modulation * synthesize_signal([], seconds=4, has_shaft=False)
    samples += np.sin(2 * np.pi * 25 * time) + 2 * np.sin(2 * np.pi * 50 * time)
    analysis = analyze_signal(detector, samples)
    assert not analysis.is_damaged
    shaft, cage = analysis.findings[-2:]
    assert re.search(r"1x \(25 Hz, 1\d% .*2x \(50 Hz, 5\d%", shaft)
    assert "10 Hz" in cage


def test_line_strengths_scale_with_the_gain_and_grow_with_the_fault(detector):
    weak, strong = (synthesize_signal(["outer"], gain=gain) for gain in (3, 9))
    strengths = [analyze_signal(detector, x).line_strengths for x in (weak, 10 * weak, strong)]
    assert strengths[1]["outer"] == pytest.approx(10 * strengths[0]["outer"], rel=1e-3)
    assert strengths[2]["outer"] > 2 * strengths[0]["outer"] > 4 * strengths[0]["inner"]


def test_a_baseline_at_another_speed_withdraws_only_the_lines_that_it_has(detector):
    baseline = analyze_signal(detector, synthesize_signal(["outer", 5.7], gain=6))
    assert baseline.faults == ["outer"]
    assert baseline.unexplained_hz
    machine = replace(MACHINE, rpm=1750)
    for faults, gain, expected in (
        (["outer", 5.7], 6, []),
        (["inner"], 6, ["inner"]),
        (["outer"], 30, ["outer"]),
    ):
        samples = synthesize_signal(faults, machine, gain=gain)
        analysis = analyze_signal(detector, samples, machine, baseline)
        assert (analysis.faults, analysis.is_damaged) == (expected, bool(expected))
        assert analysis.unexplained_hz == []


def test_a_baseline_names_weak_lines_that_have_grown(detector):
    healthy = np.split(synthesize_signal([], seconds=10), 10)
    analyses = [analyze_signal(detector, samples) for samples in healthy]
    standstill = analyze_signal(detector, np.rint(healthy[0] / 10))
    baseline = combine_baselines([standstill, *analyses[:5]])
    assert baseline.recording_count == 5
    assert not any(apply_baseline(analysis, baseline).is_damaged for analysis in analyses[5:])
    weak = analyze_signal(detector, synthesize_signal(["outer"], seconds=1, gain=1.5))
    assert not weak.faults
    assert apply_baseline(weak, baseline).faults == ["outer"]
    with pytest.raises(UserError, match="running machine"):
        combine_baselines([standstill])


def test_a_standstill_within_a_recording_is_left_out(detector):
    running = synthesize_signal(["outer"], seconds=12.5)
    analysis = analyze_signal(detector, np.concatenate([running, np.zeros(len(running))]))
    assert analysis.faults == ["outer"]
    assert "50% of the samples are left out" in analysis.warnings[0]


def test_logits_are_invariant_to_unit_offset_and_sample_rate(detector):
    samples = synthesize_signal(["inner"])
    expected = compute_logits(detector, samples, MACHINE)
    for changed in (1e-9 * samples, 1000 - 3e4 * samples, (500 * samples).astype(np.int16)):
        np.testing.assert_allclose(compute_logits(detector, changed, MACHINE), expected, atol=0.05)
    upsampled = compute_logits(
        detector, resample_poly(samples, 3, 1), replace(MACHINE, rate=60_000)
    )
    np.testing.assert_allclose(upsampled, expected, atol=1.5)


def test_errors_state_the_minimum_duration_and_sample_rate(detector):
    with pytest.raises(UserError, match=r"too short.*at least 0\.32 s"):
        compute_logits(detector, synthesize_signal([], seconds=0.3), MACHINE)
    with pytest.raises(UserError, match=r"too low.*at least 132\d Hz"):
        compute_logits(detector, synthesize_signal([]), replace(MACHINE, rate=1000))


def test_a_long_recording_is_analyzed_completely_in_constant_memory(detector):
    healthy, damaged = synthesize_signal([], seconds=16), synthesize_signal(["outer"], seconds=16)
    samples = np.concatenate([healthy] * 9 + [damaged] * 2, dtype=np.float32)
    peaks = []
    for part, faults in ((samples[:500_000], []), (samples, ["outer"])):
        tracemalloc.start()
        assert detect_faults(detector, part) == faults
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_scoring_imports_no_slow_library():
    slow_modules = "{'torch', 'pandas', 'sklearn', 'matplotlib', 'scipy.signal', 'scipy.optimize'}"
    code = (
        f"import sys, bearingbench.diagnosis.detector; assert not {slow_modules} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    assert BUNDLED_MODEL.stat().st_size < 500_000


def test_a_rebuilt_detector_detects_a_fault(tmp_path):
    path = tmp_path / "rebuilt.safetensors"
    build_bundled(path, rig_count=20)
    assert (SegmentScorer.load(path).thresholds > 0).all()
    machine = replace(MACHINE, orders=FaultOrders.from_model("6203"))
    samples = synthesize_signal(["outer"], machine)
    assert detect_faults(BundledDetector(path), samples, machine) == ["outer"]


def test_hit_sm_recordings_are_classified(detector, recordings):
    paths = sorted((recordings / "hit-sm").glob("*.mat"))
    assert len(paths) == 21
    for path in paths:
        (samples,) = (value for name, value in loadmat(path).items() if not name.startswith("__"))
        machine = Machine(51_200, float(path.stem.split("_")[1]), FaultOrders.from_model("6205"))
        faults = detect_faults(detector, samples.ravel(), machine)
        fault = {"IR": "inner", "OR": "outer"}.get(path.name[:2])
        assert faults == ([fault] if fault else []), path.name


def test_mfpt_recordings_are_classified(detector, recordings):
    machine = Machine(48_828, 1500, FaultOrders(4.755, 3.245, 2.5564, 0.4056))
    paths = sorted((recordings / "mfpt").glob("*.mat"))
    assert len(paths) == 14
    for path in paths:
        samples = loadmat(path, simplify_cells=True)["bearing"]["gs"]
        for rpm in (1500, 1395):
            faults = detect_faults(detector, samples, replace(machine, rpm=rpm))
            assert faults == [path.name[:5].lower()], path.name
