import json
import re
import shutil
from pathlib import Path

from ruamel.yaml import YAML
from studies import REPOSITORY, SMALL, Study, list_trained

from bearingbench import Benchmark
from bearingbench.study.state import State


def test_the_tutorial_and_resubmitted_logits(new_study, capsys):
    def submit_labels(sign):
        benchmark = Benchmark("mine")
        for split, (_, test) in enumerate(benchmark.cv):
            benchmark.submit(split, sign * benchmark.arrays(test)[1])

    page = (REPOSITORY / "docs/tutorial.md").read_text()
    _, baseline, network, settings, run, analysis = re.findall(r"```\w+\n(.*?)```", page, re.S)
    new_study.change({"experiments": {"mine": {"external": True, "window": 4000}}, "only": "mine"})
    submit_labels(-1)
    # DVC runs the stage in the user's shell.
    shell = {"SHELL": shutil.which("tcsh") or "/bin/sh", "BEARINGBENCH_CORES": "1"}
    assert "Provided cores: 1" in new_study.run("sh", "-ec", baseline, variables=shell)
    assert new_study.metrics["mine"]["macro_auroc"] == 0
    submit_labels(1)

    Path("my_models.py").write_text(network)
    new_study.change(YAML(typ="safe").load(settings))
    small = {"my-paper": SMALL["suites"]["small"]}
    new_study.change({"suites": small, "only": ["tiny", "mine"]})
    assert list_trained(new_study.run("sh", "-ec", run, variables=shell)) == {"tiny"}
    assert new_study.metrics["mine"]["macro_auroc"] == 1
    metrics = new_study.metrics["tiny"]
    assert metrics["parameter_count"] == 8 * 17 + 2 * 8 + 3 * 129
    assert list(metrics["auroc_by_snr"]) == ["20", "10", "0"]
    assert 0 < metrics["macro_f1"] <= 1
    assert "tiny" in Path("results/tables/comparison-with-baselines.tex").read_text()
    exec(analysis, {})
    assert f"{metrics['macro_f1']:.6f}"[:-1] in capsys.readouterr().out


def test_dvc_versions_a_study_and_loses_no_run(finished_study, tmp_path):
    study, rate = finished_study, "experiments.wdcnn-cepstrum.learning_rate"
    study.run("git", "init")
    study.run("dvc", "remote", "add", "--default", "local", tmp_path / "remote")
    assert not list_trained(study.run("dvc", "repro"))
    study.run("git", "add", ".")
    study.run("git", "commit", "-m", "Record the study")
    study.run("dvc", "push")
    first = study.metrics

    clone = Study(tmp_path / "clone")
    study.run("git", "clone", ".", clone.directory)
    clone.run("dvc", "pull")
    assert "1 of 1 steps" in clone.run("dvc", "repro")
    assert clone.metrics == first
    clone.change({"experiments": {"wdcnn-cepstrum": {"epochs": 1}}})
    assert set(re.findall(r"Training (\S+),", clone.snakemake("-n"))) == {"wdcnn-cepstrum"}

    # A run that dvc.lock does not know, which `dvc exp run` and `dvc checkout` delete.
    study.snakemake("--until", "fit_estimator", "--config", "only=orders", "splits=3")
    assert list_trained(study.run("dvc", "exp", "run", "-S", f"{rate}=1e-5")) == {"wdcnn-cepstrum"}
    difference = json.loads(study.run("dvc", "metrics", "diff", "--json"))["results/metrics.json"]
    assert {name.partition(".")[0] for name in difference} == {"wdcnn-cepstrum"}
    study.run("dvc", "plots", "diff")
    assert "macro_auroc" in Path("dvc_plots/index.html").read_text()

    study.run("git", "checkout", ".")
    study.run("dvc", "checkout", "--force")
    assert study.metrics == first
    assert not State(study.plan(only="orders", splits=3)).list_pending_run_sets()
    assert not State(
        study.plan(experiments={"wdcnn-cepstrum": {"learning_rate": 1e-5}})
    ).list_pending_run_sets()
