"""Directories, manifests, several channels and baselines, on simulated recordings."""

import json
import logging
from pathlib import Path

import numpy as np
import pytest
from simulated_files import FLAGS, OPTIONS, RATE, run_command, save_channels, simulate_channel

from bearingbench import Failure, UserError, diagnose, diagnose_files
from bearingbench.diagnosis import runner

HEALTHY, INNER, OUTER = (simulate_channel(fault) for fault in (None, "inner", "outer"))


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def list_verdicts(paths, **options):
    return [(r.file, r.channel, r.faults) for r in diagnose_files(paths, **options)]


def test_a_directory_is_in_natural_order_without_other_files(caplog):
    caplog.set_level(logging.INFO)
    save_channels(Path("rig/10.npy"), OUTER)
    save_channels(Path("rig/2.npy"), INNER)
    save_channels(Path("rig/old/1.npy"), INNER)
    for name in (".DS_Store", "README", "notes.txt", "report.html", "~$book.xlsx"):
        Path("rig", name).write_text("The pump was replaced in 2024.")
    Path("rig/signals.csv").write_text("file,rpm\n2.npy,900\n")
    expected = [("rig/2.npy", "0", ["inner"]), ("rig/10.npy", "0", ["outer"])]
    assert list_verdicts("rig", **OPTIONS) == expected
    assert "notes.txt" in caplog.text
    assert "signals.csv" in caplog.text


def test_an_empty_file_is_a_failure_and_an_empty_directory_an_error():
    Path("rig").mkdir()
    with pytest.raises(UserError, match="rig contains no recordings"):
        diagnose_files("rig", **OPTIONS)
    Path("rig/1.txt").touch()
    (result,) = diagnose_files("rig", **OPTIONS)
    assert "empty" in result.error


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("file,rpm\na.npy,1800\nslow/b.npy,1200\n", "utf-8"),
        ("Pümp\r\n\r\nFile name;Speed (RPM)\r\na.npy;1800,0\r\nslow\\b.npy;1200\r\n;", "utf-8-sig"),
        ("speed\tpath\n1800 rpm\ta.npy\n1200\tslow/b.npy\n", "utf-16"),
        ("file,rpm,bearing,faults\na.npy,1800,B1,inner\nslow/b.npy,1200,6203,outer\n", "ascii"),
    ],
)
@pytest.mark.parametrize("path", ["rig/list.csv", "rig"])
def test_a_manifest_gives_each_speed(text, encoding, path):
    save_channels(Path("rig/a.npy"), INNER)
    save_channels(Path("rig/slow/b.npy"), simulate_channel("outer", rpm=1200))
    Path("rig/list.csv").write_bytes(text.encode(encoding))
    results = list(diagnose_files(path, rate=RATE, bearing=6205))
    assert [result.faults for result in results] == [["inner"], ["outer"]]
    assert [result.rpm for result in results] == pytest.approx([1800, 1200], rel=0.03)


def test_manifest_cells_override_options_and_a_bad_row_is_one_failure():
    save_channels(Path("a.npy"), INNER, OUTER)
    rows = ["a.npy,1,1800,12 kHz,6205", "a.npy,7,1800,12 kHz,6205", "a.npy,0,1800,12 kHz,6205"]
    rows += ["missing.npy,0,1800,,", "a.npy,0,fast,,", "a.npy,0,1800,,6309"]
    Path("list.csv").write_text("\n".join(["file,channel,rpm,rate,bearing", *rows]))
    results = list(diagnose_files("list.csv", rpm=600, rate=8000, bearing=6203))
    assert (results.pop(0).faults, results.pop(1).faults) == (["outer"], ["inner"])
    causes = ["no channel '7'", "line 5: There is no file", "line 6: rpm", "'6309' is not known"]
    assert all(cause in result.error for cause, result in zip(causes, results, strict=True))


def test_a_recording_whose_header_names_a_file_is_not_a_manifest():
    np.savetxt("a.csv", OUTER, "%.3e", header="File,RPM\nrun1.dat,1800\n\naccel", comments="")
    assert list_verdicts("a.csv", **OPTIONS) == [("a.csv", "accel", ["outer"])]


def test_all_channels_get_a_line_and_the_file_a_verdict():
    save_channels(Path("a.npy"), HEALTHY, OUTER, np.zeros(RATE))
    result = run_command("diagnose", "a.npy", *FLAGS, "--channel", "all", "--plot", "plots")
    healthy, outer, whole = result.stdout.splitlines()
    assert healthy.endswith("no fault found")
    assert outer.endswith("fault: outer")
    assert whole.endswith("all  fault: outer (channel 1)")
    assert "channel '2' is flat" in result.stderr
    assert result.exit_code == 1
    assert {path.name for path in Path("plots").iterdir()} == {"a-0.png", "a-1.png"}
    with pytest.raises(UserError, match="diagnose_files"):
        diagnose("a.npy", channel="all", **OPTIONS)


def test_an_error_of_all_channels_is_one_failure():
    save_channels(Path("a.npy"), HEALTHY, OUTER)
    (result,) = diagnose_files("a.npy", channel="all", rpm=1800, bearing=6205)
    assert isinstance(result, Failure)
    assert "sample rate" in result.error


def test_the_unit_comes_from_the_option_or_the_file():
    np.savetxt("a.csv", OUTER, "%.4f", header="accel (g)", comments="")
    (record,) = json.loads(run_command("diagnose", "a.csv", *FLAGS, "--json").stdout)
    assert record["indicators"]["rms"] == pytest.approx(OUTER.std(), rel=1e-3)
    overridden = diagnose("a.csv", unit="m/s²", **OPTIONS)
    ratio = record["indicators"]["velocity_rms"] / overridden.indicators["velocity_rms"]
    assert ratio == pytest.approx(9.80665)
    assert "overrides the unit 'g'" in overridden.warnings[-1]
    assert "velocity_rms" not in diagnose(OUTER, **OPTIONS).indicators


def test_a_baseline_is_matched_by_channel_name():
    Path("healthy").mkdir()
    for seed in (1, 2):
        always_had = simulate_channel("outer", seed=seed)
        np.savez(f"healthy/{seed}.npz", **{f"X{seed}_FE": HEALTHY, f"X{seed}_DE": always_had})
    np.savez("now.npz", X9_DE=OUTER, X9_FE=OUTER, X9_BA=OUTER)
    drive_end, fan_end, base = diagnose_files(
        "now.npz", channel="all", baseline="healthy", **OPTIONS
    )
    assert (drive_end.faults, fan_end.faults) == ([], ["outer"])
    assert "matches 'X9_BA'" in base.error


def test_a_baseline_applies_only_at_its_speed():
    save_channels(Path("before.npy"), simulate_channel("outer", seed=1))
    save_channels(Path("same.npy"), OUTER)
    save_channels(Path("slow.npy"), simulate_channel("outer", rpm=1200))
    Path("list.csv").write_text("file,rpm\nbefore.npy,1800\nsame.npy,1800\nslow.npy,1200")
    _, same, slow = diagnose_files("list.csv", rate=RATE, bearing=6205, baseline="before.npy")
    assert (same.faults, slow.faults) == ([], ["outer"])
    assert "baseline was not applied" in slow.warnings[-1]


def test_a_baseline_may_be_an_array_and_must_be_usable():
    assert diagnose(OUTER, baseline=simulate_channel("outer", seed=1), **OPTIONS).faults == []
    with pytest.raises(UserError, match=r"baseline is unusable: missing\.wav"):
        diagnose(OUTER, baseline="missing.wav", **OPTIONS)


def test_worker_processes_give_the_results_of_threads(monkeypatch):
    files = [save_channels(Path("a.npy"), INNER, HEALTHY), "missing.npy"]
    expected = list(diagnose_files(files, channel="all", **OPTIONS))
    monkeypatch.setattr(runner, "MIN_FILES_FOR_PROCESSES", 2)
    monkeypatch.setattr(runner, "count_usable_cores", lambda: 2)
    monkeypatch.setattr(runner, "ThreadPoolExecutor", None)
    assert list(diagnose_files(files, channel="all", **OPTIONS)) == expected


def test_a_baseline_in_another_unit_is_an_error():
    np.savetxt("before.csv", OUTER, "%.3f", header="accel (m/s2)", comments="")
    np.savetxt("now.csv", OUTER, "%.3f", header="accel (g)", comments="")
    with pytest.raises(UserError, match="its unit is g, and the baseline's is m/s2"):
        diagnose("now.csv", baseline="before.csv", **OPTIONS)
