"""Measuring the time from one window's samples to its logits."""

import time
from collections.abc import Callable
from statistics import median

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bearingbench.datasets.table import get_machine
from bearingbench.features.compute import compute_features
from bearingbench.features.windows import compute_window_lengths, get_window_offsets
from bearingbench.imports import load_callable
from bearingbench.training.labeled_windows import LabeledWindows

_MAX_CALL_COUNT, _MAX_SECONDS = 21, 0.5


def measure_latency_ms(
    windows: LabeledWindows, representation_path: str, predict: Callable[[np.ndarray], np.ndarray]
) -> float:
    """The median, after a warm-up call. `predict` maps a batch of features to logits."""
    store, representation = windows.store, load_callable(representation_path)
    length = compute_window_lengths(store.table, windows.window)[0]
    offsets = get_window_offsets(store.table, windows.index[:1])
    samples = sliding_window_view(store.samples, length)[offsets]
    machine = get_machine(store.table.iloc[0])
    durations: list[float] = []
    while len(durations) <= _MAX_CALL_COUNT and sum(durations[1:]) < _MAX_SECONDS:
        started = time.perf_counter()
        predict(compute_features(representation, samples.copy(), machine))
        durations.append(time.perf_counter() - started)
    return round(1000 * median(durations[1:]), 3)
