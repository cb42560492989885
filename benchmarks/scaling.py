"""Time and memory of the study commands, on simulated data of CWRU's size and of ten times that.

Each experiment has one split, one epoch, 85% overlap, and test noise at two levels.
"""

import sys

from harness import SETTINGS_FILE, configure_snakemake, enter_new_study, time_command

CWRU_SIZED_SECONDS = 13  # 88 simulated signals of this length hold as many samples as CWRU.
COMMON = {"dataset": "simulated", "overlap": 0.85, "test_snr": [10, 0]}
EXPERIMENTS = {
    "wdcnn-cepstrum": COMMON | {"epochs": 1, "augment": {"snr": [10, 30], "gain": [0.5, 2]}},
    "forest": COMMON,
}
LOAD_LOGITS = "import bearingbench; bearingbench.load_results().read_logits('forest')"


def print_timing(factor, label, *command):
    timing = time_command(*command)
    print(f"{factor:2d}x, {label}: {timing.seconds:.1f} s, {timing.peak_gb:.2f} GB", flush=True)


if __name__ == "__main__":
    for factor in (1, 10):
        with enter_new_study():
            for name in EXPERIMENTS:
                simulated = {"seconds": factor * CWRU_SIZED_SECONDS}
                snakemake = configure_snakemake(
                    None, only=[name], experiments=EXPERIMENTS, simulated=simulated, splits=1
                )
                plan = ["bearingbench", "plan", "--configfile", SETTINGS_FILE]
                print_timing(factor, f"plan for {name}", *plan)
                print_timing(factor, name, *snakemake)
            print_timing(factor, "load_results", sys.executable, "-c", LOAD_LOGITS)
