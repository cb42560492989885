import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from ruamel.yaml import YAML
from studies import MACHINE, REPOSITORY, write_rig

from bearingbench.simulation.vibration import simulate_recording

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def blocks(language, pages=PAGES):
    pattern = rf"```{language}\n(.*?)```"
    return [block for page in pages for block in re.findall(pattern, page.read_text(), re.S)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert not [target for target in targets if not (page.parent / target).exists()]


@pytest.mark.parametrize("block", blocks("yaml"), ids=lambda block: block.split()[0])
def test_settings_examples_can_be_planned(new_study, block):
    shutil.copy(REPOSITORY / "examples/my_models.py", ".")
    Path(write_rig(Path("recordings"))["manifest"]).rename("recordings/hit-sm.csv")
    example = YAML(typ="safe").load(block)
    new_study.change(example)
    for suite in example.get("suites", ["small"]):
        assert new_study.plan(
            suite=suite, only=list(example.get("experiments", []))
        ).experiment_runs


def test_the_training_example_is_the_one_that_the_tests_run():
    (block,) = blocks("python", [REPOSITORY / "docs/own.md"])
    assert block in (REPOSITORY / "examples/own_training.py").read_text()


def test_the_diagnosis_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    machine = type(MACHINE)(25_600, 1480, MACHINE.orders)
    np.savetxt("pump.csv", simulate_recording(machine, ["outer"], 3, seed=1, strength=2))
    (block,) = blocks("python", [REPOSITORY / "docs/diagnose.md"])
    exec(block, {})
    *_, of_pump, of_missing_file = capsys.readouterr().out.splitlines()
    assert of_pump == "['outer']"
    assert "fan.csv" in of_missing_file
    assert Path("pump.png").exists()
