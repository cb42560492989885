"""TDMS, UFF and workbooks, and the less common contents of the other binary formats."""

from datetime import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import soundfile
from scipy import sparse
from scipy.io import savemat, wavfile
from waveforms import RATE, T, X, Y, assert_samples, write_matlab_73, write_tdms, write_uff

from bearingbench.errors import UserError
from bearingbench.readers import read_array, read_signal

START = datetime(2024, 3, 1, 10)


@pytest.mark.parametrize("segment_count", [1, 7])
def test_tdms_waveform(tmp_path, segment_count):
    properties = {"wf_increment": 1 / RATE, "unit_string": "g", "wf_start_time": START}
    path = write_tdms(tmp_path / "a", {"Mod1/ai0": Y, "Mod1/ai1": X}, segment_count, **properties)
    reading = assert_samples(path, "ai1")
    assert (reading.channel, reading.unit, reading.start_time) == ("rig.Mod1/ai1", "g", START)
    path.write_bytes(path.read_bytes()[:-800])
    assert "truncated" in assert_samples(path, "1", expected=X[:-100]).warnings[0]


def test_tdms_time_channel(tmp_path):
    time = np.datetime64(START) + (T * 1e6).round().astype("m8[us]")
    path = write_tdms(tmp_path / "a.tdms", {"Time": time, "accel": X}, wf_increment=1.0)
    assert assert_samples(path).start_time == START


def test_tdms_spectrum_has_no_rate(tmp_path):
    path = write_tdms(tmp_path / "a.tdms", {"psd": X}, wf_increment=0.001, wf_xunit_string="Hz")
    with pytest.raises(UserError, match="does not state its sample rate"):
        read_signal(path)


@pytest.mark.parametrize("binary", [0, 1])
@pytest.mark.parametrize("abscissa_spacing", [0, 1])
def test_uff(tmp_path, binary, abscissa_spacing):
    spectrum = {"id1": "spectrum", "func_type": 2, "abscissa_spec_data_type": 18}
    other = {"data": Y, "x": T * 4, "rsp_dir": 1}
    target = {"abscissa_spacing": abscissa_spacing}
    path = write_uff(tmp_path / "a.unv", spectrum, other, target, binary=binary)
    reading = assert_samples(path, "z")
    assert (reading.channel, reading.unit, reading.start_time) == ("accel 1:+Z", "g", START)
    assert read_signal(path, "0").rate == RATE / 4
    path.write_bytes(path.read_bytes()[:-1000])
    assert "truncated" in read_signal(path).warnings[0]
    with pytest.raises(UserError, match="spectrum is not a real time response"):
        read_signal(write_uff(path, spectrum, binary=binary))


def test_workbook_sheets(tmp_path):
    path = tmp_path / "a.xlsx"
    with pd.ExcelWriter(path) as writer:
        pd.DataFrame([["Sample rate", RATE]]).to_excel(writer, sheet_name="info", index=False)
        pd.DataFrame({"accel (g)": X}).to_excel(writer, sheet_name="DE", startrow=3, startcol=2)
        pd.DataFrame(Y).to_excel(writer, sheet_name="FE", index=False)
    reading = assert_samples(path.rename(tmp_path / "a.dat"), "DE")
    assert (reading.channel, reading.unit) == ("DE.accel (g)", "g")
    assert_samples(tmp_path / "a.dat", "FE", expected=Y)


def test_workbook_cells_as_text(tmp_path):
    path = tmp_path / "a.xlsx"
    frame = pd.DataFrame({"time (s)": T, "accel": [f"{x:f}".replace(".", ",") for x in X]})
    frame = frame.astype({"accel": object})
    frame.loc[0, "accel"] = 1.234
    frame.to_excel(path, index=False)
    assert_samples(path, expected=[1.234, *X[1:]])
    frame.loc[2500, "accel"] = None
    frame.to_excel(path, index=False)
    with pytest.raises(UserError, match="line 2502 has a missing value"):
        read_signal(path)


@pytest.mark.parametrize("container", ["WAV", "WAVEX", "RF64"])
def test_truncated_wav(tmp_path, container):
    path = tmp_path / "a.wav"
    soundfile.write(path, X, RATE, "FLOAT", format=container)
    assert not assert_samples(path).warnings
    path.write_bytes(path.read_bytes()[:-6000])
    assert "truncated: it has 50.0%" in assert_samples(path, expected=X[:1500]).warnings[0]


def test_wav_of_64_bit_integers(tmp_path):
    wavfile.write(tmp_path / "a.wav", RATE, (np.c_[Y, X] * 2**63).astype("i8"))
    assert_samples(tmp_path / "a.wav", "1")


def test_too_many_channels(tmp_path):
    array = np.ones((1200, 1100), "i2")
    wavfile.write(tmp_path / "a.wav", RATE, array)
    np.save(tmp_path / "a.npy", array)
    savemat(tmp_path / "a.mat", {"x": array})
    for path in tmp_path.iterdir():
        with pytest.raises(UserError, match="1,100 channels, above the limit of 1,024"):
            read_signal(path, "0", RATE)


def test_git_lfs_pointer(tmp_path):
    (tmp_path / "a.mat").write_text("version https://git-lfs.github.com/spec/v1\nsize 12\n")
    with pytest.raises(UserError, match="Git LFS pointer"):
        read_signal(tmp_path / "a.mat")


def test_sparse_matrix_is_not_a_signal(tmp_path):
    matrix = sparse.csc_array(X.reshape(-1, 2))

    def populate_file(file):
        file.update({"m/data": matrix.data, "m/ir": matrix.indices, "m/jc": matrix.indptr})

    sparse.save_npz(tmp_path / "csc.npz", matrix)
    sparse.save_npz(tmp_path / "coo.npz", matrix.tocoo())
    savemat(tmp_path / "a.mat", {"m": matrix})
    write_matlab_73(tmp_path / "v73.mat", populate_file)
    for path in tmp_path.iterdir():
        with pytest.raises(UserError, match="is a sparse matrix"):
            read_signal(path, "data", RATE)
    savemat(tmp_path / "a.mat", {"m": matrix, "x": X})
    assert_samples(tmp_path / "a.mat", rate=RATE)


def test_early_matlab_73_header(tmp_path):
    header = b"MATLAB 7.0 MAT-file, HDF5 schema 0.05".ljust(124) + b"\0\2IM"
    path = write_matlab_73(tmp_path / "a.mat", lambda file: file.update(x=X), header)
    assert_samples(path, rate=RATE)


def test_rate_as_an_increment(tmp_path):
    def build_signal(values, increment, unit):
        axis = {"increment": increment, "quantity": {"label": unit}}
        return {"x_values": axis, "y_values": {"values": values, "quantity": {"label": "g"}}}

    path = tmp_path / "a.mat"
    savemat(path, {"slow": build_signal(Y, 1, "ms"), "fast": build_signal(X, 1 / RATE, "s")})
    assert assert_samples(path, "fast").unit == "g"
    assert read_signal(path, "slow").rate == 1000
    with pytest.raises(UserError, match="increment', which contradicts"):
        read_signal(path, "fast", 25_600)
    savemat(path, {"spectrum": build_signal(X, 0.001, "Hz")})
    with pytest.raises(UserError, match="does not state its sample rate"):
        read_signal(path)


@pytest.mark.parametrize("row_count", [3, 20])
def test_rate_per_row(tmp_path, row_count):
    rates = np.r_[np.full(row_count - 1, 5120), RATE]
    matrix = np.array([Y] * (row_count - 1) + [X])
    savemat(tmp_path / "a.mat", {"DS": {"rawData": matrix, "samplingRate": rates}})
    assert_samples(tmp_path / "a.mat", str(row_count - 1))
    assert read_signal(tmp_path / "a.mat", "0").rate == 5120


@pytest.mark.parametrize("time_axis", [0, 1, 2])
@pytest.mark.parametrize("order", "CF")
def test_three_dimensions(tmp_path, time_axis, order):
    array = np.array([[Y, Y, Y], [X, Y, Y]])
    array = np.asarray(np.moveaxis(array, 2, time_axis), order=order)

    def populate_file(file):
        file.create_dataset("x", data=array.T).attrs["MATLAB_class"] = np.bytes_("double")

    np.save(tmp_path / "a.npy", array)
    savemat(tmp_path / "a.mat", {"x": array})
    write_matlab_73(tmp_path / "v73.mat", populate_file)
    for path in tmp_path.iterdir():
        assert_samples(path, "1,0", RATE)
        assert_samples(path, "3", RATE)
        with pytest.raises(UserError, match=r"several signals.*\[1,2\] \(column 5\)"):
            read_signal(path, rate=RATE)


def test_parquet_decimals(tmp_path):
    pd.DataFrame({"x": [Decimal(f"{x:f}") for x in X]}).to_parquet(tmp_path / "a.parquet")
    assert_samples(tmp_path / "a.parquet", rate=RATE)


def test_nan_pads_only_the_end_of_a_shorter_channel(tmp_path):
    padded = np.r_[Y[:2000], np.full(1000, np.nan)]
    pd.DataFrame({"long": X, "short": padded}).to_parquet(tmp_path / "a.parquet")
    reading = assert_samples(tmp_path / "a.parquet", "short", RATE, expected=Y[:2000])
    assert "only NaN after sample 2,000" in reading.warnings[0]
    with pytest.raises(UserError, match=r"NaN.* sample 2,001"):
        read_array(padded, rate=RATE)
    padded[5] = np.nan
    with pytest.raises(UserError, match=r"NaN.* sample 6\b"):
        read_array(np.c_[X, padded], "1", RATE)
