import base64
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from studies import MACHINE, REPOSITORY, list_trained, write_rig

from bearingbench import Benchmark, diagnose
from bearingbench.cli.study import show_plan
from bearingbench.diagnosis.trained import TrainedDetector
from bearingbench.storage.runs import read_record
from bearingbench.training.tuning import read_tuning_result

FAULTS = ["inner", "outer", "ball"]


def get_modification_times(*patterns):
    return {path: path.stat().st_mtime_ns for pattern in patterns for path in Path().glob(pattern)}


def test_published_scores_match_scikit_learn_on_the_stored_logits(finished_study):
    runs = pd.read_csv("results/runs.csv")
    assert len(runs) == 2 * 2 * 6
    for run in runs.itertuples():
        logits = pd.read_parquet(run.logits).query("location == @run.location")
        assert run.auroc == pytest.approx(
            roc_auc_score(logits[f"y_{run.fault}"], logits[run.fault])
        )
    assert list(logits) == ["recording", "location", "start", *(f"y_{f}" for f in FAULTS), *FAULTS]

    values = runs[runs["experiment"] == "wdcnn-cepstrum"]
    detection = [
        roc_auc_score(
            logits.filter(like="y_").max(axis=1), expit(logits[FAULTS].astype(float)).mean(axis=1)
        )
        for path in set(values["logits"])
        for _, logits in pd.read_parquet(path).groupby("location")
    ]
    metrics = finished_study.metrics["wdcnn-cepstrum"]
    assert metrics["macro_auroc"] == pytest.approx(values["auroc"].mean())
    assert metrics["detection_auroc"] == pytest.approx(np.mean(detection))
    assert (metrics["runs"], metrics["simulated"]) == (2, True)


def test_a_run_records_how_it_was_made(finished_study):
    record = read_record(finished_study.plan().experiments["wdcnn-cepstrum"].get_run_directory(1))
    assert (record["seed"], record["settings"]["learning_rate"]) == (1, 1e-3)
    assert len(record["losses"][0]) == 2
    assert record["device"]
    assert {"torch", "numpy"} <= record["versions"].keys()


def test_the_page_stands_alone(finished_study):
    page = Path("results/report.html").read_text()
    assert "Simulated data" in page
    assert "Runs: 2 (simulated" in page
    assert "Deviations" not in page
    assert "(simulated)" in Path("results/tables/leaderboard.tex").read_text()
    assert "These data are **simulated**" in Path("results/methods.md").read_text()
    assert "@article{zhang2017," in Path("results/references.bib").read_text()
    assert not re.search(r"""(src|href)="(?!data:|#)""", page)
    images = [base64.b64decode(image) for image in re.findall(r'base64,([^"]+)"', page)]
    assert sorted(images) == sorted(p.read_bytes() for p in Path("results/figures").glob("*.png"))
    assert len(list(Path("results/figures").glob("*.pdf"))) == len(images)


def test_a_second_run_does_nothing_and_snakemakes_own_tools_work(finished_study):
    before = get_modification_times("results/**/*.*", "data/**/*.*")
    assert "1 of 1 steps" in finished_study.snakemake()
    assert get_modification_times("results/**/*.*", "data/**/*.*") == before
    assert "good condition" in finished_study.snakemake("--lint")
    finished_study.run("snakemake", "--report", "snakemake.html")
    assert "report.html" in Path("snakemake.html").read_text()


def test_more_splits_keep_finished_runs_and_one_setting_retrains_one_experiment(finished_study):
    before = get_modification_times("results/runs/*/*/*")
    output = finished_study.snakemake("--config", "splits=3")
    assert re.findall(r"seed (\d): done", output) == ["2", "2"]
    assert before.items() <= get_modification_times("results/runs/*/*/*").items()
    assert finished_study.metrics["orders"]["runs"] == 3
    finished_study.change({"experiments": {"wdcnn-cepstrum": {"learning_rate": 0.01}}})
    assert set(re.findall(r"Training (\S+),", finished_study.snakemake("-n"))) == {"wdcnn-cepstrum"}


def test_plan_and_a_partial_report(finished_study, capsys):
    more = ("--config", "splits=5", "only=[wdcnn-cepstrum,wdcnn-time]")
    show_plan(config=list(more[1:]))
    table = capsys.readouterr().out
    assert re.search(r"wdcnn-cepstrum +2 +3 .*\n *wdcnn-time +0 +5 ", table)
    finished_study.run("bearingbench", "report", *more)
    page = Path("results/partial/report.html").read_text()
    assert "wdcnn-cepstrum (2 of 5 runs); wdcnn-time (0 of 5 runs)" in page
    assert "wdcnn-cepstrum (simulated, partial)" in page


@pytest.mark.parametrize("name", ["wdcnn-cepstrum", "orders"])
def test_a_stored_model_gives_its_runs_logits(finished_study, name):
    run, benchmark = finished_study.plan().experiments[name].get_run_directory(0), Benchmark(name)
    logits = pd.read_parquet(run / "logits.parquet")
    signal = benchmark.signals.loc[benchmark.windows["signal"][benchmark.cv.splits[0][1][0]]]
    store = np.load(finished_study.plan().experiments[name].signals.directory / "samples.npy")
    samples = store[signal["offset"] :][: signal["length"]]
    expected = logits.query("recording == @signal.recording and location == @signal.location")
    machine = type(MACHINE)(12_000, signal["rpm"], MACHINE.orders)
    assert signal["location"] == "DE"
    actual = TrainedDetector(run).score(samples, machine)
    np.testing.assert_allclose(actual, expected[FAULTS].mean(), atol=5e-3)
    diagnosis = diagnose(
        samples, rate=12_000, rpm=1750, bearing="6205", model=run / "model.safetensors"
    )
    assert list(diagnosis.scores) == FAULTS


def test_the_examples_with_tuning_an_ablation_and_submitted_logits(finished_study):
    from ruamel.yaml import YAML

    shutil.copy(REPOSITORY / "examples/my_models.py", ".")
    finished_study.change(YAML(typ="safe").load(REPOSITORY / "examples/own.yaml"))
    grid = {"batch_sizes": [32], "learning_rates": [1e30, 1e-2], "epochs": 2}
    finished_study.change({"experiments": {"my-network": {"tune": "paper"}}, "tuning": grid})
    finished_study.change({"only": ["my-network+separate", "my-estimator", "my-loop"]})
    assert "Submit them" in finished_study.snakemake(fails=True)
    finished_study.run("python", REPOSITORY / "examples/own_training.py")
    finished_study.snakemake()
    assert [values["runs"] for values in finished_study.metrics.values()] == [2, 2, 2]

    runs = finished_study.plan().experiments["my-network+separate"]
    choice, used = (
        read_tuning_result(runs.tuning.directory),
        read_record(runs.get_run_directory(0))["settings"],
    )
    folds = [read_record(run)["scores"] for run in runs.tuning.run_sets[1].run_directories.values()]
    assert choice["trials"][0]["scores"] == []
    assert (used["learning_rate"], used["epochs"]) == (1e-2, np.argmax(np.mean(folds, axis=0)) + 1)
    assert "my-network+separate (simulated, optimistic)" in Path("results/report.html").read_text()
    assert Path("results/figures/tuning-my-estimator.png").exists()


def test_own_rigs_transfer_leakage_and_names_that_look_like_code(new_study, tmp_path):
    name = "=<b>$x_{1}$ & `touch owned`; %|\\"
    rigs = {
        "two": write_rig(tmp_path / "two", FAULTS[:2]) | {"rig": "second"},
        name: write_rig(tmp_path / "b", seed=50),
    }
    manifest = tmp_path / "b/manifest.csv"
    manifest.write_text(manifest.read_text().replace(",inner1,", ",=1+1<i>$a$,"))
    orders = {"estimator": "orders", "representation": "orders", "window": 6000}
    experiments = {
        name: orders | {"dataset": name},
        "across": orders | {"dataset": name, "test_dataset": "two"},
        "two": orders | {"dataset": "two"},
    }
    suite = {"experiments": [name, "across", "two", "two+random-windows"], "set": {"splits": 4}}
    suite["tables"] = {name: ["two", "two+random-windows"]}
    new_study.change({"datasets": rigs, "experiments": experiments, "suites": {"own": suite}})
    assert list_trained(new_study.snakemake("--config", "suite=own")) == set(suite["experiments"])

    runs = pd.read_csv("results/runs.csv")
    assert set(runs["experiment"]) == {f"'{name}", "across", "two", "two+random-windows"}
    across = runs[runs["experiment"] == "across"]
    assert set(across["fault"]) == {"inner", "outer"}
    assert pd.read_parquet(across["logits"].iloc[0])["recording"].str.startswith("two/").all()
    page = Path("results/report.html").read_text()
    assert "two+random-windows (LEAKY" in page
    assert "=&lt;b&gt;$x_{1}$ &amp;" in page
    assert "<i>" not in page
    assert (
        r"=\textless{}b\textgreater{}\$x\_\{1\}\$ \&"
        in Path("results/tables/leaderboard.tex").read_text()
    )
    assert r"=\<b\>\$x\_{1}\$ \&" in Path("results/tables/leaderboard.md").read_text()
    assert not [p for p in Path().rglob("*.csv") if re.search(r'(^|,)"?=', p.read_text(), re.M)]
    assert not Path("owned").exists()


@pytest.mark.slow
def test_the_whole_paper_graph_at_a_tiny_size(new_study, tmp_path):
    experiments = new_study.plan(suite="paper").selection.experiments
    weighted = [n for n, e in experiments.items() if "+" not in n and not re.match("cnn|wdcnn", n)]
    changes = {name: {"weights": "none"} for name in weighted}
    changes |= {
        "resnet18": {"weights": "none", "tune": "paper"},
        "wdcnn-cepstrum": {"tune": "paper"},
    }
    new_study.change({"experiments": changes, "suite": "paper", "splits": 1, "epochs": 1})
    new_study.change({"tuning": {"batch_sizes": [32], "learning_rates": [1e-5, 1e-3]}})
    new_study.change({"datasets": {"rig": write_rig(tmp_path / "rig")}})
    new_study.change({"suites": {"paper": {"set": {"dataset": "rig", "overlap": 0}}}})
    new_study.change({"studies": {"ablation": {"variants": {"half": {"train_fraction": 0.99}}}}})
    new_study.snakemake()
    assert set(json.loads(Path("results/metrics.json").read_text())) == set(experiments)
    assert len(list(Path("results/tables").glob("*.tex"))) > 5
