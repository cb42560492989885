from dataclasses import replace
from pathlib import Path

import pytest
from studies import write_rig

from bearingbench.datasets.manifest import ManifestDataset
from bearingbench.datasets.registry import DATASETS
from bearingbench.datasets.simulated import SimulatedDataset
from bearingbench.datasets.store import load_table
from bearingbench.models.registry import ESTIMATORS, NETWORKS, REPRESENTATIONS, Factory
from bearingbench.pipeline.build import ensure_built
from bearingbench.pipeline.scheduling import format_seeds, parse_seeds, partition_seeds
from bearingbench.pipeline.workflow import Workflow
from bearingbench.protocols.registry import SPLITTERS
from bearingbench.protocols.splitters import BearingWiseSplitter
from bearingbench.simulation.rig import simulate_rig
from bearingbench.storage.runs import read_record
from bearingbench.study import layout
from bearingbench.study.keys import REVISIONS
from bearingbench.study.loading import load_settings, load_snapshot


def get_run_keys(study, **overrides):
    return {name: runs.key for name, runs in study.plan(**overrides).experiments.items()}


def list_changed(before, after):
    return {name for name in before if before[name] != after[name]}


def test_a_setting_changes_only_its_own_experiment(new_study):
    before = get_run_keys(new_study, suite="paper")
    faster = {"resnet34": {"learning_rate": 0.1}}
    assert list_changed(before, get_run_keys(new_study, suite="paper", experiments=faster)) == {
        "resnet34"
    }
    respelled = {"resnet34": {"learning_rate": "1e-05", "window": 11500}}
    assert before == get_run_keys(new_study, suite="paper", experiments=respelled, splits=40)


def test_keys_are_those_of_the_last_release(new_study):
    """Users' runs are stored under these keys, so only a new revision may change one."""
    external = {"mine": {"external": True, "window": 4000}}
    options = {"suite": "quick", "only": "mine, orders, resnet18", "experiments": external}
    assert get_run_keys(new_study, **options) == {
        "mine": "external-6ddcc05dd8a96cc5-674bd59c-0000000000000000",
        "orders": "orders-orders-b4476ce1a6288c53",
        "resnet18": "resnet18-spectrogram-cdf7c272db707e55",
    }


def test_equal_settings_share_their_runs(new_study):
    duplicate = {"duplicate": {"network": "wdcnn", "representation": "cepstrum", "epochs": 2}}
    assert (
        len(
            set(
                get_run_keys(
                    new_study, only="duplicate, wdcnn-cepstrum", experiments=duplicate
                ).values()
            )
        )
        == 1
    )


@pytest.mark.parametrize(
    ("table", "name", "value", "expected"),
    [
        (REVISIONS, "report", 99, set()),
        (REVISIONS, "network", 99, {"wdcnn-cepstrum"}),
        (REVISIONS, "features", 99, {"orders"}),
        (REVISIONS, "segment", 99, {"wdcnn-cepstrum", "orders"}),
        (NETWORKS, "wdcnn", replace(NETWORKS["wdcnn"], revision=99), {"wdcnn-cepstrum"}),
        (REPRESENTATIONS, "orders", REPRESENTATIONS["orders"]._replace(revision=99), {"orders"}),
        (NETWORKS, "wdcnn", Factory("bearingbench.moved:renamed"), set()),
    ],
)
def test_a_revision_changes_its_runs_and_a_refactoring_none(
    new_study, monkeypatch, table, name, value, expected
):
    before = get_run_keys(new_study)
    monkeypatch.setitem(table, name, value)
    assert list_changed(before, get_run_keys(new_study)) == expected


def test_a_reader_fix_rebuilds_the_signals(new_study, monkeypatch):
    new_study.change({"datasets": {"rig": write_rig(Path("rig"))}})
    new_study.change({"suites": {"small": {"set": {"dataset": "rig"}}}})
    before = new_study.plan().experiments["orders"]
    monkeypatch.setattr(ManifestDataset, "revision", ManifestDataset.revision + 1)
    after = new_study.plan().experiments["orders"]
    assert after.signals.key != before.signals.key
    assert after.key != before.key


def test_a_resaved_manifest_and_a_renamed_test_dataset_keep_their_runs(new_study):
    def select_test_dataset(name):
        suites = {"small": {"set": {"test_dataset": name}}}
        return {"datasets": {name: rig}, "suites": suites, "only": "orders", "splits": 1}

    rig = write_rig(Path("rig"), seed=50)
    assert new_study.train_in_process(**select_test_dataset("first")) == {"orders"}
    manifest = Path(rig["manifest"])
    manifest.write_bytes(manifest.read_bytes().replace(b"\n", b"\r\n") + b"\r\n,,,,,\r\n")
    assert not new_study.train_in_process(**select_test_dataset("second"))
    plan = new_study.plan(**select_test_dataset("second"))
    ensure_built(plan, plan.summary)
    signals = load_table(plan.experiments["orders"].signals.directory)
    assert signals["recording"].iloc[-1].startswith("second/")


def test_sampling_changes_only_the_keys_of_sampled_splits(new_study):
    names = "orders, orders+side-disjoint, orders+by-size, orders+by-load"
    default = get_run_keys(new_study, only=names)
    assert get_run_keys(new_study, only=names, sampling="balanced") == default
    independent = get_run_keys(new_study, only=names, sampling="independent")
    assert list_changed(default, independent) == {"orders", "orders+side-disjoint"}


def test_a_registered_dataset_splitter_and_model_need_no_other_change(new_study, monkeypatch):
    class ToyDataset(SimulatedDataset):
        def iter_signals(self, directory):
            return simulate_rig(0.5, seed=7)

        def compute_fingerprint(self, hash_file):
            return "toy"

    class ToySplitter(BearingWiseSplitter):
        name = "toy"

    monkeypatch.setitem(DATASETS, "toy", ToyDataset)
    monkeypatch.setitem(SPLITTERS, "toy", ToySplitter)
    monkeypatch.setitem(ESTIMATORS, "toy", Factory("sklearn.linear_model:RidgeClassifier"))
    toy = {"estimator": "toy", "dataset": "toy", "protocol": "toy", "representation": "spectrum"}
    toy |= {"overlap": 0, "splits": 1}
    new_study.change({"experiments": {"toy": toy}, "suite": "quick", "only": ["toy"]})
    assert new_study.train_in_process() == {"toy"}
    settings = read_record(new_study.plan().experiments["toy"].get_run_directory(0))["settings"]
    assert [settings[key] for key in ("model", "dataset", "protocol")] == ["toy"] * 3


def test_a_users_code_and_what_it_imports_change_its_runs_alone(new_study):
    Path("mine.py").write_text("from parts.layers import build")
    Path("parts").mkdir()
    Path("parts/layers.py").write_text("from . import sizes")
    Path("parts/sizes.py").write_text("WIDTH = 1")
    experiments = {"mine": {"network": "mine:build", "representation": "time"}}
    new_study.change({"experiments": experiments, "only": ["mine", "wdcnn-time"]})
    before = get_run_keys(new_study)
    Path("parts/sizes.py").write_text("WIDTH = 2")
    assert list_changed(before, get_run_keys(new_study)) == {"mine"}


def test_a_recordings_content_changes_the_key_and_its_path_does_not(new_study, tmp_path):
    new_study.change({"suites": {"small": {"set": {"dataset": "rig"}}}})
    first, second = (
        get_run_keys(new_study, datasets={"rig": write_rig(tmp_path / n)}) for n in "ab"
    )
    assert first == second
    recording = tmp_path / "b/inner1.wav"
    recording.write_bytes(recording.read_bytes()[:-4] + bytes(4))
    edited = get_run_keys(
        new_study, datasets={"rig": {"manifest": str(tmp_path / "b/manifest.csv")}}
    )
    assert list_changed(first, edited) == set(first)


def test_ablations_of_a_tuned_model_share_one_grid(new_study):
    plan = new_study.plan(suite="quick", experiments={"wdcnn-cepstrum": {"tune": "paper"}})
    (tuning,) = {runs.tuning for runs in plan.experiments.values() if runs.tuning}
    assert sum(trial.run_count for trial in tuning.run_sets) == 45


def test_jobs_cover_the_missing_seeds_and_fill_the_cores(new_study):
    runs = new_study.plan().experiments["wdcnn-cepstrum"]
    assert list(map(format_seeds, partition_seeds(runs, list(range(30)), 2, 0))) == [
        "0-14",
        "15-29",
    ]
    assert partition_seeds(runs, [0, 1, 2], 2, 0, alone=True) == [[0, 1], [2]]
    missing = [1, 2, 4, 11, 29]
    jobs = [parse_seeds(format_seeds(job)) for job in partition_seeds(runs, missing, 8, 0)]
    assert jobs == [[1, 2, 4], [11], [29]]


def test_a_gpu_trains_all_seeds_of_a_small_network_in_one_job(new_study):
    workflow = Workflow(load_settings({"splits": 30, "only": "wdcnn-cepstrum"}), True)
    inputs = workflow.list_stage_inputs(workflow.plan.summary.key, core_count=2, gpu_count=1)
    assert [Path(path).name for path in inputs if "train_small" in path] == ["0-29"]


def test_options_keep_their_types_in_the_settings_that_jobs_read(new_study):
    Path("more.yaml").write_text("experiments: {wdcnn-cepstrum: {options: {a: 1e-3, b: {0: 1}}}}")
    output = new_study.snakemake("-n", "--configfile", "more.yaml", "--config", "splits=30")
    assert "wdcnn-cepstrum, seeds 0-14" in output
    (planned,) = layout.SETTINGS.iterdir()
    assert load_snapshot(planned).experiments["wdcnn-cepstrum"].options == {"a": 1e-3, "b": {0: 1}}
