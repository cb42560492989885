"""The builders of bearing-datasets, on simulated files in each dataset's layout, and on CWRU."""

import json
import shutil
import socket
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML
from scipy.io import savemat
from studies import build_signal_store

from bearingbench.datasets import public
from bearingbench.datasets.pool import Pool
from bearingbench.datasets.registry import create_dataset
from bearingbench.datasets.table import get_fault_types
from bearingbench.errors import UserError
from bearingbench.protocols.registry import create_splitter
from bearingbench.storage.atomic import hash_file

pytest.importorskip("bearing_datasets")
SPECS = {path.parent.name: path.parent for path in public.list_spec_files()}


def create_noise(name, *shape):
    return np.random.default_rng(list(name.encode())).standard_normal((3000, *shape))


def list_real_files(name):
    return [file["name"] for file in json.loads((SPECS[name] / "files.lock.json").read_text())]


def write_hust(directory):
    for name in list_real_files("hust"):
        savemat(directory / name, {"data": create_noise(name, 1), "fs": 24.5})


def write_uored(directory):
    for name in list_real_files("ottawa_uored"):
        matrix = create_noise(name, 5)
        matrix[:, 2:4], matrix[0, 2:4] = 0, (1750, 400)
        (directory / name).parent.mkdir(exist_ok=True)
        savemat(directory / name, {Path(name).stem: matrix})


def write_paderborn(directory):
    """No RAR writer is available, and the package also extracts a ZIP under that name."""
    for archive in list_real_files("paderborn"):
        bearing = Path(archive).stem
        with zipfile.ZipFile(directory / archive, "w") as files:
            for name in (f"N15_M07_F04_{bearing}_1", f"N09_M07_F10_{bearing}_1"):
                channels = [(n, create_noise(n + name)) for n in ("force", "vibration_1")]
                with files.open(f"{bearing}/{name}.mat", "w") as file:
                    struct = np.array(channels, [("Name", "O"), ("Data", "O")])
                    savemat(path := directory / "temporary.mat", {name: {"Y": struct}})
                    file.write(path.read_bytes())
                    path.unlink()


def write_mfpt(directory):
    with zipfile.ZipFile(directory / list_real_files("mfpt")[0], "w") as files:
        for name in ("1 - Baseline/a", "2 - Outer/b", "4 - Inner/c", "6 - Real World/d"):
            struct = {"gs": create_noise(name), "sr": 48_828, "rate": 25, "load": 50}
            savemat(path := directory / "temporary.mat", {"bearing": struct})
            files.write(path, f"MFPT Fault Data Sets/{name}.mat")
            path.unlink()


@pytest.fixture
def serve_files(tmp_path, monkeypatch):
    """Point a copy of the real builder at local files, in place of the dataset's host."""
    monkeypatch.delenv(public.ROOT_VARIABLE, raising=False)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("network access"))
    monkeypatch.setattr(shutil, "which", lambda name: name)

    def serve(name, write_files):
        (source := tmp_path / "host").mkdir()
        write_files(source)
        directory = shutil.copytree(SPECS[name], tmp_path / "specs" / name)
        spec = YAML().load(directory / "dataset.yaml")
        spec["sources"] = [{"type": "local", "path": str(source)}]
        YAML().dump(spec, directory / "dataset.yaml")
        lock = [
            {"name": str(p.relative_to(source)), "size": p.stat().st_size, "sha256": hash_file(p)}
            for p in sorted(source.rglob("*"))
            if p.is_file()
        ]
        (directory / "files.lock.json").write_text(json.dumps(lock))
        monkeypatch.setattr(public, "list_spec_files", lambda: [directory / "dataset.yaml"])
        return directory

    return serve


@pytest.mark.parametrize(
    ("name", "write_files", "rate", "bpfo", "bearing_counts"),
    [
        ("uored", write_uored, 42_000, 3.05, {"inner": 5, "outer": 5, "ball": 5, "cage": 5}),
        ("hust", write_hust, 51_200, 3.09, {"inner": 14, "outer": 15, "ball": 13}),
        ("paderborn", write_paderborn, 64_000, 3.05, {"inner": 14, "outer": 15}),
    ],
)
def test_predefined_datasets_split_by_bearing(
    serve_files, tmp_path, caplog, name, write_files, rate, bpfo, bearing_counts
):
    dataset = create_dataset(name)
    serve_files(dataset.public, write_files)
    fingerprint = dataset.compute_fingerprint(hash_file)
    dataset.download_files(tmp_path / name)
    assert f"GB to {tmp_path / name}. Licence: CC-BY" in caplog.text
    assert "Licence: CC-BY" in dataset.get_credit()
    assert dataset.compute_fingerprint(hash_file) == fingerprint
    shutil.rmtree(tmp_path / "host")
    caplog.clear()
    dataset.download_files(tmp_path / name)
    assert not caplog.text

    table = build_signal_store(dataset, None, tmp_path, native_rate=True).table
    counts = {f: table.query(f"y_{f} == 1")["bearing"].nunique() for f in get_fault_types(table)}
    assert counts == bearing_counts
    assert (set(table["rate"]), table["location"].nunique()) == ({rate}, 1)
    assert table["bpfo"].min() == pytest.approx(bpfo, abs=0.01)
    assert set(table["rpm"]) <= {900, 1470, 1500, 1750}
    splitter = create_splitter(sampling="balanced")
    for split in splitter.generate_splits(table, 3):
        splitter.check_split(table, split, "Split")
        assert not set(table["bearing"][split == "train"]) & set(table["bearing"][split == "test"])


def test_a_dataset_without_bearing_identities_is_test_only(serve_files, tmp_path):
    serve_files("mfpt", write_mfpt)
    dataset = create_dataset("x", {"public": "mfpt"})
    with pytest.raises(UserError, match="Use it as a `test_dataset`"):
        Pool((dataset,))
    dataset.download_files(tmp_path / "x")
    with pytest.raises(UserError, match=r"Add `orders: .* to datasets\.x"):
        dataset.iter_signals(tmp_path / "x")
    dataset = create_dataset("x", {"public": "mfpt", "orders": [4.755, 3.245, 2.556, 0.406]})
    table = build_signal_store(
        create_dataset("simulated", {"seconds": 0.25}), dataset, tmp_path
    ).table
    tested = table[table["test_only"]].set_index("recording")[["y_inner", "y_outer"]]
    assert tested.T.to_dict("list") == {"x/a": [0, 0], "x/b": [0, 1], "x/c": [1, 0]}


def test_a_failed_download_and_an_unknown_name_get_a_message(serve_files, tmp_path):
    serve_files("hust", write_hust)
    (tmp_path / "host/B500.mat").write_text("damaged")
    with pytest.raises(UserError, match=r"(?s)B500\.mat.*checksum mismatch.*Rerun"):
        create_dataset("hust").download_files(tmp_path / "raw")
    with pytest.raises(UserError, match="Did you mean 'hust'"):
        create_dataset("x", {"public": "hustt"}).compute_fingerprint(hash_file)


def test_real_cwru_gives_the_signals_of_the_built_in_dataset(serve_files, recordings, tmp_path):
    names = ["98.mat", "106.mat", "131.mat", "283.mat"]
    directory = serve_files(
        "cwru", lambda d: [shutil.copy(recordings / "cwru" / n, d) for n in names]
    )
    files = pd.read_csv(directory / "files.csv", dtype=str).query("file in @names")
    files.to_csv(directory / "files.csv", index=False)
    dataset = create_dataset("x", {"public": "cwru"})
    dataset.download_files(tmp_path / "x")
    expected = {
        signal.samples[:99].tobytes(): signal
        for signal in create_dataset("cwru", {"healthy": [98]}).iter_signals(recordings / "cwru")
    }
    signals = list(dataset.iter_signals(tmp_path / "x"))
    assert len(signals) == 8
    for signal in signals:
        other = expected[signal.samples[:99].tobytes()]
        assert np.array_equal(signal.samples, other.samples)
        assert (signal.location, signal.faults) == (other.location, other.faults)
        assert (signal.bearing == other.bearing) == (not signal.faults)
        assert signal.machine.rate == other.machine.rate
        assert signal.machine.orders.bsf == pytest.approx(other.machine.orders.bsf, rel=1e-3)
