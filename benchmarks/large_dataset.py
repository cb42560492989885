"""Peak memory of the pipeline on a simulated dataset of Paderborn's size.

Paderborn has 32 bearings with 80 recordings each, of 4 s at 64 kHz. The signals here are noise,
which takes the same memory. Each step runs in its own process, as under Snakemake. Resident memory
includes the mapped signal store, which the system can evict.
"""

import argparse
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from harness import enter_new_study, time_command

from bearingbench.bearings.geometry import FaultOrders, Machine
from bearingbench.bearings.signals import Signal
from bearingbench.datasets.base import Dataset, hash_values
from bearingbench.datasets.registry import DATASETS
from bearingbench.pipeline.build import ensure_built
from bearingbench.pipeline.train import train_seeds
from bearingbench.study.loading import load_settings
from bearingbench.study.plan import Plan

MACHINE = Machine(64_000, 1500, FaultOrders.from_model("6203"))
BEARING_FAULTS = [[]] * 6 + [["inner"]] * 11 + [["outer"]] * 12 + [["inner", "outer"]] * 3
SCRIPT = Path(__file__).absolute()


@dataclass(frozen=True, kw_only=True)
class LargeDataset(Dataset):
    revision = 1
    may_contain_duplicates = False  # As for every public dataset.
    native_rate = MACHINE.rate

    recording_count: int

    def compute_fingerprint(self, hash_file):
        return hash_values("large", self.recording_count)

    def iter_signals(self, directory):
        rng = np.random.default_rng(0)
        for index, faults in enumerate(BEARING_FAULTS):
            signal = Signal(0, "vibration", f"B{index}", f"B{index}", frozenset(faults), MACHINE, 0)
            for repetition in range(self.recording_count):
                samples = rng.random(4 * MACHINE.rate)
                yield replace(signal, recording=f"{index}-{repetition}", samples=samples)


def run_step(arguments, name, step):
    DATASETS["large"] = lambda name: LargeDataset(name=name, recording_count=arguments.recordings)
    overlap = arguments.overlap if name.startswith("wdcnn") else arguments.orders_overlap
    suite = {"experiments": [name], "set": {"dataset": "large", "overlap": overlap}}
    overrides = {"suite": "large", "suites": {"large": suite}, "splits": 1, "epochs": 1}
    plan = Plan(load_settings(overrides))
    run_set = plan.experiments[name]
    for stage in [run_set.signals] if step == "store" else run_set.inputs:
        ensure_built(plan, stage)
    if step == "store":
        print((run_set.signals.directory / "samples.npy").stat().st_size / 1e9)
    else:
        train_seeds(run_set, [0])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recordings", type=int, default=80, help="per bearing")
    parser.add_argument("--experiments", nargs="+", default=["wdcnn-cepstrum", "orders"])
    parser.add_argument("--overlap", type=float, default=0.97, help="for WDCNN")
    parser.add_argument("--orders-overlap", type=float, default=0.0, help="for the others")
    parser.add_argument("--step", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.step:
        run_step(arguments, *arguments.step)
        return
    print(
        "| experiment | step | store, GB | peak resident memory, GB | seconds |\n"
        + "|---" * 5
        + "|"
    )
    with enter_new_study():
        for name in arguments.experiments:
            for step in ("store", "train"):
                timing = time_command(sys.executable, SCRIPT, *sys.argv[1:], "--step", name, step)
                if step == "store":
                    size = float(timing.output.split()[-1])
                cells = [
                    name,
                    step,
                    f"{size:.2f}",
                    f"{timing.peak_gb:.2f}",
                    f"{timing.seconds:.0f}",
                ]
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
