"""The index of a dataset's windows. Windows overlap heavily, so their samples are never stored."""

from pathlib import Path

import numpy as np
import pandas as pd

from bearingbench.datasets.table import get_channel_count
from bearingbench.errors import UserError


def compute_hop_length(window: int, overlap: float) -> int:
    return window - int(overlap * window)


def compute_window_lengths(table: pd.DataFrame, window: int) -> np.ndarray:
    """Per signal, in samples. All windows have one duration, but rigs may differ in rate."""
    return (window * (table["rate"] / table["window_rate"]) + 1e-6).to_numpy().astype(int)


def build_window_index(table: pd.DataFrame, window: int, overlap: float) -> pd.DataFrame:
    """A row per window: its `signal`, and its `start` within that signal. Tails are dropped."""
    window_lengths = compute_window_lengths(table, window)
    short = table[table["length"] < window_lengths]
    if len(short):
        names = ", ".join(map(str, short["recording"].unique()[:10]))
        raise UserError(
            f"{len(short)} signals are shorter than the window of {window} samples "
            f"({window / table['window_rate'].iloc[0]:.2f} s), in the recordings {names}. "
            "Set a shorter `window` for the experiment, or leave those recordings out."
        )
    starts = [
        np.arange(0, length - window_length + 1, compute_hop_length(window_length, overlap))
        for length, window_length in zip(table["length"], window_lengths, strict=True)
    ]
    signal = np.repeat(
        np.arange(len(table), dtype=np.int32), [len(signal_starts) for signal_starts in starts]
    )
    return pd.DataFrame({"signal": signal, "start": np.concatenate(starts)})


def get_window_offsets(table: pd.DataFrame, index: pd.DataFrame) -> np.ndarray:
    """Where each window begins in the store's samples. Several channels give a column each."""
    offsets = table["offset"].to_numpy()[index["signal"]] + index["start"].to_numpy()
    if (channel_count := get_channel_count(table)) == 1:
        return offsets
    lengths = table["length"].to_numpy()[index["signal"]]
    return offsets[:, None] + np.outer(lengths, np.arange(channel_count))


def save_index(index: pd.DataFrame, directory: Path) -> None:
    index.to_parquet(directory / "windows.parquet")


def load_index(directory: Path) -> pd.DataFrame:
    return pd.read_parquet(directory / "windows.parquet")
