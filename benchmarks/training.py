"""Time the pipeline beside the baseline: whole commands, start-up and compilation included.

Both start from prepared signals and split files. `residual` is examples/residual.py, two epochs.
`augmented` is that network with noise, gain, AdamW and a cosine schedule.
"""

import argparse
import json
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean

import pandas as pd
from harness import SETTINGS_FILE, configure_snakemake, enter_new_study, resolve_path, time_command

from bearingbench.pipeline.scheduling import count_usable_cores
from bearingbench.study.loading import load_settings, read_yaml
from bearingbench.study.plan import Plan

BASELINE = Path(__file__).with_name("baseline.py").absolute()
RESIDUAL = {"network": "residual:ResidualNetwork", "representation": "cepstrum", "epochs": 2}
AUGMENTED = RESIDUAL | {"optimizer": "adamw", "weight_decay": 0.01, "schedule": "cosine"}
AUGMENTED |= {"augment": {"snr": [10, 30], "gain": [0.5, 2]}}
RECIPE_OPTIONS = ("batch_size", "learning_rate", "epochs", "optimizer", "weight_decay", "schedule")


def time_baseline(name, arguments):
    """An image network uses every core in one process; others run one process per core."""
    plan = Plan(load_settings(read_yaml(SETTINGS_FILE)))
    run_set, experiment = plan.experiments[name], plan.selection.experiments[name]
    job_count = 1 if experiment.representation == "spectrogram" else count_usable_cores()
    job_count = arguments.baseline_jobs or job_count
    threads = count_usable_cores() // job_count

    def run_split(split):
        command = [sys.executable, BASELINE, run_set.signals.directory]
        command += [run_set.splits.directory / f"split-{split:02d}.csv", experiment.representation]
        command += ["--network", experiment.network, "--seed", arguments.baseline_seed + split]
        command += ["--threads", threads, "--workers", threads]
        command += [
            "--overlap",
            experiment.overlap,
            "--augment",
            json.dumps(run_set.recipe.augment),
        ]
        for key in RECIPE_OPTIONS:
            command += [f"--{key.replace('_', '-')}", getattr(run_set.recipe, key)]
        if run_set.weights:
            command += ["--weights", run_set.weights.directory / "weights.safetensors"]
        output = time_command(*command, OMP_NUM_THREADS=str(threads)).output
        return json.loads(output.splitlines()[-1])["macro_auroc"]

    started = time.perf_counter()
    with ThreadPoolExecutor(job_count) as pool:
        scores = list(pool.map(run_split, range(arguments.baseline_splits or arguments.splits)))
    return time.perf_counter() - started, scores


def compare_with_baseline(name, arguments):
    snakemake = configure_snakemake(arguments.configfile, only=[name], splits=arguments.splits)
    time_command(*snakemake, "--until", "segment", "split", "weights")
    cache = str(Path("cold-cache", name).absolute())
    timing = time_command(*snakemake, XDG_CACHE_HOME=cache, TORCHINDUCTOR_CACHE_DIR=cache)
    runs = pd.read_csv("results/runs.csv")
    scores = runs.groupby("seed")["auroc"].mean()
    records = [json.loads(Path(p).with_name("run.json").read_text()) for p in set(runs["logits"])]
    result = {
        "experiment": name,
        "device": records[0]["device"],
        "method": records[0]["method"],
        "seconds": timing.seconds,
        "seconds_per_run": fmean(record["seconds"] for record in records),
        "peak_gb": timing.peak_gb,
        "macro_auroc": scores.mean(),
    }
    print(json.dumps(result), flush=True)

    seconds, baseline_scores = time_baseline(name, arguments)
    result = {
        "baseline_splits": len(baseline_scores),
        "baseline_seconds": seconds,
        "baseline_macro_auroc": fmean(baseline_scores),
        "macro_auroc_on_those_splits": scores[: len(baseline_scores)].mean(),
        "speedup": seconds * arguments.splits / len(baseline_scores) / timing.seconds,
    }
    print(json.dumps(result), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiments", nargs="+")
    parser.add_argument("--splits", type=int, default=30)
    parser.add_argument(
        "--baseline-splits", type=int, help="run the baseline on this many, and scale its time"
    )
    parser.add_argument("--baseline-jobs", type=int, help="baseline processes at a time")
    parser.add_argument(
        "--baseline-seed", type=int, default=1000, help="added to a split's number to seed it"
    )
    parser.add_argument("--configfile", type=resolve_path)
    parser.add_argument("--keep", help="a new directory in which to leave the study")
    arguments = parser.parse_args()
    with enter_new_study(arguments.keep):
        shutil.copy(BASELINE.parents[1] / "examples/residual.py", ".")
        settings = Path("params.yaml").read_text()
        added = f"\nexperiments:\n  residual: {RESIDUAL}\n  augmented: {AUGMENTED}\n"
        Path("params.yaml").write_text(settings.replace("\nexperiments:\n", added))
        for experiment in arguments.experiments:
            compare_with_baseline(experiment, arguments)
