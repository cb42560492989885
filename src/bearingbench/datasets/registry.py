"""The datasets by name. To add one, subclass `base.Dataset` and list it in `DATASETS`.

    dataset = create_dataset("cwru", {"healthy": [97, 98]})
    test_dataset = create_dataset("my-rig", {"manifest": "rig/signals.csv", "rate": 25_600})
    if dataset.requires_download:
        dataset.download_files(raw_directory / dataset.name)
    store.write_signal_store(Pool((dataset,), (test_dataset,)), raw_directory, output_directory)

A store's cache key needs each dataset's revision and fingerprint, `Pool.rate_key` and
`SIGNAL_STORE_REVISION`, but no name and no path. Recordings may be prefixed with their dataset's
name, so match stored logits to signals with `table.find_signal_indices`.
"""

from collections.abc import Mapping
from typing import Any

from bearingbench.datasets.base import Dataset
from bearingbench.datasets.cwru.dataset import CwruDataset
from bearingbench.datasets.manifest import ManifestDataset
from bearingbench.datasets.public import PublicDataset
from bearingbench.datasets.simulated import SimulatedDataset
from bearingbench.errors import UserError, suggest_name

SIGNAL_STORE_REVISION = 1
"""Increment it when `write_signal_store` gives other samples or rows for the same signals."""

DATASETS: dict[str, type[Dataset]] = {
    "cwru": CwruDataset,
    "simulated": SimulatedDataset,
}
PUBLIC_DATASETS = {"uored": "ottawa_uored", "paderborn": "paderborn", "hust": "hust"}
"""Predefined names for datasets of `bearing-datasets`. A study may redefine them."""


def create_dataset(name: str, settings: Mapping[str, Any] | None = None) -> Dataset:
    """`settings` is the dataset's section of params.yaml: `<name>:` or `datasets.<name>:`."""
    settings = settings or ({"public": PUBLIC_DATASETS[name]} if name in PUBLIC_DATASETS else {})
    if "public" in settings:
        return PublicDataset(name=name, **settings)
    if "manifest" in settings:
        return ManifestDataset(name=name, **settings)
    if name not in DATASETS:
        raise UserError(f"dataset='{name}' is not defined. {suggest_name(name, DATASETS)}")
    return DATASETS[name](name=name, **settings)
