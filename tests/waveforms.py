"""Two known signals, writers for text and binary formats, and a check that a file contains them."""

import h5py
import numpy as np
import pandas as pd
import pyuff
import soundfile
from nptdms import ChannelObject, TdmsWriter
from scipy.io import savemat

from bearingbench.readers import read_signal
from bearingbench.readers.options import parse_read_options

RATE = 12_000
X, Y = np.random.default_rng(0).normal(0, 0.2, (2, 3000)).round(6)
T = np.arange(len(X)) / RATE


def assert_samples(path, channel=None, rate=None, expected=X, **options):
    reading = read_signal(path, channel, rate, parse_read_options(**options))
    np.testing.assert_allclose(reading.samples, expected, atol=1e-6)
    assert reading.samples.dtype == np.float32
    assert reading.rate == RATE
    return reading


def format_rows(template, decimal_comma=False, time=T):
    lines = (
        template.format(i=i, t=t, x=x, y=y)
        for i, (t, x, y) in enumerate(zip(time, X, Y, strict=True))
    )
    body = "\n".join(lines) + "\n"
    return body.replace(".", ",") if decimal_comma else body


def write_text(directory, content, encoding="utf-8"):
    path = directory / "signal.csv"
    path.write_bytes(content.encode(encoding))
    return path


def write_matlab_73(path, populate_file, header=b"MATLAB 7.3 MAT-file"):
    with h5py.File(path, "w", userblock_size=512) as file:
        populate_file(file)
    with path.open("r+b") as file:
        file.write(header)
    return path


def write_tdms(path, channels, segment_count=1, **properties):
    with TdmsWriter(path) as writer:
        for index in range(segment_count):
            parts = {name: np.array_split(x, segment_count)[index] for name, x in channels.items()}
            writer.write_segment(
                [ChannelObject("rig", name, part, properties) for name, part in parts.items()]
            )
    return path


def write_uff(path, *datasets, binary=0):
    """Each dataset overrides the fields of a time response that contains X."""
    defaults = {
        **{"type": 58, "binary": binary, "id1": "accel", "id3": "01-Mar-24 10:00:00"},
        **{"func_type": 1, "rsp_node": 1, "rsp_dir": 3, "ref_node": 0, "ref_dir": 0},
        **{"data": X, "x": T, "abscissa_spacing": 1, "ordinate_axis_units_lab": "g"},
        **{"abscissa_spec_data_type": 17, "ordinate_spec_data_type": 12},
        "orddenom_spec_data_type": 0,
    }
    pyuff.UFF(str(path)).write_datasets([defaults | fields for fields in datasets], "overwrite")
    return path


def write_every_format(directory):
    """Write X in each format, and return the paths."""
    frame = pd.DataFrame({"time (s)": T, "accel": X})
    frame.to_csv(directory / "a.csv", index=False)
    frame.to_parquet(directory / "a.parquet")
    frame.to_excel(directory / "a.xlsx", index=False)
    savemat(directory / "a.mat", {"rig": {"x": X, "fs": RATE, "unit": "g"}})
    savemat(directory / "compressed.mat", {"x": X}, do_compression=True)
    savemat(directory / "v4.mat", {"x": X}, format="4")
    write_matlab_73(directory / "v73.mat", lambda file: file.create_dataset("x", data=X))
    np.save(directory / "a.npy", X)
    np.savez_compressed(directory / "a.npz", x=X, fs=RATE)
    soundfile.write(directory / "a.wav", X, RATE, "PCM_24")
    write_tdms(directory / "a.tdms", {"accel": X}, 3, wf_increment=1 / RATE)
    write_uff(directory / "text.uff", {})
    write_uff(directory / "binary.uff", {}, binary=1)
    return sorted(directory.iterdir())
