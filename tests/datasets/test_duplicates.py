"""Altered copies of a recording are found, and independent recordings are not."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.io import wavfile
from scipy.signal import resample, resample_poly
from studies import MACHINE, build_signal_store, write_rig

from bearingbench.bearings.signals import Signal
from bearingbench.datasets import duplicates
from bearingbench.datasets.duplicates import find_duplicates
from bearingbench.datasets.registry import create_dataset
from bearingbench.datasets.store import SignalStore
from bearingbench.errors import UserError


def add_noise(samples, snr_db):
    noise = np.random.default_rng(0).normal(size=len(samples))
    return samples + noise * samples.std() * 10 ** (-snr_db / 20)


ALTERATIONS = {
    "unchanged": lambda x: (12_000, x),
    "cropped": lambda x: (12_000, x[3217:7000]),
    "rescaled": lambda x: (12_000, 5 - 9.81 * x),
    "downsampled": lambda x: (4000, resample_poly(x, 1, 3)),
    "noisy": lambda x: (12_000, add_noise(x, 20)),
    "all": lambda x: (25_600, add_noise(3 * resample(x, 25_600)[1001:], 20)),
}


def build_store(*settings):
    dataset, test_dataset, *_ = *(create_dataset("rig", item) for item in settings), None
    return build_signal_store(dataset, test_dataset, Path())


@pytest.mark.parametrize("alteration", ALTERATIONS)
@pytest.mark.parametrize("is_in_test_dataset", [False, True])
def test_a_copy_under_another_name_is_refused(tmp_path, alteration, is_in_test_dataset):
    settings = [write_rig(tmp_path / "a"), write_rig(tmp_path / "b", seed=50)]
    rate, samples = ALTERATIONS[alteration](wavfile.read(tmp_path / "a/inner1.wav")[1])
    wavfile.write(tmp_path / "ab"[is_in_test_dataset] / "inner2.wav", rate, samples)
    with pytest.raises(UserError, match=r"(?s)same samples.*inner1\.wav") as error:
        build_store(*settings[: 1 + is_in_test_dataset])
    assert "inner2.wav" in str(error.value)


def test_sensors_of_one_recording_may_be_alike(tmp_path):
    samples = np.random.default_rng(1).normal(size=12_000)
    np.save(tmp_path / "de.npy", samples)
    np.save(tmp_path / "fe.npy", add_noise(samples, 20))
    text = "file,location,bearing,faults,rate,rpm,model,recording\n"
    text += "de.npy,DE,B1,inner,12000,900,6205,run\nfe.npy,FE,B2,,12000,900,6205,run"
    (tmp_path / "rig.csv").write_text(text)
    assert len(build_store({"manifest": tmp_path / "rig.csv"}).table) == 2
    (tmp_path / "rig.csv").write_text(text.replace(",run", ","))
    with pytest.raises(UserError, match="same `recording`"):
        build_store({"manifest": tmp_path / "rig.csv"})


def test_periodic_signals_are_no_copies_and_cost_linear_work(monkeypatch):
    comparisons, is_copy = [], duplicates._is_copy
    monkeypatch.setattr(duplicates, "_is_copy", lambda *a: comparisons.append(1) or is_copy(*a))
    time = np.arange(6000) / 12_000 % (1 / 107.3)
    impacts = np.exp(-800 * time) * np.sin(2 * np.pi * 3000 * time)
    signals = impacts + 0.01 * np.random.default_rng(0).normal(size=(100, 6000))
    assert find_duplicates(list(signals)) == []
    assert 0 < len(comparisons) <= 8 * len(signals)


def test_short_and_constant_signals_are_copies_only_if_identical():
    assert find_duplicates([np.arange(9.0), np.ones(9), np.arange(9.0)]) == [(0, 2)]
    assert find_duplicates([np.zeros(9000), np.zeros(9001)]) == []


def test_real_rigs_have_no_duplicates(recordings, tmp_path):
    for file in (recordings / "hit-sm").glob("*.mat"):
        (tmp_path / file.name).symlink_to(file.resolve())
    manifest = shutil.copy(Path(__file__).parents[2] / "examples/hit-sm.csv", tmp_path)
    cwru = create_dataset("cwru", {"healthy": [97, 98]})
    store = build_signal_store(cwru, create_dataset("hit-sm", {"manifest": manifest}), recordings)
    assert list(store.table.groupby("rig").size()) == [112, 21]


@pytest.mark.parametrize(("rate", "expected"), [(12_000, 0.8), (24_000, 0), (96_000, 0)])
def test_the_table_states_the_power_that_resampling_removed(rate, expected):
    phase = 2 * np.pi * np.arange(48_000) / 48_000
    samples = 7 + np.sin(1000 * phase) + 2 * np.sin(9000 * phase)
    machine = replace(MACHINE, rate=48_000)
    table = SignalStore.build(
        [Signal(0, "DE", "B", "B", frozenset(), machine, samples)], rate
    ).table
    assert table.loc[0, ["rate", "original_rate"]].tolist() == [rate, 48_000]
    assert table.loc[0, "removed_power"] == pytest.approx(expected, abs=0.01)
