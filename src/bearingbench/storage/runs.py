"""A stored run: test logits, and a record of the settings and versions that produced them."""

import json
import math
import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bearingbench import __version__
from bearingbench.errors import UserError

FORMAT_VERSION = 1
LOGITS_FILE, RECORD_FILE = "logits.parquet", "run.json"
NOISY_LOGITS_FILE = "noisy-logits.parquet"
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "torch", "torchvision")


def write_run(directory: Path, record: dict[str, Any], logits: pd.DataFrame | None) -> None:
    versioned = {"format": FORMAT_VERSION, **record, "versions": _get_versions()}
    (directory / RECORD_FILE).write_text(json.dumps(versioned, indent=1, allow_nan=False))
    if logits is not None:
        logits.to_parquet(directory / LOGITS_FILE, compression="zstd")


def read_record(directory: Path) -> dict[str, Any]:
    record = json.loads((directory / RECORD_FILE).read_text())
    if record["format"] > FORMAT_VERSION:
        raise UserError(f"The run {directory} comes from a newer bearingbench. Upgrade to open it.")
    return record


def read_logits(directory: Path) -> pd.DataFrame:
    return pd.read_parquet(directory / LOGITS_FILE)


def write_noisy_logits(directory: Path, logits: dict[float, np.ndarray], faults: list[str]) -> None:
    """`logits` is by SNR in dB. The rows of each are those of the run's clean logits."""
    tables = [
        pd.DataFrame(values.astype(np.float32), columns=faults).assign(snr=snr)
        for snr, values in logits.items()
    ]
    path = directory / NOISY_LOGITS_FILE
    pd.concat(tables, ignore_index=True).to_parquet(path, compression="zstd")


def read_noisy_logits(directory: Path) -> dict[float, pd.DataFrame]:
    if not (path := directory / NOISY_LOGITS_FILE).exists():
        return {}
    groups = pd.read_parquet(path).groupby("snr", sort=False)
    return {snr: rows.drop(columns="snr").reset_index(drop=True) for snr, rows in groups}


def replace_nonfinite(values: list[float]) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in values]


@cache
def _get_versions() -> dict[str, str]:
    return {"python": platform.python_version(), "bearingbench": __version__} | {
        name: version(name) for name in _LIBRARIES
    }
