"""`bearingbench inspect`, and the layout options in `diagnose` and in manifests."""

import json
import subprocess
import sys

import numpy as np
import pytest
from typer.testing import CliRunner
from waveforms import RATE, X, format_rows, write_text

import bearingbench
from bearingbench.cli.app import app
from bearingbench.datasets.registry import create_dataset
from bearingbench.errors import UserError


def run_command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_inspect_lists_every_column(tmp_path):
    rows = format_rows("2024-03-01 10:00:0{t:.6f},{x},0,12000")
    path = write_text(tmp_path, f"stamp,accel (g),unused,fs\n{rows}")
    stamp, accel, unused, rate = json.loads(run_command("inspect", path, "--json").stdout)[
        "channels"
    ]
    assert (stamp["role"], rate["role"]) == ("time or index", "rate")
    assert accel == {
        **{"name": "accel (g)", "index": 1, "role": "signal", "length": len(X), "unit": "g"},
        **{"rate": RATE, "rate_source": "'fs'", "start_time": "2024-03-01T10:00:00"},
        **{"warnings": [], "error": None},
    }
    assert "is flat" in unused["error"]
    words = " ".join(run_command("inspect", path, "--channel", "accel").stdout.split())
    assert "1 accel (g) signal 3,000 g 12000 Hz 'fs' 2024-03-01T10:00:00" in words


def test_inspect_needs_no_rate_and_lists_many_channels(tmp_path):
    np.save(tmp_path / "a.npy", np.tile(X, (40, 1)))
    channels = json.loads(run_command("inspect", tmp_path / "a.npy", "--json").stdout)["channels"]
    assert [(channel["length"], channel["rate"]) for channel in channels] == [(len(X), None)] * 40
    assert "does not state its sample rate" in channels[0]["error"]


@pytest.fixture
def explicit_layout(tmp_path):
    """A recording that is readable only with all three options."""
    samples = np.random.default_rng(0).normal(size=2 * RATE)
    rows = "".join(f"{x:f}!{index * 1000 / RATE:f}\n" for index, x in enumerate(samples))
    return write_text(tmp_path, "1!2\n" * 10 + "101!102\n" + rows)


def test_layout_options(explicit_layout):
    flags = ["--delimiter", "!", "--header-row", 11, "--time-column", "102:ms"]
    assert "12000 Hz" in run_command("inspect", explicit_layout, *flags).stdout
    options = {"delimiter": "!", "header_row": 11, "time_column": "102:ms"}
    result = bearingbench.diagnose(explicit_layout, rpm=1800, bearing=6205, **options)
    assert (result.channel, result.rate) == ("101", RATE)
    output = run_command(
        "diagnose", explicit_layout, "--rpm", 1800, "--bearing", 6205, "--json", *flags
    )
    assert json.loads(output.stdout)[0]["scores"] == result.scores


def test_layout_options_in_a_manifest(explicit_layout, tmp_path):
    def create_manifest(time_column):
        (tmp_path / "rig.csv").write_text(
            "file,rpm,bearing,faults,model,delimiter,header_row,time_column\n"
            f"{explicit_layout.name},1800,B1,inner,6205,!,11,{time_column}\n"
        )
        return create_dataset("mine", {"manifest": tmp_path / "rig.csv"})

    (signal,) = create_manifest("102:ms").iter_signals(tmp_path)
    assert (signal.machine.rate, len(signal.samples)) == (RATE, 2 * RATE)
    fingerprints = {create_manifest(text).compute_fingerprint(str) for text in ("", "1", "1:ms")}
    assert len(fingerprints) == 3


def test_plan_reports_all_header_errors_at_once(new_study, tmp_path):
    lines = ["file,rate,rpm,bearing,faults,model"]
    for name, array, rate in [("a", [X, -X], RATE), ("b", [-X, X], RATE), ("c", X, "")]:
        np.save(tmp_path / f"{name}.npy", array)
        lines.append(f"{name}.npy,{rate},1800,{name},inner,6205")
    (tmp_path / "rig.csv").write_text("\n".join(lines))
    new_study.change(
        {
            "datasets": {"mine": {"manifest": str(tmp_path / "rig.csv")}},
            "suites": {"small": {"set": {"dataset": "mine"}}},
        }
    )
    expected = r"(?s)lines 2, 3: .*Choose a channel.*a\.npy.*line 4: .*sample rate"
    with pytest.raises(UserError, match=expected):
        run_command("plan")


def test_repeated_channel_is_an_error(tmp_path):
    flags = ["--rpm", 1800, "--bearing", 6205, "--channel", "a", "--channel", "b"]
    with pytest.raises(UserError, match=r"--channel was given more than once \(a, b\)"):
        run_command("diagnose", tmp_path / "a.csv", *flags)


def test_diagnose_warns_of_twice_the_bsf():
    samples = np.random.default_rng(0).normal(size=2 * RATE)
    result = bearingbench.diagnose(samples, rate=RATE, rpm=1800, orders="5.415,3.585,4.714,0.398")
    assert "twice the ball spin frequency" in result.warnings[0]


def test_text_imports_no_other_format_library(tmp_path):
    code = (
        "import sys; from bearingbench.readers import read_signal; read_signal(sys.argv[1]);"
        "assert not {'pandas', 'scipy', 'h5py', 'nptdms', 'pyuff'} & sys.modules.keys()"
    )
    path = write_text(tmp_path, "time (s),x\n" + format_rows("{t},{x}"))
    subprocess.run([sys.executable, "-c", code, path], check=True)
