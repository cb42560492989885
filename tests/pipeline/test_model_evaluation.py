"""Thresholds, test noise, cost, channels and memory limits, from settings to `load_results`."""

import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.io import wavfile
from sklearn.metrics import accuracy_score, precision_recall_fscore_support
from studies import write_rig

from bearingbench import Benchmark, UserError, load_results
from bearingbench.cli.plan_table import print_plan
from bearingbench.datasets.store import SignalStore
from bearingbench.diagnosis.trained import TrainedDetector
from bearingbench.evaluation.summary import summarize_runs
from bearingbench.features.noise import add_white_noise
from bearingbench.pipeline import footprint, limits
from bearingbench.protocols.split_files import read_split
from bearingbench.simulation.rig import simulate_rig
from bearingbench.storage.runs import read_logits, read_record
from bearingbench.study.state import State

FAULTS = ["inner", "outer"]
FOREST = {"estimator": "forest", "representation": "spectrum", "options": {"n_estimators": 5}}
NETWORK = {"network": "mine:build", "representation": "spectrum", "epochs": 1}
SOURCE = """
from torch import nn
def build(shape, outputs):
    return nn.Sequential(nn.Flatten(), nn.Dropout(), nn.Linear(shape[0] * shape[1], outputs))
"""


@pytest.fixture
def train(new_study):
    """Trains an experiment on a small rig, and returns its run set."""

    def train_experiment(name, settings, bearings=3):
        if not Path("rig").exists():
            rig = write_rig(Path("rig"), FAULTS, bearings)
            suite = {"set": {"dataset": "rig", "window": 512, "splits": 1}}
            new_study.change({"datasets": {"rig": rig}, "suites": {"small": suite}})
        new_study.change({"experiments": {name: settings}, "only": name})
        if not settings.get("external"):
            new_study.train_in_process()
        return new_study.plan().experiments[name]

    Path("mine.py").write_text(SOURCE)
    return train_experiment


@pytest.mark.parametrize(
    ("settings", "bearings", "method"),
    [
        (FOREST, 3, "highest F1 on held-out training bearings"),
        (FOREST, 2, "highest F1 on training windows"),
        (NETWORK, 3, "highest F1 on training windows"),
    ],
    ids=["estimator", "too few bearings", "network"],
)
def test_test_data_does_not_affect_thresholds(train, settings, bearings, method):
    first = train("first", settings, bearings)
    signals = SignalStore.load(first.signals.directory).table
    for name in signals["recording"][read_split(first.splits.directory, 0) == "test"]:
        rate, samples = wavfile.read(Path("rig", name))
        wavfile.write(Path("rig", name), rate, 50 * samples[:8000])
    runs = [run_set.get_run_directory(0) for run_set in (first, train("first", settings))]
    before, after = map(read_record, runs)
    assert len(read_logits(runs[0])) > len(read_logits(runs[1]))
    assert before["thresholds"] == after["thresholds"]
    assert before["threshold_methods"] == [method]


@pytest.mark.parametrize("settings", [FOREST, NETWORK], ids=["estimator", "network"])
def test_noise_is_scored_and_changes_no_clean_logit(train, new_study, settings):
    clean, noisy = train("clean", settings), train("noisy", settings | {"test_snr": [-10, 100]})
    pd.testing.assert_frame_equal(*(read_logits(r.get_run_directory(0)) for r in (clean, noisy)))
    results = load_results()
    np.testing.assert_allclose(
        results.read_logits("noisy", snr=100)[FAULTS], results.logits[FAULTS], atol=1e-3
    )
    assert not np.allclose(results.read_logits("noisy", snr=-10)[FAULTS], results.logits[FAULTS])
    metrics = summarize_runs(new_study.plan().experiment_runs).get_extra_metrics("noisy")
    assert list(metrics["auroc_by_snr"]) == ["100", "-10"]
    macro_auroc = results.metrics["macro_auroc"]["noisy"]
    assert metrics["auroc_by_snr"]["100"] == pytest.approx(macro_auroc, abs=1e-3)
    assert metrics["latency_ms"] > 0
    expected = (257 * 2, 2 * 256 * 2) if settings is NETWORK else (None, None)
    assert (metrics["parameter_count"], metrics["flops_per_window"]) == expected


def test_each_location_has_its_own_thresholds_and_noisy_logits(new_study):
    forest = FOREST | {"representation": "statistics", "window": 6000, "per_location": True}
    forest |= {"test_snr": 100, "tune": True, "grid": {"max_depth": [2]}}
    new_study.change({"experiments": {"trees": forest}, "only": "trees", "splits": 1})
    new_study.change({"simulated": {"seconds": 0.5}})
    new_study.train_in_process()
    results = load_results()
    assert results.scores.groupby("location")["threshold"].sum().nunique() == 2
    assert np.allclose(results.read_logits("trees", 100)[FAULTS], results.logits[FAULTS])


def test_noise_has_its_level_and_depends_only_on_the_signal():
    signals = list(simulate_rig(0.25, 0))[:6]
    whole, part = (SignalStore.build(items, 12_000) for items in (signals, signals[3:]))
    noise, part_noise = (add_white_noise(x, 10).samples - x.samples for x in (whole, part))
    assert np.array_equal(noise[-len(part_noise) :], part_noise)
    ratios = whole.samples.reshape(6, -1).var(1) / noise.reshape(6, -1).var(1)
    np.testing.assert_allclose(ratios, 10, rtol=0.1)
    assert np.abs(np.triu(np.corrcoef(noise.reshape(6, -1)), 1)).max() < 0.1


def test_submitted_decisions_match_scikit_learn(train, tmp_path, monkeypatch):
    train("mine", {"external": True})
    benchmark = Benchmark("mine")
    labels = benchmark.arrays(benchmark.cv.splits[0][1])[1]
    logits = np.random.default_rng(0).normal(labels).astype(np.float32)
    benchmark.submit(0, logits)
    metrics = load_results().metrics.loc["mine"]
    assert np.isnan(metrics["macro_f1"])
    assert "Pass `thresholds`" in metrics["f1_note"]
    with pytest.raises(UserError, match="one for each of"):
        benchmark.submit(0, logits, thresholds={"inner": 1})

    benchmark.submit(0, logits, thresholds={"outer": 0.25, "inner": 1})
    directory, predicted = Path.cwd(), logits > [1, 0.25]
    monkeypatch.chdir(tmp_path)
    results = load_results(directory)
    expected = precision_recall_fscore_support(labels, predicted, average=None)[:3]
    actual = results.scores.set_index("fault").loc[FAULTS, ["precision", "recall", "f1"]]
    np.testing.assert_allclose(actual.T, expected)
    assert results.scores["auroc"].mean() == pytest.approx(results.metrics["macro_auroc"]["mine"])
    assert results.metrics["macro_f1"]["mine"] == pytest.approx(expected[2].mean())
    assert results.metrics["exact_match"]["mine"] == pytest.approx(
        accuracy_score(labels, predicted)
    )
    counts = results.confusion.set_index(["actual", "predicted"])["window_count"]
    assert counts["healthy", "inner+outer"] == np.sum(~labels.any(1) & predicted.all(1))
    assert np.array_equal(results.logits[FAULTS], logits)


def test_channels_form_one_input(train, new_study):
    train("mine", {"external": True, "channels": [1, 0]})
    for path in Path("rig").glob("*.wav"):
        rate, samples = wavfile.read(path)
        wavfile.write(path, rate, np.column_stack([samples, samples[::-1]]))
    assert Benchmark("mine").arrays([3])[0].shape == (1, 2, 512)
    shared = {"channels": [1, 0], "test_snr": 0}
    assert read_record(train("trees", FOREST | shared).get_run_directory(0))["cost"]
    for representation, length in (("spectrum", 256), ("statistics", 24)):
        changes = {"representation": representation, "augment": {"gain": [0.5, 2]}}
        run = train("network", NETWORK | shared | changes).get_run_directory(0)
        assert read_record(run)["cost"]["parameter_count"] == 2 * (2 * length + 1)
    with pytest.raises(UserError, match=r"channels \['1', '0'\] together"):
        TrainedDetector(run)
    with pytest.raises(UserError, match="takes one channel"):
        new_study.plan(only="orders", experiments={"orders": shared})


def test_a_run_that_cannot_fit_stops_before_its_features(
    train, new_study, monkeypatch, capsys, caplog
):
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)
    train("mine", {"external": True})
    ridge = {"estimator": "sklearn.linear_model:RidgeClassifier", "representation": "spectrum"}
    overrides = {"only": "ridge", "experiments": {"ridge": ridge}}
    overrides["suites"] = {"small": {"set": {"overlap": 0.999}}}
    monkeypatch.setattr(footprint, "get_memory_limit", lambda mapped_bytes=0: 3.2e8)
    problem = r"ridge needs about 456 MB of memory.* 80,423 windows of 256 .*`overlap` from 0.999"
    print_plan(State(new_study.plan(**overrides)))
    assert re.search(r"ridge +0 +1 .* 456 MB +83 MB", capsys.readouterr().out)
    assert re.search(problem, caplog.text)
    with pytest.raises(UserError, match=problem):
        new_study.train_in_process(**overrides)
    monkeypatch.setattr(footprint, "get_free_disk_bytes", lambda: 1e6)
    with pytest.raises(UserError, match="82 MB of disk space"):
        new_study.train_in_process(**overrides)
    assert not list(Path("data").rglob("features.npy"))


def test_plan_tries_the_augmentation(train, new_study):
    train("mine", {"external": True})
    experiments = {"network": NETWORK | {"augment": "mine:build"}}
    with pytest.raises(UserError, match="`augment: mine:build` was called as"):
        print_plan(State(new_study.plan(only="network", experiments=experiments)))


def test_the_memory_limit_respects_cgroups_and_ulimit(tmp_path, monkeypatch):
    (tmp_path / "job/step").mkdir(parents=True)
    (tmp_path / "job/step/memory.max").write_text("max\n")
    (tmp_path / "job/memory.max").write_text("5000\n")
    (tmp_path / "cgroup").write_text("0::/job/step\n")
    monkeypatch.setattr(limits, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(limits, "_CGROUP_LIST", tmp_path / "cgroup")
    assert limits.get_memory_limit() == 5000
    monkeypatch.setattr("resource.getrlimit", lambda kind: (4000, 4000))
    monkeypatch.setattr("psutil.Process.memory_info", lambda self: SimpleNamespace(vms=500))
    assert limits.get_memory_limit(mapped_bytes=1000) == 2500
