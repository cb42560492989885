"""A simulated study that bearingbench 0.1.2 wrote: see version1/make_fixture.py."""

import shutil
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from studies import MACHINE, Study, forget_user_modules, list_trained

from bearingbench import Benchmark, UserError
from bearingbench.datasets import manifest
from bearingbench.diagnosis.trained import TrainedDetector
from bearingbench.models.registry import NETWORKS, Factory
from bearingbench.pipeline.build import ensure_built
from bearingbench.pipeline.migrate import prepare_plan
from bearingbench.storage.atomic import remove_directory
from bearingbench.study import layout, prune
from bearingbench.study.keys import REVISIONS
from bearingbench.study.loading import load_settings
from bearingbench.study.state import State
from bearingbench.study.version1 import Version1Layout

# Version 1 did not record what this experiment imported through importlib.
UNVERIFIABLE = {"dynamic-import"}


@pytest.fixture
def unchanged_study(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).parent / "version1/study.tar.xz") as archive:
        archive.extractall(tmp_path / "study", filter="data")
    monkeypatch.chdir(tmp_path / "study")
    return Study(tmp_path / "study")


@pytest.fixture
def old_study(unchanged_study):
    """After the upgrade step."""
    with Path("params.yaml").open("a") as file:
        file.write("sampling: independent\n")
    tuned = {name: {"tune": "paper"} for name in ("tuned-network", "tuned-ridge")}
    unchanged_study.change({"experiments": tuned})
    return unchanged_study


def list_pending(**overrides):
    state = State(prepare_plan(load_settings(overrides)))
    return {run_set.name for run_set in state.list_pending_run_sets()}


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_the_study_reports_the_same_scores_without_retraining(old_study):
    expected, stored = old_study.metrics, read_files(layout.RUNS)
    assert list_trained(old_study.snakemake()) == UNVERIFIABLE
    assert old_study.metrics.keys() == expected.keys()
    for name, metrics in old_study.metrics.items():
        for key in ("macro_auroc", "detection_auroc", "runs"):
            assert metrics[key] == pytest.approx(expected[name][key], abs=1e-6), (name, key)
    assert stored.items() <= read_files(layout.RUNS).items()


@pytest.mark.parametrize("name", ["orders", "submitted"])
def test_stored_work_on_the_old_splits_requires_a_sampling_setting(unchanged_study, name):
    stored = read_files(layout.RESULTS)
    with pytest.raises(UserError, match=f"{name}: .*`sampling: independent`"):
        list_pending(only=name)
    assert read_files(layout.RESULTS) == stored
    assert list_pending(only=name, sampling="balanced") == {name}
    assert not list_pending(only=name, sampling="independent")
    assert not list_pending(only="transfer")  # Its one split does not depend on `sampling`.


def test_migration_is_repeated_after_a_checkout_of_the_old_state(old_study):
    shutil.copytree(layout.RUNS, "checked-in")
    assert list_pending() == UNVERIFIABLE
    for directory in (layout.RUNS, layout.RUN_BACKUPS, layout.STATE):
        remove_directory(directory)
    shutil.copytree("checked-in", layout.RUNS)
    assert list_pending() == UNVERIFIABLE


def test_runs_that_exist_only_as_backups_are_migrated(old_study):
    layout.RUNS.rename(layout.RUN_BACKUPS)
    assert not list_pending(only="orders, submitted")


@pytest.mark.parametrize(
    ("path", "text", "name"),
    [("sizes.py", "BAND_COUNT = 4", "rig-ridge"), ("alpha.txt", "5", "options-file")],
)
def test_runs_of_changed_inputs_are_not_reused(old_study, path, text, name):
    Path(path).write_text(text)
    assert list_pending(only=[name, "orders"]) == {name}


def test_runs_of_a_manifest_that_is_now_read_differently_are_not_reused(old_study, monkeypatch):
    parse_row = manifest.parse_row

    def swap_faults(*arguments):
        row = parse_row(*arguments)
        row.faults = frozenset({"inner", "outer"} - row.faults if row.faults else ())
        return row

    monkeypatch.setattr(manifest, "parse_row", swap_faults)
    assert list_pending(only="rig-ridge, rig-submitted") == {"rig-ridge", "rig-submitted"}


@pytest.mark.parametrize(("sign", "pending"), [(1, set()), (-1, {"rig-ridge"})])
def test_runs_on_samples_that_are_now_read_differently_are_not_reused(old_study, sign, pending):
    plan = old_study.plan(only="rig-ridge")
    signals = plan.experiments["rig-ridge"].signals
    ensure_built(plan, signals)
    old_directory = Version1Layout(plan).get_directory(signals)
    old_directory.mkdir()
    np.save(old_directory / "samples.npy", sign * np.load(signals.directory / "samples.npy"))
    assert list_pending(only="rig-ridge") == pending


def test_runs_of_an_older_revision_are_not_reused(old_study, monkeypatch):
    monkeypatch.setitem(NETWORKS, "wdcnn", Factory(NETWORKS["wdcnn"].path, revision=2))
    monkeypatch.setitem(REVISIONS, "features", 2)
    assert list_pending(only="wdcnn, orders, submitted") == {"wdcnn", "orders"}


def test_migrated_work_survives_a_resaved_manifest_and_renames(old_study):
    assert not list_pending(only="rig-ridge, rig-submitted")
    for path, old, new in [
        ("rig/manifest.csv", b"\n", b"\r\n"),
        ("params.yaml", b"rig-submitted", b"renamed"),
    ]:
        Path(path).write_bytes(Path(path).read_bytes().replace(old, new))
    assert not list_pending(only="rig-ridge, renamed")


def test_old_logits_do_not_complete_a_resubmission(old_study):
    benchmark = Benchmark("submitted")
    benchmark.submit(0, benchmark.arrays(benchmark.cv.splits[0][1])[1])
    assert list_pending(only="submitted") == {"submitted"}


def test_prune_keeps_unmigrated_work_and_removes_it_on_request(unchanged_study):
    plans = prune.list_reachable_plans(load_settings({"only": "orders"}))
    assert not prune.list_unreachable_directories(plans)
    unchanged_study.change({"sampling": "independent"})
    assert not list_pending(only="orders")
    for directory in prune.list_run_directories(unchanged_study.plan(only="orders")):
        remove_directory(directory)
    assert list_pending(only="orders") == {"orders"}


@pytest.mark.parametrize("name", ["wdcnn", "orders", "tuned-network"])
def test_an_old_model_file_reproduces_its_logits(old_study, name):
    plan = prepare_plan(load_settings({"only": name}))
    run_set = plan.experiments[name]
    run = Version1Layout(plan).get_directory(run_set) / "seed-00"
    window = pd.read_parquet(run / "logits.parquet").query("location == 'DE'").iloc[0]
    signals = pd.read_parquet(run_set.signals.directory / "signals.parquet")
    signal = signals.query("recording == @window.recording and location == 'DE'").iloc[0]
    samples = np.load(run_set.signals.directory / "samples.npy")[signal["offset"] :]
    machine = type(MACHINE)(12_000, signal["rpm"], MACHINE.orders)
    logits = TrainedDetector(run).score(samples[: run_set.recipe.window], machine)
    np.testing.assert_allclose(logits, window[["inner", "outer", "ball"]].astype(float), atol=5e-3)


def test_a_migrated_model_detects_later_edits(old_study):
    run_set = prepare_plan(load_settings({"only": "tuned-network"})).experiments["tuned-network"]
    Path("mine.py").write_text(Path("mine.py").read_text().replace(".log()", ""))
    forget_user_modules()
    with pytest.raises(UserError, match="module mine"):
        TrainedDetector(run_set.get_run_directory(0))
