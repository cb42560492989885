"""The `diagnose` function and command, on simulated and real recordings."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from bearingbench.bearings.geometry import BEARING_MODELS, Machine
from bearingbench.diagnosis.analysis import convert_to_scores
from bearingbench.diagnosis.diagnose import diagnose, diagnose_files
from bearingbench.errors import UserError
from bearingbench.simulation.vibration import simulate_recording

MACHINE = Machine(25_600, 1480, BEARING_MODELS["6205"])
OPTIONS = {"rate": MACHINE.rate, "rpm": MACHINE.rpm, "bearing": "6205"}


def simulate_samples(*faults):
    return simulate_recording(MACHINE, faults, seconds=5, seed=1, strength=2)


def run_command(*arguments, cwd):
    program = Path(sys.executable).with_name("bearingbench")
    return subprocess.run(
        [program, "diagnose", *arguments], cwd=cwd, capture_output=True, text=True
    )


@pytest.mark.parametrize("faults", [(), ("inner",), ("outer",), ("inner", "outer")])
def test_simulated_faults_are_detected(faults):
    result = diagnose(simulate_samples(*faults), **OPTIONS)
    assert sorted(result.faults) == list(faults)
    assert list(result.scores) == ["inner", "outer", "ball"]


def test_scores_are_invariant_to_unit_and_offset():
    samples = simulate_samples("inner").astype(float)
    expected = diagnose(samples, **OPTIONS).scores
    for changed in (samples * 1e-30, samples * 9.81 + 1e8):
        assert diagnose(changed, **OPTIONS).scores == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    "bearing",
    [
        {"bearing": 6205},
        {"bearing": "skf 6205-2RS JEM"},
        {"bearing": "62052RS"},
        {"orders": (5.4152, 3.5848, 2.3567, 0.3983)},
        {"geometry": (9, 7.94, 39.04)},
        {"geometry": "9; 7,94; 39,04; 0"},
        {"geometry": "9 7,94 39,04"},
        {"orders": "5,4152 3,5848 2,3567 0,3983"},
    ],
)
def test_bearing_specifications_are_equivalent(bearing):
    samples = simulate_samples("outer")
    result = diagnose(samples, rate=MACHINE.rate, rpm=MACHINE.rpm, **bearing)
    assert result.scores == pytest.approx(diagnose(samples, **OPTIONS).scores, abs=0.02)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bearing": None}, "either the bearing's model"),
        ({"orders": "5.4,3.6,2.4,0.4"}, "either the bearing's model"),
        ({"bearing": "NU205"}, "not known"),
        ({"bearing": None, "orders": "5.4,3.6"}, "four numbers"),
        ({"bearing": None, "orders": "118.9,81.1,63.9,14.8"}, "multiple of shaft speed"),
        ({"bearing": None, "geometry": "7.94,39.04,9"}, "give balls, ball diameter"),
        ({"bearing": None, "geometry": "9,39.04,7.94"}, "between 0 and the pitch"),
        ({"rpm": 25}, "multiply it by 60"),
        ({"rpm": float("nan")}, "revolutions per minute"),
        ({"rate": 25.6}, "(?i)in (hertz|hz)"),
        ({"rate": None}, "sample rate"),
    ],
)
def test_invalid_options_are_rejected(change, message):
    with pytest.raises(UserError, match=message):
        diagnose(simulate_samples(), **OPTIONS | change)


@pytest.mark.parametrize("function", [diagnose, diagnose_files])
def test_unknown_and_missing_options_are_errors(function):
    with pytest.raises(TypeError, match="chanel"):
        function([], chanel=0, **OPTIONS)
    with pytest.raises(UserError, match="--rpm"):
        function("pump.csv", bearing=6205)


def test_an_unwritable_figure_path_is_a_warning(tmp_path):
    (tmp_path / "file").touch()
    result = diagnose(simulate_samples("outer"), plot=tmp_path / "file/a.png", **OPTIONS)
    assert result.faults == ["outer"]
    assert "could not be saved" in result.warnings[-1]


def test_the_error_names_a_short_recording(tmp_path):
    np.save(tmp_path / "short.npy", simulate_samples()[:500])
    with pytest.raises(UserError, match=r"short\.npy: "):
        diagnose(tmp_path / "short.npy", **OPTIONS)


def test_strong_faults_keep_their_order():
    scores = convert_to_scores({"inner": 800.0, "outer": 900.0, "ball": -900.0})
    assert 0 < scores["ball"] < scores["inner"] < scores["outer"] < 1


def test_files_with_the_same_stem_get_distinct_figures(tmp_path):
    files = [tmp_path / "a.npy", tmp_path / "a.npz"]
    np.save(files[0], simulate_samples("inner"))
    np.savez(files[1], simulate_samples("outer"))
    results = list(diagnose_files(files, plots=tmp_path / "plots", **OPTIONS))
    assert [result.faults for result in results] == [["inner"], ["outer"]]
    assert {path.name for path in (tmp_path / "plots").iterdir()} == {"a.png", "a-2.png"}


def test_an_invalid_file_does_not_abort_the_batch(tmp_path):
    samples = simulate_samples("inner")
    soundfile.write(tmp_path / "clipped.wav", samples / np.abs(samples).max() * 1.5, 25_600)
    files = ["missing.csv", "./clipped.wav"]
    process = run_command(*files, "--rpm", "1480", "--bearing", "6205", "--json", cwd=tmp_path)
    missing, clipped = json.loads(process.stdout)
    assert process.returncode == 1
    assert list(missing) == ["file", "error"]
    assert list(clipped)[:3] == ["file", "scores", "faults"]
    assert clipped.keys() >= {"rpm", "channel", "indicators", "warnings", "unexplained_hz"}
    assert (clipped["file"], clipped["faults"]) == ("./clipped.wav", ["inner"])
    assert "missing.csv" in process.stderr
    assert "clipped" in process.stderr
    assert "Traceback" not in process.stderr


def test_file_names_are_not_parsed_as_markup(tmp_path):
    name = "[bold]pümp $x^$ :fire:.npy"
    np.save(tmp_path / name, simulate_samples("outer"))
    options = ["--rate", "25.6kHz", "--rpm", "1,480", "--bearing", "6205", "--plot", "plots"]
    process = run_command(name, *options, cwd=tmp_path)
    assert process.returncode == 0, process.stderr
    assert process.stdout.startswith(name)
    assert process.stdout.endswith("fault: outer\n")


def test_the_documented_example_runs(tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs/diagnose.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    np.savetxt("pump.csv", simulate_samples("inner"), fmt="%.5f")
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], {})
    assert "['inner']" in capsys.readouterr().out
    assert (tmp_path / "pump.png").exists()


def test_the_sample_rate_is_read_from_a_real_recording(recordings):
    orders = [hertz / 25 for hertz in (118.875, 81.125, 63.91, 14.8375)]
    result = diagnose(recordings / "mfpt/InnerRaceFault_vload_3.mat", rpm=1500, orders=orders)
    assert result.faults[0] == "inner"
