"""What every registered dataset guarantees."""

import shutil
import subprocess
import sys
from dataclasses import dataclass, replace

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat, wavfile
from studies import MACHINE, build_signal_store, write_rig

from bearingbench.bearings.signals import Signal
from bearingbench.datasets.base import Dataset, hash_values
from bearingbench.datasets.registry import DATASETS, SIGNAL_STORE_REVISION, create_dataset
from bearingbench.datasets.store import load_table
from bearingbench.datasets.table import find_signal_indices
from bearingbench.storage.atomic import hash_file

SETTINGS = {"cwru": {"healthy": [97, 98]}, "simulated": {"seconds": 0.25}}


@dataclass(frozen=True, kw_only=True)
class NoiseDataset(Dataset):
    revision = 1
    seed: int = 0

    def compute_fingerprint(self, hash_file):
        return hash_values("noise", self.seed)

    def iter_signals(self, directory):
        for index, samples in enumerate(np.random.default_rng(self.seed).normal(size=(4, 999))):
            faults = frozenset(["inner"] * (index % 2))
            yield Signal(index, "DE", f"B{index}", f"B{index}", faults, MACHINE, samples)


@pytest.fixture(params=[*DATASETS, "toy", "manifest"])
def dataset(request, monkeypatch, tmp_path):
    monkeypatch.setitem(DATASETS, "toy", NoiseDataset)
    if request.param == "manifest":
        return create_dataset("mine", write_rig(tmp_path / "rig", seconds=0.25))
    return create_dataset(request.param, SETTINGS.get(request.param))


def test_signals_are_unique_and_reproducible(dataset, request, monkeypatch, tmp_path):
    if dataset.requires_download:
        monkeypatch.setenv("BEARINGBENCH_CWRU", str(request.getfixturevalue("recordings") / "cwru"))
    dataset.download_files(tmp_path / dataset.name)
    first, second = (build_signal_store(dataset, None, tmp_path) for _ in range(2))
    assert not first.table.duplicated(["recording", "location"]).any()
    assert set(first.table["rig"]) == {0}
    assert np.isfinite(first.samples).all()
    assert first.table.equals(second.table)
    assert np.array_equal(first.samples, second.samples)


def test_the_fingerprint_ignores_the_name(dataset):
    assert dataset.revision >= 1
    renamed = replace(dataset, name="other")
    assert renamed.compute_fingerprint(hash_file) == dataset.compute_fingerprint(hash_file)


def test_the_fingerprint_covers_the_settings():
    settings = [
        *(("cwru", {"healthy": healthy}) for healthy in ([98], [97, 98])),
        *(("simulated", changes) for changes in ({}, {"seed": 1}, {"seconds": 3})),
    ]
    assert len({create_dataset(*item).compute_fingerprint(hash_file) for item in settings}) == 5


def test_a_manifests_fingerprint_covers_content_but_not_formatting(tmp_path):
    write_rig(tmp_path / "first", seconds=0.25)
    path = shutil.copytree(tmp_path / "first", tmp_path / "second") / "manifest.csv"

    def compute_fingerprint(path):
        return create_dataset("mine", {"manifest": path}).compute_fingerprint(hash_file)

    expected, text = compute_fingerprint(tmp_path / "first/manifest.csv"), path.read_text()
    path.write_text(text.replace(",", " ; ").replace("\n", "\r\n;;\r\n"), "utf-8-sig")
    assert compute_fingerprint(path) == expected
    path.write_text(text.replace("1750", "1751", 1))
    assert compute_fingerprint(path) != expected
    path.write_text(text)
    wavfile.write(path.parent / "inner1.wav", 12_000, np.arange(9, dtype=np.int16))
    assert compute_fingerprint(path) != expected


def test_planning_imports_neither_pandas_nor_scipy():
    code = (
        "import sys; from bearingbench.datasets.registry import *;"
        "from bearingbench.protocols.registry import *;"
        "[create_dataset(name).compute_fingerprint(None) for name in DATASETS];"
        "create_dataset('mine', {'manifest': 'rig.csv'}); list(map(create_splitter, SPLITTERS));"
        "assert not {'pandas', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("old_name", "new_name"), [("a", "a"), ("a", "b"), ("x/y", "b"), ("a", "x/y")]
)
def test_logits_match_their_signals_after_a_rename(old_name, new_name, tmp_path):
    old, new = (
        build_signal_store(NoiseDataset(name="n"), NoiseDataset(name=name, seed=1), tmp_path).table
        for name in (old_name, new_name)
    )
    assert old["recording"][4] == f"{old_name}/0"
    for rows in ([7, 7, 4, 5], [0, 3]):
        assert list(find_signal_indices(new, old.iloc[rows], ["n", old_name])) == rows


def test_a_table_of_format_1_gets_a_rig_column(tmp_path):
    columns = {"recording": ["a/1", "b/1"], "rate": [8e3, 8e3]}
    pd.DataFrame(columns | {"foreign": [False, True]}).to_parquet(tmp_path / "signals.parquet")
    assert load_table(tmp_path).to_dict("list") == columns | {
        "rig": [0, 1],
        "prefix": ["", "b/"],
        "test_only": [False, True],
        "window_rate": [8e3, 8e3],
        "original_rate": [8e3, 8e3],
        "removed_power": [0.0, 0.0],
    }


def summarize_store(store):
    """Row count, sample count, and a weighted sum that any change of samples or order alters."""
    weights = np.random.RandomState(0).standard_normal(len(store.samples))
    return len(store.table), len(store.samples), pytest.approx(store.samples @ weights, rel=1e-4)


def test_built_in_signals_change_only_with_the_revision(tmp_path):
    dataset = create_dataset("simulated", SETTINGS["simulated"])
    summary = summarize_store(build_signal_store(dataset, None, tmp_path))
    assert (dataset.revision, SIGNAL_STORE_REVISION, *summary) == (1, 1, 88, 264_000, 125.038)


def test_cwru_signals_change_only_with_the_revision(recordings):
    dataset = create_dataset("cwru", SETTINGS["cwru"])
    summary = summarize_store(build_signal_store(dataset, None, recordings))
    assert (dataset.revision, *summary) == (1, 112, 13_498_952, 643.451)


def test_format_readers_change_only_with_the_manifest_revision(tmp_path):
    samples = np.random.RandomState(0).uniform(-0.9, 0.9, (8, 2000))
    np.save(tmp_path / "0.npy", samples[0])
    np.savez(tmp_path / "1.npz", x=samples[1], fs=25_600)
    savemat(tmp_path / "2.mat", {"run": {"x": samples[2], "fs": 48_000}})
    wavfile.write(tmp_path / "3.wav", 8000, (samples[3] * 2**15).astype(np.int16))
    frame = pd.DataFrame({"Time (s)": np.arange(2000) / 10_000, "x": samples[4]})
    frame.to_csv(tmp_path / "4.csv", sep=";", decimal=",", index=False)
    frame.assign(x=samples[5]).to_parquet(tmp_path / "5.parquet")
    np.savetxt(tmp_path / "6.txt", samples[6], header="Sample rate: 20 kHz")
    with h5py.File(tmp_path / "7.h5", "w") as file:
        file.create_dataset("x", data=samples[7]).attrs["sample_rate"] = 12_000
    rows = [
        f"{path.name},{'' if index else 12_000},900,B{index},inner,6205"
        for index, path in enumerate(sorted(tmp_path.iterdir()))
    ]
    (tmp_path / "rig.csv").write_text("\n".join(["file,rate,rpm,bearing,faults,model", *rows]))
    dataset = create_dataset("mine", {"manifest": tmp_path / "rig.csv"})
    summary = summarize_store(build_signal_store(dataset, None, tmp_path))
    assert (dataset.revision, SIGNAL_STORE_REVISION, *summary) == (1, 1, 8, 14_438, -109.475)
