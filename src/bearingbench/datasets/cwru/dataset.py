"""The CWRU benchmark as a dataset."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bearingbench.bearings.signals import Signal
from bearingbench.datasets.base import Dataset, HashFile, hash_values
from bearingbench.datasets.cwru.catalogue import PAPER_HEALTHY, list_file_numbers
from bearingbench.datasets.cwru.checksums import CHECKSUMS


@dataclass(frozen=True, kw_only=True)
class CwruDataset(Dataset):
    revision = 1
    requires_download = True
    may_contain_duplicates = False
    native_rate = 12_000.0

    credit: str = "Case Western Reserve University Bearing Data Center."
    healthy: Sequence[int] = PAPER_HEALTHY
    """The file numbers of the healthy recordings."""

    def compute_fingerprint(self, hash_file: HashFile) -> str:
        return hash_values("cwru", [CHECKSUMS[n] for n in list_file_numbers(self.healthy)])

    def download_files(self, directory: Path) -> None:
        from bearingbench.datasets.cwru.download import fetch_cwru_files

        fetch_cwru_files(list_file_numbers(self.healthy), directory)

    def iter_signals(self, directory: Path) -> Iterator[Signal]:
        from bearingbench.datasets.cwru.recordings import iter_cwru_signals

        return iter_cwru_signals(directory, self.healthy)
