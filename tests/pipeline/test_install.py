import json
import os
import shutil
from pathlib import Path

import pytest
from studies import REPOSITORY, SMALL, Study, write_rig

from bearingbench.errors import UserError
from bearingbench.study.template import create_study


def test_init_never_overwrites(tmp_path):
    (tmp_path / "params.yaml").write_text("mine")
    with pytest.raises(UserError, match=r"already holds params\.yaml"):
        create_study(tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"params.yaml": "mine"}


def test_an_installed_wheel_runs_a_study_and_a_diagnosis(reference_study, tmp_path):
    outside = Study(tmp_path)
    offline = ("--no-deps", "--no-build-isolation", "--no-index")
    outside.run("pip", "install", *offline, "--target", tmp_path / "site", REPOSITORY)
    installed = {"variables": {"PYTHONPATH": os.fspath(tmp_path / "site")}}
    where = outside.run(
        "python", "-c", "from bearingbench.study.template import ROOT; print(ROOT)", **installed
    )
    assert Path(where.strip()).is_relative_to(tmp_path)

    outside.run("bearingbench", "init", "study", **installed)
    study = Study(tmp_path / "study")
    study.change(SMALL)
    # The same keys as in the checkout, so these runs serve.
    shutil.copytree(reference_study.directory / "results/runs", study.directory / "results/runs")
    assert "Training" not in study.run("dvc", "repro", **installed)
    assert study.metrics == reference_study.metrics

    write_rig(tmp_path / "rig")
    command = ("diagnose", "rig/outer1.wav", "--rpm", "1750", "--bearing", "6205", "--json")
    (verdict,) = json.loads(outside.run("bearingbench", *command, **installed))
    assert list(verdict["scores"]) == ["inner", "outer", "ball"]
