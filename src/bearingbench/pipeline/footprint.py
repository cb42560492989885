"""The memory and disk space that runs need, and refusing those that cannot fit."""

import math
import os
import shutil
import socket
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache

import numpy as np
from filelock import FileLock

from bearingbench.datasets.store import load_table
from bearingbench.errors import UserError
from bearingbench.features.windows import compute_hop_length
from bearingbench.models.registry import get_stable_name
from bearingbench.pipeline.limits import get_memory_limit
from bearingbench.pipeline.scheduling import count_usable_cores
from bearingbench.study import layout
from bearingbench.study.backups import is_current
from bearingbench.study.plan import Plan
from bearingbench.study.stages import RunSet, Stage

VALUE_BYTES = 4
_PROCESS_BYTES = 3e8
_CWRU_DURATIONS = [10.1] * 114
# Most classifiers add a float64 copy to the float32 training features.
_FEATURE_COPIES = 3
_FOREST_WINDOW_COUNT = 3000


@dataclass(frozen=True)
class DataSize:
    sample_count: float
    window_count: float
    training_window_count: float
    """Per run, roughly."""
    is_assumed: bool
    """Whether a dataset is not downloaded yet, and is taken to be as large as CWRU."""


def estimate_data_size(run_set: RunSet) -> DataSize:
    pool, is_assumed = run_set.signals.arguments["pool"], False
    if is_current(run_set.signals.directory):
        table = load_table(run_set.signals.directory)
        seconds, rigs = (table["length"] / table["rate"]).to_numpy(), table["rig"].to_numpy()
    else:
        estimates = _estimate_durations(run_set.signals)
        durations = [estimate or _CWRU_DURATIONS for estimate in estimates]
        seconds, is_assumed = np.concatenate(durations), None in estimates
        rigs = np.repeat(np.arange(len(durations)), list(map(len, durations)))
    window, overlap = (run_set.windows.arguments[name] for name in ("window", "overlap"))
    lengths = np.round(seconds * pool.window_rate)
    counts = ((lengths - window) // compute_hop_length(window, overlap) + 1).clip(0)
    splitter = run_set.splitter
    fraction = 1 if splitter.name == "transfer" else 0.32 if splitter.ratio == "1:2" else 0.63
    fraction /= 2 if "outer_name" in run_set.settings else 1  # Validation folds.
    fraction *= run_set.recipe.train_fraction if run_set.recipe else 1
    return DataSize(
        lengths.sum() * (len(run_set.settings["channels"]) or 1),
        counts.sum(),
        fraction * counts[rigs < len(pool.training_datasets)].sum(),
        is_assumed,
    )


@cache
def _estimate_durations(signals: Stage) -> list[list[float] | None]:
    return [dataset.estimate_durations() for dataset in signals.datasets]


def estimate_estimator_memory(run_set: RunSet, size: DataSize, value_count: int) -> float:
    """In bytes, for one job. `value_count` is the number of features per window."""
    assert run_set.recipe
    window_count = size.training_window_count
    if get_stable_name(run_set.recipe.model) == "forest":  # It reads only its subsample.
        window_count = min(window_count, _FOREST_WINDOW_COUNT)
    return _PROCESS_BYTES + _FEATURE_COPIES * window_count * value_count * VALUE_BYTES


def find_memory_problem(run_set: RunSet, size: DataSize, value_count: int) -> str | None:
    required = estimate_estimator_memory(run_set, size, value_count)
    mapped = VALUE_BYTES * (size.sample_count + size.window_count * value_count)
    if required <= get_memory_limit(mapped):
        return None
    limit = get_memory_limit()
    required += mapped if get_memory_limit(mapped) < limit else 0
    return _format_problem(run_set, size, value_count, "memory", required, limit)


def check_feature_stage(plan: Plan, stage: Stage, value_count: int) -> None:
    """Refuse to write features that fill the disk, or that no experiment has the memory to use."""
    run_sets = [item for item in plan.run_sets if stage.key in (x.key for x in item.inputs)]
    sizes = list(map(estimate_data_size, run_sets))
    required, free = VALUE_BYTES * sizes[0].window_count * value_count, get_free_disk_bytes()
    if required > free:
        arguments = (run_sets[0], sizes[0], value_count)
        raise UserError(_format_problem(*arguments, "disk space", required, free))
    problems = [
        find_memory_problem(*pair, value_count) for pair in zip(run_sets, sizes, strict=True)
    ]
    # On a cluster, the jobs that fit estimators have their own limits, and check those.
    if all(problems) and "SLURM_JOB_ID" not in os.environ:
        raise UserError(problems[0])


def reserve_memory(run_set: RunSet, value_count: int) -> AbstractContextManager[object]:
    """Estimator jobs that would not fit side by side, one per core, run one at a time."""
    size = estimate_data_size(run_set)
    if problem := find_memory_problem(run_set, size, value_count):
        raise UserError(problem)
    required = estimate_estimator_memory(run_set, size, value_count)
    if (required - _PROCESS_BYTES) * count_usable_cores() < get_memory_limit() / 2:
        return nullcontext()
    return FileLock(layout.LOCKS / f"memory-{socket.gethostname()}.lock")


def get_free_disk_bytes() -> int:
    return shutil.disk_usage(layout.DERIVED if layout.DERIVED.exists() else ".").free


def format_bytes(byte_count: float) -> str:
    return f"{byte_count / 1e9:.1f} GB" if byte_count >= 1e9 else f"{byte_count / 1e6:.0f} MB"


def _format_problem(
    run_set: RunSet, size: DataSize, value_count: int, kind: str, required: float, limit: float
) -> str:
    overlap = run_set.settings["overlap"]
    # The window count is inversely proportional to 1 - overlap. The factor 2 is a safety margin.
    suggestion = math.floor(20 * (1 - (1 - overlap) * 2 * required / max(limit, 1))) / 20
    advice = f"Lower its `overlap` from {overlap:g} to {max(suggestion, 0):g}, or choose"
    return (
        f"{run_set.name} needs about {format_bytes(required)} of {kind}, but "
        f"{format_bytes(limit)} are available: it has {size.window_count:,.0f} windows of "
        f"{value_count:,} features. {advice if overlap else 'Choose'} a `representation` with "
        "fewer features."
    )
