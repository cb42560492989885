"""A dataset on disk: the signal table, and all samples end to end in one NPY file."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
from numpy.lib.format import write_array_header_1_0

from bearingbench.bearings.signals import Signal
from bearingbench.datasets.pool import Pool
from bearingbench.datasets.resample import center_and_resample
from bearingbench.datasets.table import LABEL_PREFIX, get_channel_count, sort_faults
from bearingbench.errors import UserError

_MAX_LISTED_PAIRS = 20
_TABLE_FILE, _SAMPLES_FILE = "signals.parquet", "samples.npy"


@dataclass(frozen=True)
class SignalStore:
    table: pd.DataFrame
    samples: np.ndarray

    @classmethod
    def build(cls, signals: Iterable[Signal], rate: float) -> "SignalStore":
        """One rig, in memory."""
        stream = BytesIO()
        table = _write_samples(signals, [rate], stream)
        return cls(_add_missing_columns(table), np.frombuffer(stream.getbuffer(), "<f4"))

    @classmethod
    def load(cls, directory: Path) -> "SignalStore":
        # Copy-on-write, since torch wraps only writable arrays.
        return cls(load_table(directory), np.load(directory / _SAMPLES_FILE, mmap_mode="c"))

    def save(self, directory: Path) -> None:
        self.table.to_parquet(directory / _TABLE_FILE)
        np.save(directory / _SAMPLES_FILE, self.samples)


def write_signal_store(pool: Pool, raw_directory: Path, directory: Path) -> SignalStore:
    """Streams one signal at a time. Downloaded files are in `raw_directory/<dataset name>`."""
    rates = [
        rate or dataset.find_native_rate(raw_directory / dataset.name)
        for rate, dataset in zip(pool.rates, pool.datasets, strict=True)
    ]
    header = {"descr": "<f4", "fortran_order": False}
    with (directory / _SAMPLES_FILE).open("wb") as stream:
        # NumPy pads the header, so that its size is independent of the sample count.
        write_array_header_1_0(stream, header | {"shape": (0,)})
        table = _write_samples(pool.iter_signals(raw_directory), rates, stream)
        stream.seek(0)
        write_array_header_1_0(
            stream, header | {"shape": (int(table["length"].sum()) * get_channel_count(table),)}
        )
    for rig, dataset in enumerate(pool.datasets):
        if rig not in table["rig"].to_numpy():
            raise UserError(
                f"The test dataset '{dataset.name}' has no healthy signal and none with a trained "
                "fault type. Remove it from `test_dataset`."
            )
    table.assign(
        prefix=np.array(pool.prefixes)[table["rig"]],
        test_only=table["rig"] >= len(pool.training_datasets),
        window_rate=pool.window_rate,
    ).to_parquet(directory / _TABLE_FILE)
    store = SignalStore.load(directory)
    if len(pool.datasets) > 1 or pool.datasets[0].may_contain_duplicates:
        _check_duplicates(store, pool)
    return store


def _write_samples(
    signals: Iterable[Signal], rates: Sequence[float], stream: BinaryIO
) -> pd.DataFrame:
    """Append each signal at its rig's rate, and return the signal table."""
    rows, faults = [], []
    for signal in signals:
        rate = rates[signal.rig]
        channels = np.atleast_2d(signal.samples)
        samples = np.stack([center_and_resample(x, signal.machine.rate, rate) for x in channels])
        stream.write(samples.astype("<f4", copy=False).tobytes())
        faults.append(signal.faults)
        rows.append(
            {
                "recording": signal.recording,
                "location": signal.location,
                "bearing": signal.bearing,
                "condition": signal.condition,
                "size": signal.size,
                "load": signal.load,
                "rig": signal.rig,
                "rate": float(rate),
                "original_rate": float(signal.machine.rate),
                "removed_power": _compute_removed_power(signal, samples, rate),
                "rpm": signal.machine.rpm,
                **asdict(signal.machine.orders),
                "length": samples.shape[1],
                **({"channel_count": len(samples)} if len(samples) > 1 else {}),
            }
        )
    table = pd.DataFrame(rows)
    table["offset"] = (table["length"].cumsum() - table["length"]) * get_channel_count(table)
    for fault in sort_faults(frozenset().union(*faults)):
        table[LABEL_PREFIX + fault] = np.array([fault in present for present in faults], np.int8)
    return table


def _check_duplicates(store: SignalStore, pool: Pool) -> None:
    from bearingbench.datasets.duplicates import find_duplicates

    table = store.table
    # Signals that agree in one of these columns are in the same subset of a bearing-wise split.
    labels = [
        table.groupby(["rig", column]).ngroup().to_numpy()
        for column in ("recording", "condition", "bearing")
    ]
    # A published dataset is compared only with the other datasets.
    is_checked = np.array([item.may_contain_duplicates for item in pool.datasets])[table["rig"]]
    sources = np.where(is_checked, table.index, -1 - table["rig"])
    pieces = np.split(store.samples, table["offset"].to_numpy()[1:])
    signals = [
        piece if rate == pool.window_rate else center_and_resample(piece, rate, pool.window_rate)
        for piece, rate in zip(pieces, table["rate"], strict=True)
    ]
    names = [f"{r.recording} ({r.location}, bearing {r.bearing})" for r in table.itertuples()]
    if listing := [
        f"  {names[first]} and {names[second]}"
        for first, second in find_duplicates(signals, [*labels, sources])
        if sources[first] != sources[second]
    ]:
        dataset_names = ", ".join(dataset.name for dataset in pool.training_datasets)
        raise UserError(
            "\n".join(
                [
                    f"With dataset='{dataset_names}', {len(listing)} pairs of signals hold the "
                    "same samples, apart from cropping, scale, sample rate or noise:",
                    *listing[:_MAX_LISTED_PAIRS],
                    "A copy leaks into the test set, so remove one of each pair. If two sensors "
                    "recorded together, give their rows the same `recording`.",
                ]
            )
        )


def _compute_removed_power(signal: Signal, resampled: np.ndarray, rate: float) -> float:
    """The fraction of the signal's variance that the anti-aliasing filter removed."""
    if rate >= signal.machine.rate or not (variance := signal.samples.var(-1, np.float64).mean()):
        return 0.0
    return max(0.0, float(1 - resampled.var(dtype=np.float64) / variance))


def load_table(directory: Path) -> pd.DataFrame:
    table = pd.read_parquet(directory / _TABLE_FILE)
    # Version 0.1 marked the test dataset in the boolean column `foreign`.
    return _add_missing_columns(table.rename(columns={"foreign": "rig"}).astype({"rig": int}))


def _add_missing_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Their values for one training rig at one rate, which is all that version 0.1 stored."""
    if "test_only" in table:
        return table
    is_test = table["rig"] > 0
    prefix = table["recording"].astype(str).str.partition("/")[0] + "/"
    return table.assign(
        prefix=prefix.where(is_test, ""),
        test_only=is_test,
        window_rate=table["rate"],
        original_rate=table.get("original_rate", table["rate"]),
        removed_power=table.get("removed_power", 0.0),
    )
