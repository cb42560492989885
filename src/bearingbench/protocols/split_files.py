"""Split files: a readable CSV per run, checked before it is written."""

from pathlib import Path

import pandas as pd

from bearingbench.datasets.table import is_faulty
from bearingbench.protocols.base import Splitter
from bearingbench.protocols.spec import Split
from bearingbench.storage.spreadsheet import write_csv


def get_split_path(directory: Path, seed: int) -> Path:
    return directory / f"split-{seed:02d}.csv"


def write_split_files(
    signals: pd.DataFrame, splitter: Splitter, split_count: int, directory: Path
) -> None:
    for seed, split in enumerate(splitter.generate_splits(signals, split_count)):
        splitter.check_split(signals, split, f"Split {seed}")
        write_split(signals, split, directory, seed)


def write_split(signals: pd.DataFrame, split: Split, directory: Path, seed: int) -> None:
    rows = signals[["recording", "location", "bearing", "condition"]]
    write_csv(rows.assign(faulty=is_faulty(signals), side=split), get_split_path(directory, seed))


def read_split(directory: Path, seed: int) -> Split:
    return pd.read_csv(get_split_path(directory, seed), usecols=["side"])["side"].to_numpy(object)
