import numpy as np
import pytest
from scipy.io import wavfile
from studies import write_rig

from bearingbench.evaluation.summary import summarize_runs
from bearingbench.report import caveats
from bearingbench.report.results import Results, format_detection


def describe_experiment(study, datasets, **settings):
    experiment = {
        "estimator": "sklearn.linear_model:RidgeClassifier",
        "representation": "time",
        "splits": 2,
        "window": 2048,
        "overlap": 0,
    }
    study.change({"datasets": datasets, "experiments": {"mine": experiment | settings}})
    study.train_in_process(only="mine", suite="quick")
    experiments = study.plan(only="mine", suite="quick").experiment_runs
    return Results(experiments, summarize_runs(experiments)), experiments[0]


@pytest.mark.parametrize(("rig", "is_leaky"), [("", True), ("another machine", False)])
def test_the_same_bearings_in_both_datasets_are_marked(new_study, tmp_path, rig, is_leaky):
    rigs = {"a": write_rig(tmp_path / "a"), "b": write_rig(tmp_path / "b", seed=50) | {"rig": rig}}
    results, experiment = describe_experiment(new_study, rigs, dataset="a", test_dataset="b")
    assert ("LEAKY" in results.format_label(experiment)) == is_leaky
    assert any("b/inner1" in text for text in caveats.iter_caveats(results, experiment)) == is_leaky


def test_a_single_healthy_bearing_and_removed_power_are_stated(new_study, tmp_path):
    rig = write_rig(tmp_path / "a")
    for seed, path in enumerate(sorted((tmp_path / "a").glob("*.wav"))):
        wavfile.write(path, 24_000, np.random.default_rng(seed).standard_normal(24_000, "f4"))
    results, experiment = describe_experiment(new_study, {"a": rig}, dataset="a")
    assert "no healthy training" in format_detection(results.get_metrics(experiment))
    *_, resampling = caveats.iter_caveats(results, experiment)
    assert "12000 Hz, from up to 24000 Hz" in resampling
    # White noise has half of its power above the new Nyquist frequency.
    assert float(resampling.split("removes ")[1].split("%")[0]) == pytest.approx(50, abs=3)
