"""Write study.tar.xz, a small simulated study, and the package's study/version1.json.

Run it with the Python of an environment that has bearingbench 0.1.2 (commit 72800e9) installed.
The archive omits the signal samples, features and reports, which the pipeline can rebuild.
"""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
from ruamel.yaml import YAML
from scipy.io import wavfile

import bearingbench
from bearingbench.study import keys
from bearingbench.study.template import create_study

OUTPUT_DIRECTORY = Path(__file__).resolve().parent
DIGESTS_FILE = OUTPUT_DIRECTORY.parents[2] / "src/bearingbench/study/version1.json"
USER_CODE = {
    "mine.py": """\
from sizes import BAND_COUNT
from torch import nn

from bearingbench.features.representations import spectrum


def compute_bands(windows):
    return spectrum(windows).reshape(len(windows), BAND_COUNT, -1).mean(-1).log()


def build_network(shape, outputs):
    return nn.Sequential(nn.Flatten(), nn.Linear(BAND_COUNT, outputs))
""",
    "sizes.py": "BAND_COUNT = 8\n",
    "scaled.py": """\
from pathlib import Path

from sklearn.linear_model import RidgeClassifier


def build_ridge(alpha_file):
    return RidgeClassifier(float(Path(alpha_file).read_text()))
""",
    "dynamic.py": """\
import importlib


def build_ridge():
    return importlib.import_module("scaled").build_ridge("alpha.txt")
""",
    "alpha.txt": "2.0",
}
BANDS = {"representation": "mine:compute_bands", "window": 2048}
RIDGE = {"estimator": "sklearn.linear_model:RidgeClassifier", **BANDS}
EXPERIMENTS = {
    "wdcnn": {"network": "wdcnn", "representation": "cepstrum", "epochs": 1, "splits": 1},
    "orders": {"estimator": "orders", "representation": "orders", "window": 6000},
    "tuned-network": {"network": "mine:build_network", "tune": True, **BANDS},
    "tuned-ridge": {"tune": True, "grid": {"alpha": [0.1, 10]}, **RIDGE},
    "rig-ridge": {"dataset": "rig", **RIDGE},
    "transfer": {"test_dataset": "rig", **RIDGE},
    "options-file": RIDGE
    | {"estimator": "scaled:build_ridge", "options": {"alpha_file": "alpha.txt"}},
    "dynamic-import": RIDGE | {"estimator": "dynamic:build_ridge"},
    "submitted": {"external": True, "window": 2048},
    "rig-submitted": {"external": True, "window": 2048, "dataset": "rig"},
}


def write_module_digests():
    package, modules = Path(bearingbench.__file__).parent, {}
    for path in sorted(package.rglob("*.py")):
        name = ".".join(path.relative_to(package.parent).with_suffix("").parts)
        name = name.removesuffix(".__init__")
        if keys._source_of(name):
            modules[name] = keys._read_module(path, name)
    lines = [
        f"{json.dumps(name)}: {json.dumps([digest, sorted(modules.keys() & imported)])}"
        for name, (digest, imported) in modules.items()
    ]
    DIGESTS_FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def write_rig():
    Path("rig").mkdir()
    generator, lines = np.random.default_rng(0), ["file,rpm,bearing,faults,model"]
    for index, fault in enumerate(["inner", "outer", "healthy"] * 2):
        tone = np.sin(np.arange(6144) * (0.3 + index % 3))
        samples = 300 * generator.standard_normal(6144) + 80 * tone
        wavfile.write(f"rig/{index}.wav", 12_000, samples.astype(np.int16))
        lines.append(f"{index}.wav,1750,bearing-{'abcdef'[index]},{fault},6205")
    Path("rig/manifest.csv").write_text("\n".join(lines) + "\n")


def write_study():
    create_study(Path())
    write_rig()
    for name, text in USER_CODE.items():
        Path(name).write_text(text)
    shared = {"dataset": "simulated", "splits": 2, "overlap": 0}
    settings = {
        "suite": "all",
        "simulated": {"seconds": 0.5},
        "datasets": {"rig": {"manifest": "rig/manifest.csv"}},
        "experiments": {name: shared | values for name, values in EXPERIMENTS.items()},
        "tuning": {"batch_sizes": [32], "learning_rates": [0.001, 0.1], "epochs": 2},
        "suites": {"all": {"experiments": list(EXPERIMENTS)}},
    }
    YAML().dump(settings, Path("params.yaml"))
    for name in ("submitted", "rig-submitted"):
        benchmark = bearingbench.Benchmark(name)
        for split, (_, test) in enumerate(benchmark.cv):
            labels = benchmark.arrays(test)[1]
            benchmark.submit(split, labels + np.random.default_rng(split).normal(size=labels.shape))
    subprocess.run([sys.executable, "-m", "snakemake", "--cores", "1"], check=True)


if __name__ == "__main__":
    assert bearingbench.__version__ == "0.1.2"
    write_module_digests()
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        write_study()
        names = [*USER_CODE, "params.yaml", "Snakefile", "dvc.yaml", "profiles", "rig"]
        names += ["results/runs", "results/metrics.json", "data/derived/splits"]
        with tarfile.open(OUTPUT_DIRECTORY / "study.tar.xz", "w:xz") as archive:
            for name in names:
                archive.add(name)
