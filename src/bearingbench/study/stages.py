"""The nodes of a study's graph."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bearingbench.datasets.base import Dataset
from bearingbench.protocols.base import Splitter
from bearingbench.storage.atomic import CHECKSUM_FILE
from bearingbench.study.dependencies import Dependencies
from bearingbench.training.config import Recipe


@dataclass(frozen=True, eq=False)
class Stage:
    """A job that builds one directory, named by its cache key."""

    rule: str
    directory: Path
    content_key: str
    """What downstream keys include: the cache key without names that are only labels."""
    arguments: dict[str, Any]
    inputs: tuple["Stage", ...] = ()
    run_sets: tuple["RunSet", ...] = ()
    """The runs that it reads."""
    dependencies: Dependencies = field(default_factory=Dependencies)

    @property
    def key(self) -> str:
        return self.directory.name

    @property
    def checksum_file(self) -> Path:
        return self.directory / CHECKSUM_FILE

    @property
    def datasets(self) -> tuple[Dataset, ...]:
        return self.arguments["pool"].datasets if "pool" in self.arguments else ()


@dataclass(frozen=True, eq=False)
class RunSet:
    """The runs of one recipe under one protocol. Their key omits `run_count`."""

    name: str
    directory: Path
    run_count: int
    recipe: Recipe | None
    """None if the user submits the logits."""
    settings: dict[str, Any]
    """What a run's record states about its data and protocol."""
    signals: Stage
    windows: Stage
    splits: Stage
    features: Stage | None = None
    noisy_features: tuple[Stage, ...] = ()
    """An estimator's features for each level of `test_snr`."""
    weights: Stage | None = None
    tuning: Stage | None = None
    """The stage whose selected hyperparameters complete the recipe."""
    dependencies: Dependencies = field(default_factory=Dependencies)

    @property
    def key(self) -> str:
        return self.directory.name

    @property
    def inputs(self) -> list[Stage]:
        stages = (self.signals, self.windows, self.splits, self.features, self.weights, self.tuning)
        return [stage for stage in (*stages, *self.noisy_features) if stage]

    @property
    def splitter(self) -> Splitter:
        return self.splits.arguments["splitter"]

    @property
    def is_tuning(self) -> bool:
        return self.splitter.is_tuning

    def get_run_directory(self, seed: int) -> Path:
        return self.directory / f"seed-{seed:02d}"

    @property
    def run_directories(self) -> dict[int, Path]:
        return {seed: self.get_run_directory(seed) for seed in range(self.run_count)}
