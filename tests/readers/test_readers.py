"""Binary formats and arrays give the right samples or a message with the cause."""

import struct
import subprocess
import sys
import zipfile
import zlib

import h5py
import numpy as np
import pandas as pd
import pytest
import soundfile
from scipy.io import savemat
from waveforms import RATE, T, X, Y, assert_samples, write_matlab_73

from bearingbench.errors import UserError
from bearingbench.readers import matlab, read_array, read_signal
from bearingbench.readers.contents import MAX_SAMPLES


def test_partial_name_must_be_unique(tmp_path):
    path = tmp_path / "99.mat"
    savemat(path, {"X098_DE_time": Y, "X099_DE_time": X, "X099_FE_time": Y, "X099RPM": 1750})
    assert_samples(path, "x099_de_time", RATE)
    assert_samples(path, "FE", RATE, expected=Y)
    with pytest.raises(UserError, match=r"ambiguous.*X098_DE_time.*X099_DE_time"):
        read_signal(path, "DE", RATE)


@pytest.mark.parametrize("resident_bytes", [0, 2**20])
@pytest.mark.parametrize(
    ("variables", "channel"),
    [
        ({"bearing": {"gs": X, "sr": RATE, "rate": 25, "load": "0"}, "orders": [5, 3, 2]}, None),
        ({"a": {"b": {"x": X, "t": T}}, "meta": {"SampleRate": "12 kHz"}}, None),
        ({"slow": {"x": Y, "fs": 100}, "fast": {"x": X, "fs": RATE}}, "fast"),
        ({"t": T, "data": np.c_[Y, X], "Fs": RATE}, "1"),
        ({"data": np.c_[T, X].T, "Fs": RATE}, None),
        ({"Y": [{"Name": "force", "Data": Y}, {"Name": "vib", "Data": X}], "fs": RATE}, "vib"),
    ],
)
def test_matlab(tmp_path, monkeypatch, variables, channel, resident_bytes):
    monkeypatch.setattr(matlab, "_MAX_RESIDENT_BYTES", resident_bytes)
    savemat(tmp_path / "a.mat", variables, do_compression=True)
    assert_samples(tmp_path / "a.mat", channel)


def test_matlab_73(tmp_path):
    def populate_file(file):
        file["rig/fs"] = [[float(RATE)]]
        file["rig/note"] = np.arange(100, dtype="u2")[::-1, None]
        file["rig/note"].attrs["MATLAB_class"] = np.bytes_("char")
        file["#refs#/a"] = X[None]
        file["rig/runs"] = np.array([[file["#refs#/a"].ref]], dtype=h5py.ref_dtype)

    assert (
        assert_samples(write_matlab_73(tmp_path / "a.mat", populate_file)).channel == "rig.runs(1)"
    )


@pytest.mark.parametrize("subtype", ["PCM_24", "PCM_32", "FLOAT"])
def test_wav(tmp_path, subtype):
    soundfile.write(tmp_path / "a.wav", np.c_[Y, X], RATE, subtype)
    assert_samples(tmp_path / "a.wav", "1")
    with pytest.raises(UserError, match="WAV header, which contradicts"):
        read_signal(tmp_path / "a.wav", "1", 48_000)


@pytest.mark.parametrize(
    "array",
    [
        X.astype(">f8"),
        X[None, :, None],
        np.c_[T, X],
        np.c_[T, X].T,
        np.array([T, X]),
        np.array([T, X]).T,
        np.rec.fromarrays([T, X], names="time,accel"),
    ],
)
def test_numpy(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    assert_samples(tmp_path / "a.npy", rate=RATE)
    np.savez_compressed(tmp_path / "a.npz", samples=array, rate=RATE, notes={"never": "loaded"})
    assert_samples(tmp_path / "a.npz")
    np.testing.assert_allclose(read_array(array, rate=RATE).samples, X, atol=1e-6)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("offset", [0, 1000])
def test_long_arrays_are_read_in_blocks(tmp_path, dtype, offset):
    matrix = (np.random.default_rng(0).normal(0, 0.2, (2, 1_200_000)) + offset).astype(dtype)
    np.save(tmp_path / "rows.npy", matrix)
    np.save(tmp_path / "columns.npy", matrix.T.copy())
    write_matlab_73(tmp_path / "a.h5", lambda file: file.update(x=matrix.T))
    for path in tmp_path.iterdir():
        samples = read_signal(path, "1", RATE).samples
        np.testing.assert_allclose(samples - samples[0], matrix[1] - matrix[1, 0], atol=1e-6)


def test_pickles_are_not_loaded(tmp_path):
    np.save(tmp_path / "a.npy", {"x": X})
    with pytest.raises(UserError, match="pickled"):
        read_signal(tmp_path / "a.npy", rate=RATE)


def test_parquet(tmp_path):
    path = tmp_path / "a.parquet"
    frame = pd.DataFrame({"state": "run", "accel": X})
    frame.set_index(pd.to_timedelta(T, "s")).to_parquet(path)
    assert_samples(path)
    frame.attrs["sample_rate"] = RATE
    frame.to_parquet(path)
    assert_samples(path, "1")
    frame.loc[7, "accel"] = None
    frame.to_parquet(path)
    with pytest.raises(UserError, match=r"NaN.* sample 8\b"):
        read_signal(path)


@pytest.mark.parametrize("name", ["a.mat", "a.npy", "a.npz", "a.parquet"])
def test_truncated_file(tmp_path, name):
    path = tmp_path / name
    savemat(tmp_path / "a.mat", {"x": X})
    np.save(tmp_path / "a.npy", X)
    np.savez(tmp_path / "a.npz", x=X)
    pd.DataFrame({"x": X}).to_parquet(tmp_path / "a.parquet")
    path.write_bytes(path.read_bytes()[:20_000])
    with pytest.raises(UserError, match="truncated"):
        read_signal(path, rate=RATE)


@pytest.mark.parametrize("samples", [X + 1e9, X * 1e-60, X * 1e60])
def test_extreme_units_survive_float32(samples):
    assert np.corrcoef(read_array(samples, rate=RATE).samples, X)[0, 1] > 0.999999


def test_single_precision_time_has_no_gaps():
    time = (np.arange(400_000) / 51_200).astype("f4") + 250
    table = np.rec.fromarrays([time, np.resize(X, len(time))], names="time_s,accel")
    assert read_array(table).rate == 51_200


def test_warnings():
    assert "clipped" in read_array(X.clip(max=0.4), rate=RATE).warnings[0]
    assert "is constant" in read_array(np.r_[X, np.zeros(2000), Y], rate=RATE).warnings[0]
    assert not read_array((X * 20).astype("i2"), rate=RATE).warnings


MEMORY_LIMIT_SCRIPT = """
import resource, sys
import h5py, psutil, scipy.io
from bearingbench.readers import read_signal
from bearingbench.errors import UserError
limit = psutil.Process().memory_info().vms + 200 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
for path in sys.argv[1:]:
    try:
        print(len(read_signal(path, rate=50_000).samples))
    except UserError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="RLIMIT_AS is enforced on Linux")
def test_limits_with_limited_memory(tmp_path):
    # 240 MB as float64, so it fits only if it is streamed into float32.
    long = np.lib.format.open_memmap(tmp_path / "long.npy", "w+", float, (30_000_000,))
    long[: len(X)] = X
    long.flush()
    with zipfile.ZipFile(tmp_path / "huge.npz", "w") as archive, archive.open("x.npy", "w") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (MAX_SAMPLES + 1,)}
        np.lib.format.write_array_header_1_0(file, header)
    write_matlab_73(
        tmp_path / "huge.h5", lambda file: file.create_dataset("x", (MAX_SAMPLES + 1,), "f8")
    )
    savemat(tmp_path / "huge.mat", {})
    compressed = zlib.compress(struct.pack("<II", 14, 3 * 2**30) + bytes(1000))
    with (tmp_path / "huge.mat").open("ab") as file:
        file.write(struct.pack("<II", 15, len(compressed)) + compressed)
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(33 * 2**30)
    names = ["long.npy", "huge.npz", "huge.h5", "huge.mat", "huge.csv"]
    command = [sys.executable, "-c", MEMORY_LIMIT_SCRIPT, *names]
    output = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    expected = ["30000000", "500,000,000 samples", "500,000,000 samples", "2 GiB", "32 GiB"]
    for line, part in zip(output, expected, strict=True):
        assert part in line


@pytest.mark.parametrize(
    ("file_number", "channel", "name", "length"),
    [
        (174, "DE", "X173_DE_time", 63_788),
        (189, "fe_time", "X189_FE_time", 249_146),
        (3001, None, "X056_DE_time", 120_801),
    ],
)
def test_irregular_cwru_files(recordings, file_number, channel, name, length):
    reading = read_signal(recordings / "cwru-odd" / f"{file_number}.mat", channel, 48_000)
    assert (reading.channel, len(reading.samples)) == (name, length)


def test_real_rates_and_clipping(recordings):
    reading = read_signal(recordings / "mfpt" / "InnerRaceFault_vload_1.mat")
    assert (reading.channel, reading.rate) == ("bearing.gs", 48_828)
    for file_number, clipped in {106: False, 236: True, 237: True}.items():
        reading = read_signal(recordings / "cwru" / f"{file_number}.mat", "DE", RATE)
        assert bool(reading.warnings) == clipped


def test_missing_h5py_is_explained(tmp_path, monkeypatch):
    path = write_matlab_73(tmp_path / "a.mat", lambda file: file.create_dataset("x", data=X))
    monkeypatch.setitem(sys.modules, "h5py", None)
    monkeypatch.delitem(sys.modules, "bearingbench.readers.hdf5", raising=False)
    with pytest.raises(UserError, match=r"requires h5py\. Use Python 3\.14, or install it"):
        read_signal(path, rate=RATE)
