"""The simulated demo rig as a dataset."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bearingbench.bearings.signals import Signal
from bearingbench.datasets.base import Dataset, HashFile, hash_values

_SIGNAL_COUNT = 114


@dataclass(frozen=True, kw_only=True)
class SimulatedDataset(Dataset):
    revision = 1
    may_contain_duplicates = False
    native_rate = 12_000.0

    rig: str = "simulated"
    seconds: float = 2.0
    seed: int = 0

    def compute_fingerprint(self, hash_file: HashFile) -> str:
        return hash_values("simulated", float(self.seconds), self.seed)

    def estimate_durations(self) -> list[float]:
        return [self.seconds] * _SIGNAL_COUNT

    def iter_signals(self, directory: Path) -> Iterator[Signal]:
        from bearingbench.simulation.rig import simulate_rig

        return simulate_rig(self.seconds, self.seed)
