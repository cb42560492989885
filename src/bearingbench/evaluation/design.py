"""An experiment's signal table and splits, and what an audit of them finds."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from bearingbench.datasets.store import load_table
from bearingbench.evaluation.experiment_runs import ExperimentRuns
from bearingbench.protocols import audit
from bearingbench.protocols.spec import Split
from bearingbench.protocols.split_files import read_split

Design = tuple[pd.DataFrame, list[Split]]


def load_design(experiment: ExperimentRuns) -> Design:
    """The signal table, and the split of each finished run. Callers must not modify them."""
    return _read_design(experiment.signals, experiment.splits, tuple(experiment.runs))


def audit_design(experiment: ExperimentRuns) -> dict[str, Any]:
    """`shared_bearings` are those in both subsets that no protocol intends to share, by line."""
    signals, splits = load_design(experiment)
    shared = audit.find_bearings_in_both_datasets(signals, experiment.machines)
    shared += audit.find_shared_healthy_bearings(signals, splits)
    return {
        "leaky": experiment.protocol.leaky or bool(shared),
        "shared_bearings": "\n".join(shared),
        "lacks_healthy_training": audit.lacks_healthy_training(signals, splits),
    }


# Both directories are named by their content, so their paths are valid cache keys.
@lru_cache
def _read_design(signals: Path, splits: Path, seeds: tuple[int, ...]) -> Design:
    return load_table(signals), [read_split(splits, seed) for seed in seeds]
