"""Small studies and datasets for the tests."""

import importlib
import json
import os
import subprocess
import sys
import tempfile
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np
from ruamel.yaml import YAML
from scipy.io import wavfile

from bearingbench.bearings.geometry import FaultOrders, Machine
from bearingbench.bearings.signals import Signal
from bearingbench.datasets.cwru.catalogue import FAULTY
from bearingbench.datasets.pool import Pool
from bearingbench.datasets.store import SignalStore, write_signal_store
from bearingbench.pipeline.build import ensure_built
from bearingbench.pipeline.migrate import prepare_plan
from bearingbench.pipeline.train import train_seeds
from bearingbench.simulation.vibration import simulate_recording
from bearingbench.study.loading import load_settings
from bearingbench.study.plan import Plan
from bearingbench.study.state import State
from bearingbench.study.template import create_study

REPOSITORY = Path(__file__).parents[1]
MACHINE = Machine(12_000, 1750, FaultOrders.from_model("6205"))
SMALL = {
    "suite": "small",
    "simulated": {"seconds": 1.0},
    "suites": {
        "small": {
            "experiments": ["wdcnn-cepstrum", "orders"],
            "set": {"dataset": "simulated", "splits": 2, "overlap": 0.5},
        }
    },
    "experiments": {"wdcnn-cepstrum": {"epochs": 2}},
}


@dataclass
class Study:
    directory: Path

    @classmethod
    def create(cls, directory):
        create_study(directory)
        study = cls(directory)
        study.change(SMALL)
        return study

    def change(self, changes):
        def merge(target, source):
            for key, value in source.items():
                if isinstance(value, dict) and isinstance(target.get(key), dict):
                    merge(target[key], value)
                else:
                    target[key] = value

        values = YAML().load(self.directory / "params.yaml")
        merge(values, changes)
        YAML().dump(values, self.directory / "params.yaml")

    def start(self, *command, variables=None, **options):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        identity = {
            f"GIT_{role}_{field}": "test"
            for role in ("AUTHOR", "COMMITTER")
            for field in ("NAME", "EMAIL")
        }
        return subprocess.Popen(
            list(map(str, command)),
            cwd=self.directory,
            env=os.environ | identity | {"PATH": path, "DVC_NO_ANALYTICS": "1"} | (variables or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            **options,
        )

    def run(self, *command, fails=False, **options):
        process = self.start(*command, **options)
        output = process.communicate()[0]
        assert bool(process.returncode) == fails, output[-5000:]
        assert "Traceback" not in output, output[-5000:]
        return output

    def snakemake(self, *arguments, **options):
        cores = () if "--cores" in arguments else ("--cores", "2")
        return self.run("snakemake", *cores, *arguments, **options)

    def plan(self, **overrides):
        with chdir(self.directory):
            return Plan(load_settings(overrides))

    def train_in_process(self, **overrides):
        """Train the missing runs without Snakemake. Returns the names of their run sets."""
        state = State(prepare_plan(load_settings(overrides)))
        for run_set in (pending := state.list_pending_run_sets()):
            for stage in run_set.inputs:
                with isolate_imports():
                    ensure_built(state.plan, stage)
            with isolate_imports():
                train_seeds(run_set, state.missing[run_set])
        return {run_set.name for run_set in pending}

    @property
    def metrics(self):
        """Without `latency_ms`, the one entry that differs between equal runs."""
        metrics = json.loads((self.directory / "results/metrics.json").read_text())
        return {name: values | {"latency_ms": None} for name, values in metrics.items()}


@contextmanager
def isolate_imports():
    """As if in a separate process: undo the block's imports of user code, and `sys.path` edits."""
    with patch.object(sys, "path", list(sys.path)):
        try:
            yield
        finally:
            forget_user_modules()


def forget_user_modules():
    """Remove the modules that tests wrote from `sys.modules`."""
    prefix = os.path.join(tempfile.gettempdir(), "pytest-")  # noqa: PTH118
    for name, module in list(sys.modules.items()):
        spec = getattr(module, "__dict__", {}).get("__spec__")
        if spec and str(spec.origin or spec.submodule_search_locations).count(prefix):
            del sys.modules[name]
    importlib.invalidate_caches()


def list_trained(output):
    """The experiments that a run's output says were trained."""
    return {line.split(", seed ")[0] for line in output.splitlines() if ": done in " in line}


def build_signal_table(rows):
    """A signal table from (recording, location, bearing, condition, faults, size, load) rows."""
    signals = [
        Signal(
            recording, location, bearing, condition, frozenset(faults), MACHINE, np.ones(8), *rest
        )
        for recording, location, bearing, condition, faults, *rest in rows
    ]
    return SignalStore.build(signals, MACHINE.rate).table


def build_signal_store(dataset, test_dataset, raw_directory, native_rate=False):
    """`dataset` may be a list. The memory map outlives the temporary directory."""
    datasets = tuple(dataset) if isinstance(dataset, list) else (dataset,)
    pool = Pool(datasets, (test_dataset,) if test_dataset else (), native_rate)
    with tempfile.TemporaryDirectory() as directory:
        return write_signal_store(pool, raw_directory, Path(directory))


def build_cwru_like_table():
    rows = []
    for (end, fault, mils), numbers in [*FAULTY.items(), (("", "", 0), (98, 99, 100))]:
        condition, size = (f"{end}-{fault}-{mils:02d}", f"{mils:02d}") if fault else ("healthy", "")
        for load, number in enumerate(numbers):
            for location in ("DE", "FE"):
                bearing, faults = (
                    (condition, [fault]) if location == end else (f"{location}-healthy", [])
                )
                rows.append((number, location, bearing, condition, faults, size, str(load)))
    return build_signal_table(rows)


def write_rig(directory, faults=("inner", "outer", "ball"), bearings=2, seconds=1.0, seed=0):
    """A simulated rig as a user brings one: WAV files and a manifest, with one healthy bearing."""
    directory.mkdir(parents=True)
    lines = ["file,rpm,bearing,faults,model,size"]
    for fault, size in [*((f, size) for f in faults for size in range(1, bearings + 1)), ("", "")]:
        name = f"{fault or 'healthy'}{size}"
        samples = simulate_recording(MACHINE, [fault] if fault else [], seconds, seed + len(lines))
        wavfile.write(directory / f"{name}.wav", int(MACHINE.rate), samples.astype(np.float32))
        lines.append(f"{name}.wav,{MACHINE.rpm},{name},{fault},6205,{size}")
    (directory / "manifest.csv").write_text("\n".join(lines))
    return {"manifest": str(directory / "manifest.csv")}
