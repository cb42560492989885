"""Partitioning unfinished runs into jobs that suit the machine."""

import math
import os
from itertools import batched, groupby

from bearingbench.study.stages import RunSet
from bearingbench.training.config import SEEDS_PER_GROUP

_MAX_GROUPS_PER_CPU_JOB = 3


def get_training_rule(run_set: RunSet) -> str:
    assert run_set.recipe
    if run_set.recipe.kind == "estimator":
        return "fit_estimator"
    is_large = run_set.weights or run_set.recipe.representation.endswith("spectrogram")
    return "train_large" if is_large else "train_small"


def partition_seeds(
    run_set: RunSet, seeds: list[int], core_count: int, gpu_count: int, alone: bool = False
) -> list[list[int]]:
    """Few enough jobs to share start-up and features, and enough to fill the machine.

    Seed groups are split only for a run set that is `alone`, where cores would otherwise idle.
    """
    if not seeds:
        return []
    rule = get_training_rule(run_set)
    use_gpu = gpu_count > 0 and rule != "fit_estimator"
    group_size = 1 if rule == "train_large" else SEEDS_PER_GROUP["cuda" if use_gpu else "cpu"]
    groups = [list(group) for _, group in groupby(seeds, lambda seed: seed // group_size)]
    if use_gpu:  # Features and the compiled step are then built once per GPU.
        groups_per_job = math.ceil(len(groups) / gpu_count)
    elif rule == "train_large":
        groups_per_job = 1
    elif alone and len(groups) < core_count:
        groups = [[seed] for seed in seeds]
        groups_per_job = math.ceil(len(seeds) / core_count)
    else:
        groups_per_job = min(math.ceil(len(groups) / core_count), _MAX_GROUPS_PER_CPU_JOB)
    return [[seed for group in job for seed in group] for job in batched(groups, groups_per_job)]


def format_seeds(seeds: list[int]) -> str:
    ranges = [list(g) for _, g in groupby(enumerate(seeds), lambda pair: pair[1] - pair[0])]
    return "_".join(f"{pairs[0][1]}-{pairs[-1][1]}" for pairs in ranges)


def parse_seeds(text: str) -> list[int]:
    ranges = (map(int, part.split("-")) for part in text.split("_"))
    return [seed for first, last in ranges for seed in range(first, last + 1)]


def count_usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
