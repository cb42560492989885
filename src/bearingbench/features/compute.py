"""Applying a representation, built in or a user's, to a dataset's windows."""

import inspect
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.format import write_array_header_1_0
from numpy.lib.stride_tricks import sliding_window_view

from bearingbench.bearings.geometry import Machine
from bearingbench.datasets.store import SignalStore
from bearingbench.datasets.table import get_machine
from bearingbench.errors import UserError
from bearingbench.features.windows import compute_window_lengths, get_window_offsets

Representation = Callable[..., Any]
_WINDOWS_PER_CALL, _CALLS_PER_THREAD = 128, 32
_FEATURES_FILE = "features.npy"


def takes_machine(representation: Representation) -> bool:
    """Such a representation gets NumPy windows of one signal; any other gets a torch batch."""
    return "machine" in inspect.signature(representation).parameters


def compute_features(
    representation: Representation, windows: np.ndarray, machine: Machine
) -> np.ndarray:
    if windows.ndim == 3:
        features = compute_features(representation, windows.reshape(-1, windows.shape[2]), machine)
        return merge_channels(features, windows.shape[1])
    if takes_machine(representation):
        features = representation(windows, machine=machine)
    else:
        import torch  # Slow to import, and estimators do not need it.

        features = representation(torch.from_numpy(windows))
    features = np.asarray(features, np.float32)
    if features.ndim < 2 or len(features) != len(windows) or not np.isfinite(features).all():
        raise UserError(
            f"The representation {representation.__name__} must return a row of finite numbers for "
            f"each window. For {len(windows)} windows it gave the shape {features.shape}, with "
            f"{np.count_nonzero(~np.isfinite(features))} values that are NaN or infinite."
        )
    return features


def merge_channels(features: Any, channel_count: int) -> Any:
    """From a row per window and channel to a row per window, with the channels on the next axis."""
    shape = features.shape[2:] or features.shape[1:]
    return features.reshape(len(features) // channel_count, -1, *shape)


def compute_all_features(
    representation: Representation,
    store: SignalStore,
    index: pd.DataFrame,
    window: int,
    threads: int = 1,
) -> np.ndarray:
    """The features of every window in the index, in its order."""
    features = np.empty(0, np.float32)
    for rows, chunk in _iter_feature_chunks(representation, store, index, window, threads):
        if not len(features):
            features = np.empty((len(index), *chunk.shape[1:]), np.float32)
        features[rows] = chunk
    return features


def write_features(
    representation: Representation,
    store: SignalStore,
    index: pd.DataFrame,
    window: int,
    directory: Path,
    threads: int = 1,
) -> None:
    """Streams them to disk. `index` is sorted by signal, as `build_window_index` returns it."""
    with (directory / _FEATURES_FILE).open("wb") as stream:
        for _, chunk in _iter_feature_chunks(representation, store, index, window, threads):
            if not stream.tell():
                header = {"descr": "<f4", "fortran_order": False}
                write_array_header_1_0(stream, header | {"shape": (len(index), *chunk.shape[1:])})
            stream.write(chunk.astype("<f4", copy=False).tobytes())


def load_features(directory: Path) -> np.ndarray:
    return np.load(directory / _FEATURES_FILE, mmap_mode="r")


def _iter_feature_chunks(
    representation: Representation,
    store: SignalStore,
    index: pd.DataFrame,
    window: int,
    threads: int,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Positions in `index`, and the features of those windows."""
    offsets = get_window_offsets(store.table, index)
    lengths = compute_window_lengths(store.table, window)
    # A representation that needs no machine can take windows of many signals in one call.
    signal = index["signal"].to_numpy() * takes_machine(representation)
    calls = [
        (rows[start : start + _WINDOWS_PER_CALL], signal_index)
        for signal_index, rows in sorted(index.groupby(signal).indices.items())
        for start in range(0, len(rows), _WINDOWS_PER_CALL)
    ]
    machines = {row: get_machine(store.table.iloc[row]) for row in np.unique(signal)}

    def compute_call(call: tuple[np.ndarray, int]) -> tuple[np.ndarray, np.ndarray]:
        rows, signal_index = call
        windows = sliding_window_view(store.samples, lengths[signal_index])[offsets[rows]]
        return rows, compute_features(representation, windows, machines[signal_index])

    _, first = first_chunk = compute_call(calls[0])
    yield first_chunk
    with ThreadPoolExecutor(threads) as pool:
        # In batches, so that results do not accumulate in memory ahead of a slow disk.
        for batch in batched(calls[1:], _CALLS_PER_THREAD * threads):
            for rows, chunk in pool.map(compute_call, batch):
                if chunk.shape[1:] != first.shape[1:]:
                    raise UserError(
                        f"The representation {representation.__name__} must give every window one "
                        f"shape, but gave {first.shape[1:]} and {chunk.shape[1:]}."
                    )
                yield rows, chunk
