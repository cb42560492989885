"""Several simulated rigs, from their manifests to the report."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import wavfile
from sklearn.metrics import roc_auc_score
from studies import MACHINE

from bearingbench import Benchmark
from bearingbench.diagnosis.trained import TrainedDetector
from bearingbench.errors import UserError
from bearingbench.evaluation.summary import summarize_runs
from bearingbench.pipeline.build import ensure_built
from bearingbench.pipeline.migrate import prepare_plan
from bearingbench.report.build import build_report
from bearingbench.simulation.vibration import simulate_recording
from bearingbench.storage.models import MODEL_FILE, load_model
from bearingbench.study.loading import load_settings
from bearingbench.study.prune import list_reachable_plans
from bearingbench.study.settings import Suite

FAULTS = ("inner", "outer", "ball")
ORDERS = {"estimator": "orders", "representation": "orders", "window": 6000, "overlap": 0}
RIGS = {
    "a": (12_000, FAULTS),
    "b": (25_600, FAULTS[:2]),
    "c": (20_000, FAULTS),
    "d": (16_000, FAULTS[:1]),
}


def write_simulated_rig(name, rate, faults, seed):
    """All rigs use the same file and bearing names."""
    Path(name).mkdir(exist_ok=True)
    lines = ["file,rpm,bearing,faults,model"]
    for fault in (*faults, "healthy"):
        for bearing in (f"{fault}1", f"{fault}2"):
            present = [fault] * (fault in FAULTS)
            machine = replace(MACHINE, rate=rate)
            samples = simulate_recording(machine, present, 1.0, seed + len(lines), strength=0.3)
            wavfile.write(f"{name}/{bearing}.wav", rate, samples.astype(np.float32))
            lines.append(f"{bearing}.wav,{MACHINE.rpm},{bearing},{fault},6205")
    Path(name, "manifest.csv").write_text("\n".join(lines))
    return {"manifest": f"{name}/manifest.csv", "rig": name, "credit": f"Laboratory {name}."}


@pytest.fixture
def study(new_study):
    datasets = {n: write_simulated_rig(n, *RIGS[n], 100 * i) for i, n in enumerate(RIGS)}
    suite = {"experiments": ["mine"], "set": {"splits": 2, "overlap": 0}}
    new_study.change({"datasets": datasets, "rigs": ["a", "b", "c"], "test_rigs": ["d"]})
    new_study.change({"suite": "rigs", "suites": {"rigs": suite}, "experiments": {"mine": ORDERS}})
    return new_study


def configure_experiment(study, **settings):
    suites = {"own": {"experiments": ["other"]}}
    study.change({"suite": "own", "suites": suites, "experiments": {"other": ORDERS | settings}})


def list_runs(study, name):
    return list(study.plan().experiments[name].run_directories.values())


def compute_rig_aurocs(runs):
    rows = [
        (rig, fault, roc_auc_score(windows[f"y_{fault}"], windows[fault]))
        for run in runs
        for rig, windows in pd.read_parquet(run / "logits.parquet").groupby("rig")
        for fault in FAULTS
        if windows[f"y_{fault}"].nunique() == 2
    ]
    return pd.DataFrame(rows).groupby([0, 1])[2].mean().groupby(0).mean().to_dict()


def test_the_suite_reports_every_model_on_every_rig(study, tmp_path):
    assert study.train_in_process() == {"mine", "mine+a", "mine+b", "mine+c"}
    runs, plan = list_runs(study, "mine"), study.plan()
    tested = [set(pd.read_parquet(run / "logits.parquet")["rig"]) for run in runs]
    assert tested == [{"a"}, {"b"}, {"c"}, {"d"}]
    (report := tmp_path / "report").mkdir()
    build_report(plan.experiment_runs, summarize_runs(plan.experiment_runs), {}, report)

    metrics, expected = json.loads((report / "metrics.json").read_text()), compute_rig_aurocs(runs)
    assert len(set(expected.values())) > 1
    assert metrics["mine"]["auroc_by_rig"] == pytest.approx(expected)
    assert metrics["mine"]["macro_auroc"] == pytest.approx(np.mean(list(expected.values())))
    assert not metrics["mine"]["leaky"]
    scores = pd.read_csv(report / "runs.csv").query("experiment == 'mine'")
    assert scores.groupby("rig").size().to_dict() == {"a": 3, "b": 2, "c": 3, "d": 1}
    table = pd.read_csv(report / "tables/rigs.csv")
    columns = [f"{rig} {kind}" for rig in "abc" for kind in ("within-rig", "cross-rig")]
    assert list(table) == ["Model", "All rigs cross-rig", *columns, "d cross-rig"]
    assert table.iloc[0, 1:].str.fullmatch(r"[\d.]+ \([\d.]+ to [\d.]+\)").all()
    assert table.loc[0, "b cross-rig"].startswith(f"{100 * expected['b']:.1f}")
    for path in report.glob("tables/scores*.csv"):
        assert pd.read_csv(path, keep_default_na=False).ne("").all(axis=None)
    assert (report / "figures/rigs.png").exists()
    assert "Recordings of d: Laboratory d." in (report / "report.html").read_text()


def test_a_rig_with_one_bearing_in_a_class_is_left_out_of_comparisons(study):
    manifest = Path("d/manifest.csv")
    manifest.write_text(manifest.read_text().replace(",inner2,", ",inner1,"))
    configure_experiment(study, dataset=["a", "b"], test_dataset="d", protocol="cross-rig")
    twin = ORDERS | {"dataset": ["a", "b"], "test_dataset": "d", "protocol": "cross-rig"}
    study.change({"experiments": {"twin": twin | {"window": 3000}}, "only": ["other", "twin"]})
    study.train_in_process()
    summary = summarize_runs(study.plan().experiment_runs)
    (comparison,) = summary.comparisons.itertuples()
    means = summary.rigs.query("rig != 'd'").groupby("experiment")["macro_auroc"].mean()
    expected = means[comparison.experiment] - means[comparison.other]
    assert comparison.difference == pytest.approx(expected)
    assert 0 < comparison.p_value <= 1


def test_a_held_out_rig_affects_neither_the_model_nor_its_tuning(study):
    estimator = {"tune": True, "grid": {"random_state": [1, 2]}}
    configure_experiment(study, dataset=["a", "b", "c"], protocol="cross-rig", **estimator)
    models = []
    for seed in (100, 900):
        write_simulated_rig("b", *RIGS["b"], seed)
        study.train_in_process()
        run_set = study.plan().experiments["other"]
        selection = json.loads((run_set.tuning.directory / "choice.json").read_text())["splits"][1]
        models.append((selection, *load_model(run_set.get_run_directory(1) / MODEL_FILE)))
    (first_selection, first_card, first), (second_selection, second_card, second) = models
    assert (first_selection, first_card) == (second_selection, second_card)
    assert all(np.array_equal(first[name], second[name]) for name in first)
    assert first_card.trained_on.startswith("a, c, cross-rig")


@pytest.mark.parametrize("datasets", [["a", "b", "c"], "b"])
def test_a_stored_model_reproduces_its_logits(study, datasets):
    protocol = "bearing-wise" if datasets == "b" else "cross-rig"
    configure_experiment(study, dataset=datasets, protocol=protocol, splits=1)
    study.train_in_process()
    run = list_runs(study, "other")[protocol == "cross-rig"]
    logits = pd.read_parquet(run / "logits.parquet").iloc[0]
    rate, samples = wavfile.read(Path("b", Path(logits["recording"]).name))
    detector = TrainedDetector(run)
    scores = detector.score(samples[: rate // 2], replace(MACHINE, rate=rate))
    assert scores == pytest.approx(logits[detector.faults].to_numpy(float), abs=0.02)


def test_pooled_rigs_keep_their_splits_and_survive_a_rename(study):
    configure_experiment(study, dataset=["a", "b"], splits=2)
    study.train_in_process()
    runs = list_runs(study, "other")
    expected = compute_rig_aurocs(runs)
    benchmark = Benchmark("mine+b", splits=2)
    for run, (_, test) in zip(runs, benchmark.cv, strict=True):
        alone = benchmark.signals["recording"][benchmark.windows["signal"][test]]
        pooled = pd.read_parquet(run / "logits.parquet").query("rig == 'b'")["recording"]
        assert list(pooled) == list("b/" + alone)

    swapped = {name: {"manifest": f"{other}/manifest.csv"} for name, other in ("ab", "ba")}
    study.change({"datasets": swapped, "experiments": {"other": {"dataset": ["b", "a"]}}})
    assert not study.train_in_process()
    plan = study.plan()
    ensure_built(plan, plan.experiments["other"].signals)
    rigs = summarize_runs(plan.experiment_runs).rigs.set_index("rig")["macro_auroc"]
    assert rigs.to_dict() == pytest.approx({"a": expected["b"], "b": expected["a"]})


@pytest.mark.parametrize(
    ("representation", "rate", "rates", "hops"),
    [
        ("orders", None, [12_000, 25_600], [6000, 12_800]),
        ("orders", 16_000, [12_000, 16_000], [6000, 8000]),
        ("time", None, [12_000, 12_000], [6000, 6000]),
        ("time", 16_000, [16_000, 16_000], [6000, 6000]),
    ],
)
def test_only_order_analysis_keeps_native_rates(study, representation, rate, rates, hops):
    changes = {"estimator": None, "external": True, "representation": representation}
    configure_experiment(study, dataset=["a", "b"], splits=1, **changes)
    study.change({"datasets": {"b": {"rate": rate}}})
    wavfile.write("b/inner1.wav", 48_000, np.random.default_rng(0).random(48_000, "f4"))
    benchmark = Benchmark("other")
    assert benchmark.signals.groupby("rig")["rate"].unique().map(list).sum() == rates
    starts = benchmark.windows["start"].groupby(benchmark.windows["signal"]).nth(1)
    assert list(dict.fromkeys(starts)) == list(dict.fromkeys(hops))


def test_runs_at_the_default_rate_are_not_current_and_the_setting_is_named(study, caplog):
    configure_experiment(study, dataset="b", splits=1)
    study.change({"datasets": {"b": {"rate": 12_000}}})
    study.train_in_process()
    plan = prepare_plan(load_settings({"datasets": {"b": {"rate": None}}}))
    assert not plan.experiments["other"].directory.exists()
    assert "add `rate: 12000`" in caplog.text


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"dataset": "a", "protocol": "cross-rig"}, "two rigs or more"),
        ({"dataset": ["a", "b"], "protocol": "cross-rig", "tune": "paper"}, "held-out rigs"),
        ({"dataset": ["a", "a"]}, "repeat a name"),
        ({"dataset": []}, "experiments.other.dataset"),
        ({"dataset": ["a", "b"], "test_dataset": ["c", "b"]}, "must differ"),
        ({"dataset": ["a", "b"], "per_location": True}, "per_location"),
        ({"dataset": ["a", "b"], "protocol": "by-size"}, "In the dataset 'a': A split by size"),
        ({"dataset": ["a", "copy"], "protocol": "cross-rig"}, "same samples"),
    ],
)
def test_invalid_pools_are_refused(study, settings, message):
    study.change({"datasets": {"copy": {"manifest": "a/manifest.csv"}}})
    configure_experiment(study, **settings)
    with pytest.raises(UserError, match=message):
        study.train_in_process()


def test_the_suite_defaults_to_cwru_and_all_datasets(study):
    experiment = study.plan(rigs=[]).selection.experiments["mine"]
    assert (experiment.dataset, experiment.test_dataset) == (["cwru", "a", "b", "c"], "d")
    with pytest.raises(UserError, match="needs two rigs"):
        study.plan(rigs=["a"])


@pytest.mark.parametrize("rigs", [["a"], ["a", "b"]])
def test_pruning_keeps_the_suite_and_does_not_require_it(study, rigs):
    experiments = {"mine": ORDERS | {"tune": True, "grid": {"random_state": [1]}}}
    settings = load_settings({"rigs": rigs, "suite": "own", "experiments": experiments})
    suites = {"rigs": settings.suites["rigs"], "own": Suite(experiments=["mine"])}
    experiments = {"mine": settings.experiments["mine"]}
    plans = list_reachable_plans(
        settings.model_copy(update={"suites": suites, "experiments": experiments, "studies": {}})
    )
    assert any("mine+a" in plan.experiments for plan in plans) == (len(rigs) > 1)
