"""An experiment's stored runs. Planning imports this module: keep it light."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bearingbench.datasets.pool import list_names
from bearingbench.protocols.base import Splitter


@dataclass(frozen=True)
class ExperimentRuns:
    name: str
    settings: dict[str, Any]
    protocol: Splitter
    runs: dict[int, Path]
    planned: int
    """The planned run count, which exceeds `len(runs)` only in a partial report."""
    signals: Path
    splits: Path
    choice: Path | None
    featured: bool
    machines: tuple[str, ...] = ()
    """Each dataset's `rig` setting."""
    credits: dict[str, str] = field(default_factory=dict)
    uses_order_analysis: bool = False

    @property
    def training_names(self) -> tuple[str, ...]:
        return list_names(self.settings["dataset"])

    @property
    def dataset_names(self) -> tuple[str, ...]:
        """In the order of the signal table's `rig`."""
        return self.training_names + list_names(self.settings["test_dataset"])

    @property
    def setup(self) -> tuple[Any, ...]:
        """The data and protocol. It omits the sample rate, which does not affect the splits."""
        return (self.training_names, self.dataset_names, self.protocol)

    @property
    def simulated(self) -> bool:
        return "simulated" in self.dataset_names

    @property
    def contest(self) -> tuple[Any, ...]:
        """Equal for experiments that were tested on identical splits."""
        # `channels` merges rows of the signal table, from which the splits are drawn.
        return (self.setup, tuple(self.runs), bool(self.settings.get("channels")))
