"""Time all that is not training, at the size of the whole paper. The logits are random."""

import argparse
from pathlib import Path

import numpy as np
from harness import SETTINGS_FILE, configure_snakemake, enter_new_study, resolve_path, time_command

from bearingbench.pipeline.build import download_datasets, ensure_built
from bearingbench.pipeline.train import load_labeled_windows
from bearingbench.protocols.split_files import read_split
from bearingbench.storage.atomic import create_directory_atomically
from bearingbench.storage.runs import write_run
from bearingbench.study.loading import load_settings, read_yaml, serialize_settings
from bearingbench.study.plan import Plan


def write_random_runs(plan):
    generator = np.random.default_rng(0)
    for run_set in plan.experiments.values():
        for stage in (run_set.windows, run_set.splits):
            ensure_built(plan, stage)
        labeled_windows = load_labeled_windows(run_set)
        for seed, run in run_set.run_directories.items():
            rows = labeled_windows.select_split(
                read_split(run_set.splits.directory, seed), seed
            ).test
            logits = generator.normal(2 * labeled_windows.labels[rows])
            record = {"device": "none", "method": "random", "seconds": 0, "losses": [[1.0]]}
            with create_directory_atomically(run) as directory:
                write_run(directory, record, labeled_windows.build_logits_table(rows, logits))


def print_timing(label, timing):
    print(f"{label:58} {timing.seconds:6.1f} s {timing.peak_gb:5.2f} GB", flush=True)


def time_overheads(configfile):
    print_timing("bearingbench --help", time_command("bearingbench", "--help"))
    snakemake = configure_snakemake(configfile, only=["wdcnn-cepstrum"])
    plan = Plan(load_settings(read_yaml(SETTINGS_FILE)))
    download_datasets(plan.stages.values())
    preparation = time_command(*snakemake, "--until", "segment", "split")
    print_timing("raw files to segments and 30 split files", preparation)

    snakemake = configure_snakemake(configfile, suite="paper")
    plan = Plan(load_settings(read_yaml(SETTINGS_FILE)))
    write_random_runs(plan)
    print_timing(
        f"aggregation and report, {len(plan.experiments)} experiments x 30 runs",
        time_command(*snakemake),
    )
    print_timing("snakemake with nothing to do", time_command(*snakemake))
    print_timing(
        "bearingbench plan", time_command("bearingbench", "plan", "--configfile", SETTINGS_FILE)
    )
    Path("params.yaml").write_bytes(serialize_settings(plan.settings))
    print_timing("dvc repro, storing all runs", time_command("dvc", "repro"))
    print_timing("dvc repro with nothing to do", time_command("dvc", "repro"))
    size = sum(path.stat().st_size for path in Path("data/derived").rglob("*"))
    print(f"derived data for all four representations: {size / 1e6:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--configfile", type=resolve_path)
    arguments = parser.parse_args()
    with enter_new_study():
        time_overheads(arguments.configfile)
