"""Onset rules on simulated lives, and the two real ones."""

import json
from pathlib import Path

import numpy as np
import pytest
from simulated_files import (
    FLAGS,
    OPTIONS,
    RATE,
    compute_impact_response,
    run_command,
    save_channels,
    simulate_channel,
)

from bearingbench import UserError, trend

STATES = {".": (None, 0), "o": ("outer", 1), "O": ("outer", 4), "i": ("inner", 2)}


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def simulate_state(state, seed):
    if state == "_":  # A standstill.
        return 0.01 * np.random.default_rng(seed).normal(size=RATE)
    if state == "!":
        force = np.random.default_rng(seed).random(RATE) < 40 / RATE  # At random times.
        return simulate_channel(seed=seed) + 3 * compute_impact_response(force)
    return simulate_channel(*STATES[state], seed=seed)


def write_life(*channels, directory="life", gains=(1, 1)):
    """A channel is a string with one state per recording. The files are numbered from 1."""
    return [
        save_channels(
            Path(directory, f"{number}.npy"),
            *(gains[i] * simulate_state(state, 2 * number + i) for i, state in enumerate(states)),
        )
        for number, states in enumerate(zip(*channels, strict=True), 1)
    ]


@pytest.mark.parametrize(
    ("states", "first_alarm", "onset", "faults"),
    [
        ("......ooOOOO", 7, 9, ["outer"]),
        ("..iii", 3, 5, ["inner"]),
        ("....o.oo.", 5, 8, ["outer"]),
        ("....o___o_o", 5, 11, ["outer"]),
        ("..O.....iiii", 9, 11, ["inner"]),
        ("ooooooOOO", 7, 9, ["outer"]),
        ("..!!!!!!", 3, 8, []),
    ],
)
def test_the_onset_is_the_confirming_alarm_and_needs_no_later_file(
    states, first_alarm, onset, faults
):
    files = write_life(states)
    for file_count in {len(files), onset}:
        result = trend(files[:file_count], **OPTIONS)
        assert (result.first_alarm, result.onset) == (
            f"life/{first_alarm}.npy",
            f"life/{onset}.npy",
        )
        assert result.faults == faults
    assert trend(files[: onset - 1], **OPTIONS).onset is None


@pytest.mark.parametrize("states", ["....O....OO...", "....OiO.i..", "___......"])
def test_isolated_alarms_are_no_onset(states):
    write_life(states)
    result = trend("life", **OPTIONS)
    assert (result.onset, result.faults, result.initial_faults) == (None, [], [])


def test_a_fault_from_the_start_is_reported_without_an_onset():
    write_life("oooooo")
    result = run_command("trend", "life", *FLAGS)
    assert result.stdout.startswith("no onset; present from the start: outer")
    assert "already show outer" in result.stderr
    write_life("..", directory="healthy")
    compared = trend("life", baseline="healthy", **OPTIONS)
    assert (compared.onset, compared.initial_faults) == ("life/3.npy", [])


def test_an_unconfirmed_alarm_at_the_end_is_a_warning():
    write_life(".....O")
    assert "not yet confirmed" in trend("life", **OPTIONS).warnings[0]


def test_growth_without_a_fault_is_a_warning():
    for file in write_life(".......")[4:]:
        save_channels(file, 4 * np.load(file))
    result = trend("life", **OPTIONS)
    assert result.onset is None
    assert "RMS grew by a factor of" in " ".join(result.warnings)


def test_json_names_the_strongest_channel_whatever_its_gain():
    write_life("....ooooo_.", "....oOOOO_.", gains=(1000, 1))
    Path("life/11.npy").write_bytes(b"\x93NUMPY")
    process = run_command("trend", "life", *FLAGS, "--json")
    record = json.loads(process.stdout)
    assert (record["onset"], record["faults"], record["channel"]) == ("life/7.npy", ["outer"], "1")
    recordings = record["recordings"]
    assert [item["file"] for item in recordings] == [f"life/{n}.npy" for n in range(1, 10)]
    assert recordings[-1]["other_channels"][0]["alarms"] == ["outer"]
    expected_ratio = simulate_state("O", 1).std() / simulate_state(".", 1).std()
    assert record["growth"]["rms_ratio"] == pytest.approx(expected_ratio, rel=0.05)
    assert [item["file"] for item in record["skipped"]] == ["life/10.npy", "life/11.npy"]
    assert process.stderr.count("Skipped") == 2
    assert process.exit_code == 0


def test_a_change_of_speed_is_no_onset():
    """The machine always has the lines, and its vibration rises with its speed."""
    rows = ["file,rpm"]
    for number, rpm in enumerate([1200] * 4 + [2400] * 4):
        samples = (rpm / 1200) ** 2 * simulate_channel("outer", 1, number, rpm)
        rows.append(f"{save_channels(Path(f'{number}.npy'), samples)},{rpm}")
    Path("list.csv").write_text("\n".join(rows))
    result = trend("list.csv", rate=RATE, bearing=6205)
    assert (result.onset, result.initial_faults) == (None, ["outer"])


def test_no_usable_recording_is_an_error_with_the_cause():
    write_life("..")
    with pytest.raises(UserError, match=r"no usable recording.*sample rate"):
        trend("life", rpm=1800, bearing=6205)


@pytest.mark.parametrize(("gain", "expected"), [(1.4, "life/23.npy"), (0.7, None)])
def test_two_alarms_suffice_only_after_elevated_lines(gain, expected):
    files = write_life("." * 21 + "OO")
    for file in files[:20]:
        save_channels(file, simulate_state("o", 0))
    save_channels(files[20], gain * simulate_state("o", 0))
    assert trend("life", **OPTIONS).onset == expected


def test_real_lives_have_their_onsets_in_time(recordings):
    xjtu = trend(recordings / "xjtu-1_1", rate=25_600, rpm=2100, bearing="UER204")
    assert xjtu.faults == ["outer"]
    assert 41 < int(Path(xjtu.onset).stem) <= 73
    # Until column 0's fault has shown. Column 2 never failed.
    files = sorted((recordings / "ims-2").glob("2004.02.1[2-6].*"))
    options = {"rate": 20_000, "rpm": 2000, "bearing": "ZA-2115"}
    ims = trend(files, channel=0, **options)
    assert ims.faults == ["outer"]
    assert "2004.02.15" < Path(ims.onset).name < "2004.02.16.08"
    assert trend(files, channel=2, **options).onset is None
