"""Time `read_signal` against each format's own library, on ten minutes of noise at 50 kHz.

python benchmarks/readers.py [--seconds 600] [--repeats 3] [--cpu-time] [FILE_NAME ...]
"""

import argparse
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyuff
import soundfile
from nptdms import ChannelObject, TdmsFile, TdmsWriter
from pyarrow import csv, parquet
from python_calamine import CalamineWorkbook
from scipy.io import loadmat, savemat

from bearingbench.readers import read_signal

RATE_HZ = 50_000
MAX_SHEET_ROWS = 2**20 - 1


def write_csv(path, samples, has_time=False):
    time_column = {"time (s)": (np.arange(len(samples)) / RATE_HZ).round(6)} if has_time else {}
    csv.write_csv(pa.table(time_column | {"x": samples}), path)


def write_aligned_text(path, samples):
    with path.open("w") as file:
        file.writelines(f"{value:12.6f}{-value:12.6f}\n" for value in samples.tolist())


def write_hdf5(path, samples):
    with h5py.File(path, "w") as file:
        file["x"] = samples


def read_hdf5(path):
    with h5py.File(path) as file:
        return file["x"][()]


def write_tdms(path, samples):
    with TdmsWriter(path) as writer:
        for start in range(0, len(samples), RATE_HZ):
            values = samples[start : start + RATE_HZ]
            writer.write_segment([ChannelObject("rig", "x", values, {"wf_increment": 1 / RATE_HZ})])


def write_uff(path, samples, binary):
    dataset = pyuff.prepare_58(
        binary=binary,
        func_type=1,
        rsp_node=1,
        rsp_dir=1,
        ref_node=0,
        ref_dir=0,
        data=samples,
        x=np.arange(len(samples)) / RATE_HZ,
        abscissa_spacing=1,
        abscissa_spec_data_type=17,
        ordinate_spec_data_type=12,
        orddenom_spec_data_type=0,
    )
    pyuff.UFF(str(path)).write_datasets([dataset], "overwrite")


def read_uff(path):
    return pyuff.UFF(str(path)).read_datasets()


# File name: the writer, and the library's own call.
FORMATS = {
    "signal.csv": (write_csv, csv.read_csv),
    "timed.csv": (lambda path, x: write_csv(path, x, has_time=True), csv.read_csv),
    "aligned.txt": (write_aligned_text, np.loadtxt),
    "signal.wav": (lambda path, x: soundfile.write(path, x, RATE_HZ, "PCM_24"), soundfile.read),
    "float64.npy": (np.save, np.load),
    "float32.npy": (lambda path, x: np.save(path, x.astype("f4")), np.load),
    "signal.npz": (lambda path, x: np.savez(path, x=x), lambda path: np.load(path)["x"]),
    "signal.mat": (lambda path, x: savemat(path, {"x": x}), loadmat),
    "compressed.mat": (lambda path, x: savemat(path, {"x": x}, do_compression=True), loadmat),
    "signal.h5": (write_hdf5, read_hdf5),
    "signal.parquet": (
        lambda path, x: parquet.write_table(pa.table({"x": x}), path),
        parquet.read_table,
    ),
    "signal.tdms": (write_tdms, lambda path: TdmsFile.read(path)["rig"]["x"][:]),
    "binary.uff": (lambda path, x: write_uff(path, x, binary=1), read_uff),
    "text.uff": (lambda path, x: write_uff(path, x, binary=0), read_uff),
    # A sheet's row limit is 21 s at this rate.
    "signal.xlsx": (
        lambda path, x: pd.DataFrame({"x": x[:MAX_SHEET_ROWS]}).to_excel(path, index=False),
        lambda path: (
            CalamineWorkbook.from_path(path)
            .get_sheet_by_index(0, load_merged_cells=False)
            .to_python()
        ),
    ),
}


def measure_seconds(clock, function, *arguments):
    start = clock()
    function(*arguments)
    return clock() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=list(FORMATS))
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine")
    arguments = parser.parse_args()
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    samples = np.random.default_rng(0).normal(0, 0.1, round(arguments.seconds * RATE_HZ)).round(6)
    print("| file | library (s) | read_signal (s) | ratio |\n|---|---|---|---|")
    for name in arguments.names or FORMATS:
        write_file, read_with_library = FORMATS[name]
        channel = "0" if name == "aligned.txt" else None
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, name)
            write_file(path, samples)
            timings = [
                (
                    measure_seconds(clock, read_with_library, path),
                    measure_seconds(clock, read_signal, path, channel, RATE_HZ),
                )
                for _ in range(arguments.repeats)
            ]
        library, ours = np.min(timings, axis=0)
        print(f"| {name} | {library:.3f} | {ours:.3f} | {ours / library:.2f} |", flush=True)


if __name__ == "__main__":
    main()
