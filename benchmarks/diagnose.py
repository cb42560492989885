"""Time `diagnose` and `trend` as whole processes, through the command and through Python.

    python benchmarks/diagnose.py
    python benchmarks/diagnose.py --cases short life --scales 1 --formats wav csv

Scale 10 has ten times the samples or files. For `long`, it is 6 minutes against 60, since ten hours
exceed the limit of a signal. The hour takes up to 5 GB of disk, and writing it 3 GB of memory.
All signals are simulated.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import product
from pathlib import Path

import psutil

RATE_HZ = 50_000
RPM = 1800
SECONDS = 10
FORMATS = ["wav", "npy", "npz", "mat", "v73.mat", "parquet", "csv"]
LIFE_FILES = 1000
LIFE_RATES_HZ = {"wav": RATE_HZ, "text": 20_480}
"""One channel as WAV, and four as text in the IMS layout."""
DISTINCT_FILES = 10
PYTHON_PROGRAM = """
import json, sys, bearingbench
function, path, rate, rpm = sys.argv[1:]
result = getattr(bearingbench, function)(path, rate=int(rate), rpm=int(rpm), bearing="6205")
print(json.dumps({"faults": result.faults, "onset": getattr(result, "onset", None)}))
"""


def write_recording(path: Path, seconds: float) -> None:
    """Write a simulated inner-race fault, tiled to `seconds`, as float64 (the worst case)."""
    import h5py
    import numpy as np
    import pyarrow as pa
    import soundfile
    from pyarrow import csv, parquet
    from scipy.io import savemat

    from bearingbench.bearings.geometry import BEARING_MODELS, Machine
    from bearingbench.simulation.vibration import simulate_recording

    segment = simulate_recording(
        Machine(RATE_HZ, RPM, BEARING_MODELS["6205"]), ["inner"], SECONDS, 0, 2
    )
    samples = np.resize(segment.astype(float) / np.abs(segment).max(), round(seconds * RATE_HZ))
    match path.name.partition(".")[2]:
        case "wav":
            soundfile.write(path, samples, RATE_HZ, "PCM_24")
        case "npy":
            np.save(path, samples)
        case "npz":
            np.savez(path, accel=samples, fs=RATE_HZ)
        case "mat":
            savemat(path, {"accel": samples, "fs": RATE_HZ})
        case "v73.mat":
            with h5py.File(path, "w", userblock_size=512) as file:
                file["accel"], file["fs"] = samples[None], [[RATE_HZ]]
            with path.open("r+b") as file:
                file.write(b"MATLAB 7.3 MAT-file")
        case "parquet":
            parquet.write_table(pa.table({"accel": samples}), path, use_dictionary=False)
        case "csv":
            times = np.arange(len(samples), dtype=float)
            times /= RATE_HZ
            csv.write_csv(pa.table({"time (s)": times, "accel": samples.round(6, samples)}), path)


def write_life(directory: Path, file_format: str, file_count: int) -> None:
    """Write one-second files, with an outer-race fault in the last quarter. Most are hard links."""
    import numpy as np
    import soundfile

    from bearingbench.bearings.geometry import BEARING_MODELS, Machine
    from bearingbench.simulation.vibration import simulate_recording

    rate = LIFE_RATES_HZ[file_format]
    machine = Machine(rate, RPM, BEARING_MODELS["6205"])
    healthy_count = file_count * 3 // 4
    for faults, numbers in (
        ([], range(healthy_count)),
        (["outer"], range(healthy_count, file_count)),
    ):
        columns = [
            simulate_recording(machine, faults if seed == 1 else [], DISTINCT_FILES, seed, 2)
            for seed in range(1, 5 if file_format == "text" else 2)
        ]
        blocks = np.split(np.column_stack(columns) / 50, DISTINCT_FILES)
        paths = [directory / f"{number}.{file_format}" for number in numbers]
        for index, path in enumerate(paths):
            if index >= DISTINCT_FILES:
                path.hardlink_to(paths[index % DISTINCT_FILES])
            elif file_format == "text":
                np.savetxt(path, blocks[index], "%.3f", "\t")
            else:
                soundfile.write(path, blocks[index], rate, "PCM_24")


def run_in_subprocess(function, *arguments) -> None:
    """A child inherits its parent's peak memory, so this process must stay small."""
    writer = multiprocessing.Process(target=function, args=arguments)
    writer.start()
    writer.join()


def measure_process(command: list) -> tuple[float, float, float, object]:
    """Return the wall and CPU seconds, the peak megabytes with all workers, and the output."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        start, peak_bytes = time.perf_counter(), 0
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=errors)
        next_sample_time = start + 2
        while not (exit_record := os.wait4(process.pid, os.WNOHANG))[0]:
            time.sleep(0.005)
            if time.perf_counter() > next_sample_time:
                next_sample_time += 0.5
                with suppress(psutil.Error):
                    parent = psutil.Process(process.pid)
                    members = [parent, *parent.children(recursive=True)]
                    peak_bytes = max(peak_bytes, sum(p.memory_info().rss for p in members))
        seconds = time.perf_counter() - start
        _, process.returncode, usage = exit_record
        output.seek(0), errors.seek(0)
        if process.returncode:
            sys.exit(f"{command} failed: {errors.read().decode()[-2000:]}")
        peak_bytes = max(peak_bytes, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
        return seconds, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6, json.load(output)


def measure_case(case: str, function: str, path: Path, rate: int, interfaces: list[str]) -> None:
    program = Path(sys.executable).with_name("bearingbench")
    commands = {
        "command": [
            program,
            function,
            path,
            "--json",
            "--rate",
            rate,
            "--rpm",
            RPM,
            "--bearing",
            6205,
        ],
        "python": [sys.executable, "-c", PYTHON_PROGRAM, function, path, rate, RPM],
    }
    for interface in interfaces:
        seconds, cpu_seconds, megabytes, result = measure_process(commands[interface])
        result = result[0] if isinstance(result, list) else result
        onset = f" from {Path(result['onset']).name}" if result.get("onset") else ""
        verdict = f"{', '.join(result['faults']) or 'no fault'}{onset}"
        figures = f"{seconds:.2f} | {cpu_seconds:.2f} | {megabytes:.0f}"
        print(f"| {case} | {interface} | {figures} | {verdict} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    choices = {
        "--cases": ["short", "life", "long"],
        "--scales": ["1", "10"],
        "--interfaces": ["command", "python"],
    }
    for flag, values in choices.items():
        parser.add_argument(flag, nargs="+", choices=values, default=values)
    parser.add_argument(
        "--formats", nargs="+", choices=FORMATS, default=["wav", "csv"], help="for short and long"
    )
    options = parser.parse_args()
    print("| case | through | wall (s) | CPU (s) | peak (MB) | result |\n|---|---|---|---|---|---|")
    for case in options.cases:
        formats = LIFE_RATES_HZ if case == "life" else options.formats
        for file_format, scale in product(formats, map(int, options.scales)):
            with tempfile.TemporaryDirectory() as name:
                if case == "life":
                    run_in_subprocess(write_life, Path(name), file_format, scale * LIFE_FILES)
                    label = f"trend, {scale * LIFE_FILES:,} {file_format} files"
                    target = "trend", Path(name), LIFE_RATES_HZ[file_format]
                else:
                    seconds = scale * (SECONDS if case == "short" else 360)
                    path = Path(name, f"recording.{file_format}")
                    run_in_subprocess(write_recording, path, seconds)
                    label = f"diagnose, {seconds:,} s of {file_format}"
                    target = "diagnose", path, RATE_HZ
                measure_case(label, *target, options.interfaces)


if __name__ == "__main__":
    main()
