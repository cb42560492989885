"""The dataset interface."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from bearingbench.bearings.signals import Signal

HashFile = Callable[[Path], str]
DEFAULT_RATE = 12_000.0


@dataclass(frozen=True, kw_only=True)
class Dataset(ABC):
    """The signals of one rig. A subclass's fields are its settings.

    Planning creates datasets, so import pandas and SciPy only inside `iter_signals`.
    """

    revision: ClassVar[int]
    """Increment it when `iter_signals` yields other values for the same fingerprint."""
    requires_download: ClassVar[bool] = False
    may_contain_duplicates: ClassVar[bool] = True
    native_rate: ClassVar[float | None] = None
    """The result of `find_native_rate`, if it is known without reading any file."""

    name: str
    """For messages and labels only: it enters no cache key."""
    rate: float | None = None
    """The sample rate in Hz of the signal store, if set. It is not part of the fingerprint."""
    credit: str = ""
    """The source and licence, for the report."""
    rig: str = ""
    """The machine's name. Bearing names are compared only between datasets with the same `rig`."""

    @abstractmethod
    def compute_fingerprint(self, hash_file: HashFile) -> str:
        """A hash of the settings and input files that determine the signals. Downloads nothing."""

    def download_files(self, directory: Path) -> None:  # noqa: B027
        """Fetch what `iter_signals` needs and `directory` lacks."""

    @abstractmethod
    def iter_signals(self, directory: Path) -> Iterator[Signal]:
        """The signals at their original rates, in a fixed order."""

    def find_native_rate(self, directory: Path) -> float:
        """The lowest original rate. At one rate for all, bandwidth cannot identify a signal."""
        return min(signal.machine.rate for signal in self.iter_signals(directory))

    def estimate_durations(self) -> list[float] | None:
        """Each signal's rough duration in seconds, if that is quick to find without a download."""
        return None

    def has_bearing_identities(self) -> bool:
        """If not, the dataset can only be tested on."""
        return True

    def get_credit(self) -> str:
        return self.credit


def hash_values(*values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()
