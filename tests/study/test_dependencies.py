"""Edits of the user's code and files retrain, and are never stored under the original key."""

import importlib
import os
import site
import sys
from pathlib import Path

import pytest
from studies import MACHINE, forget_user_modules, write_rig

from bearingbench import UserError, diagnose
from bearingbench.datasets import store
from bearingbench.models.registry import REPRESENTATIONS
from bearingbench.pipeline.build import build_stage, ensure_built
from bearingbench.pipeline.train import train_seeds
from bearingbench.simulation.vibration import simulate_recording
from bearingbench.storage.runs import read_logits
from bearingbench.study import layout

RIDGE = "from sklearn.linear_model import RidgeClassifier\n"
BANDS = """
def compute_bands(windows, machine):
    return abs(windows).reshape(len(windows), 8, -1).mean(-1) ** {}
"""
NETWORK = """
from torch import nn

def build(shape, outputs):
    return nn.Sequential(nn.Flatten(), nn.Linear(8, outputs))
"""
# Each defines `build`, whose result depends on a constant in lib/constants.py.
DYNAMIC_IMPORTS = {
    "sys.path": """
import sys
sys.path.insert(0, "lib")
from constants import ALPHA
def build():
    return RidgeClassifier(ALPHA)
""",
    "import_module": """
import importlib
def build():
    return RidgeClassifier(importlib.import_module("lib." + "constants").ALPHA)
""",
    "spec_from_file_location": """
from importlib import util
spec = util.spec_from_file_location("anything", "lib/constants.py")
spec.loader.exec_module(module := util.module_from_spec(spec))
def build():
    return RidgeClassifier(module.ALPHA)
""",
    "runpy": """
import runpy
def build():
    return RidgeClassifier(runpy.run_path("lib/constants.py")["ALPHA"])
""",
}


def write_file(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    os.utime(path, (1e9, 1e9))  # As for edits within one second, which Python's bytecode misses.


@pytest.fixture
def study(new_study, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    write_file("bands.py", BANDS.format(1))
    write_file("net.py", RIDGE + "build = RidgeClassifier")
    experiment = {"representation": "bands:compute_bands", "window": 4096, "estimator": "net:build"}
    new_study.change({"datasets": {"rig": write_rig(Path("rig"))}, "splits": 1, "only": ["mine"]})
    new_study.change({"suites": {"small": {"set": {"dataset": "rig"}}}})
    new_study.change({"experiments": {"mine": experiment}})
    return new_study


def get_run(study):
    return study.plan().experiments["mine"].get_run_directory(0)


def assert_edit_retrains(study, path, text):
    assert "mine" in study.train_in_process()
    before = read_logits(get_run(study))
    assert not study.train_in_process()
    write_file(path, text)
    trained = study.train_in_process()
    assert "mine" in trained
    assert not read_logits(get_run(study)).equals(before)
    assert not study.train_in_process()
    return trained


@pytest.mark.parametrize("method", DYNAMIC_IMPORTS)
def test_editing_a_dynamically_imported_module_retrains(study, method):
    write_file("lib/constants.py", "ALPHA = 1")
    write_file("net.py", RIDGE + DYNAMIC_IMPORTS[method])
    assert_edit_retrains(study, "lib/constants.py", "ALPHA = 9")
    write_file("lib/constants.py", "ALPHA = 9  # A comment changes nothing.")
    assert not study.train_in_process()


def test_bytecode_in_a_separate_directory_is_not_taken_for_source(study, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "pycache_prefix", str(tmp_path / "bytecode"))
    write_file("lib/constants.py", "ALPHA = 1")
    write_file("net.py", RIDGE + DYNAMIC_IMPORTS["sys.path"])
    assert_edit_retrains(study, "lib/constants.py", "ALPHA = 9")


def test_a_dynamic_import_in_a_representation_redoes_features_tuning_and_runs(study):
    write_file("constants.py", "POWER = 1")
    write_file("bands.py", BANDS.format("__import__('constants').POWER"))
    study.change({"experiments": {"mine": {"tune": True, "grid": {"alpha": [1]}}}})
    study.change({"datasets": {"rig": write_rig(Path("larger"), bearings=3)}})
    assert assert_edit_retrains(study, "constants.py", "POWER = 2") == {"mine", "mine (tuning 1)"}


@pytest.mark.parametrize("estimator", ["my_package:build", "net:build"])
def test_editing_the_users_installed_package_retrains(study, tmp_path, monkeypatch, estimator):
    packages = tmp_path / "site-packages"
    monkeypatch.setattr(site, "getusersitepackages", lambda: str(packages))
    monkeypatch.syspath_prepend(packages)
    build = "from .constants import ALPHA\ndef build(): return RidgeClassifier(ALPHA)"
    write_file(packages / "my_package/__init__.py", RIDGE + build)
    write_file(packages / "my_package/constants.py", "ALPHA = 1")
    if estimator == "net:build":
        write_file("net.py", "from my_package import build")
        write_file(packages / "my_package-1.dist-info/RECORD", "my_package/__init__.py,,")
        write_file(packages / "my_package-1.dist-info/direct_url.json", '{"url": "file:///src"}')
    importlib.invalidate_caches()
    study.change({"experiments": {"mine": {"estimator": estimator}}})
    assert_edit_retrains(study, packages / "my_package/constants.py", "ALPHA = 9")


def test_editing_a_file_named_in_options_retrains(study):
    write_file("alpha.txt", "1")
    build = "def build(files): return RidgeClassifier(float(open(files['alpha'][0]).read()))"
    write_file("net.py", RIDGE + build)
    study.change({"experiments": {"mine": {"options": {"files": {"alpha": ["alpha.txt"]}}}}})
    assert_edit_retrains(study, "alpha.txt", "9")


def test_an_edit_between_planning_and_importing_stores_nothing(study):
    study.change({"experiments": {"mine": {"estimator": None, "network": "net:build"}}})
    write_file("net.py", NETWORK)
    plan = study.plan()
    run_set = plan.experiments["mine"]
    for stage in run_set.inputs:
        ensure_built(plan, stage)
    # Importing the edited file undoes the edit.
    write_file("net.py", f"open('net.py', 'w').write({NETWORK!r})\n{NETWORK}")
    with pytest.raises(UserError, match=r"net\.py changed after this job was planned"):
        train_seeds(run_set, [0])
    assert not run_set.get_run_directory(0).exists()
    write_file("net.py", NETWORK)
    assert study.train_in_process() == {"mine"}
    assert get_run(study) == run_set.get_run_directory(0)


def test_an_edit_of_a_dynamic_import_that_is_undone_stores_nothing(study):
    write_file("lib/constants.py", "ALPHA = 9\nopen(__file__, 'w').write('ALPHA = 1')")
    write_file("net.py", RIDGE + DYNAMIC_IMPORTS["import_module"])
    with pytest.raises(UserError, match=r"lib/constants\.py changed"):
        study.train_in_process()
    assert not get_run(study).exists()


@pytest.mark.parametrize("name", ["inner1.wav", "manifest.csv"])
def test_a_data_edit_that_is_undone_during_a_job_stores_nothing(study, monkeypatch, name):
    path, write_signal_store = Path("rig", name), store.write_signal_store
    original = path.read_bytes()

    def build_during_edit(*arguments):
        path.write_bytes(original[:-4] + bytes(4) if name.endswith("wav") else original + b"1")
        signal_store = write_signal_store(*arguments)
        path.write_bytes(original)
        return signal_store

    monkeypatch.setattr(store, "write_signal_store", build_during_edit)
    plan = study.plan()
    with pytest.raises(UserError, match=f"{name} changed"):
        build_stage(plan, plan.experiments["mine"].signals)
    assert not list(layout.DERIVED.rglob("*.*"))


@pytest.mark.parametrize(
    ("path", "text", "label"),
    [
        ("bands.py", BANDS.format(2), "module bands"),
        ("constants.py", "POWER = 2", "source file constants.py"),
    ],
    ids=["static", "dynamic"],
)
def test_diagnosis_names_code_that_changed_after_training(study, path, text, label):
    write_file("constants.py", "POWER = 1")
    write_file("bands.py", BANDS.format("__import__('constants').POWER"))
    write_file("net.py", NETWORK)
    study.change({"experiments": {"mine": {"estimator": None, "network": "net:build"}}})
    study.train_in_process()
    samples = simulate_recording(MACHINE, ["outer"], 1, seed=0)
    options = {"rate": 12_000, "rpm": 1750, "bearing": "6205", "model": get_run(study)}
    scores, original = diagnose(samples, **options).scores, Path(path).read_text()
    write_file(path, text)
    forget_user_modules()
    with pytest.raises(UserError, match=f"another version of: {label}\\."):
        diagnose(samples, **options)
    write_file(path, original + "\n# A comment.")
    assert diagnose(samples, **options).scores == scores


def test_diagnosis_names_a_built_in_whose_revision_changed(study, monkeypatch):
    study.change({"only": ["orders"]})
    study.train_in_process()
    model = study.plan().experiments["orders"].get_run_directory(0)
    monkeypatch.setitem(REPRESENTATIONS, "orders", REPRESENTATIONS["orders"]._replace(revision=2))
    with pytest.raises(UserError, match="built-in representation orders"):
        diagnose("rig/inner1.wav", rpm=1750, bearing="6205", model=model)
