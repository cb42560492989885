"""Any dataset of the optional package `bearing-datasets`."""

import importlib.util
import json
import logging
import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from subprocess import CalledProcessError
from typing import Any

from ruamel.yaml import YAML

from bearingbench.bearings.signals import Signal
from bearingbench.datasets.base import Dataset, HashFile, hash_values
from bearingbench.errors import UserError, suggest_name

ROOT_VARIABLE = "BEARING_DATASETS_ROOT"
"""The package's own setting for a directory of built datasets, which studies can share."""

_logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class PublicDataset(Dataset):
    revision = 1
    requires_download = True
    may_contain_duplicates = False

    public: str
    """The package's name for it."""
    rpm: float | None = None
    """For signals whose metadata has no shaft speed."""
    orders: Sequence[float] | None = None
    """BPFI, BPFO, BSF and FTF, for signals whose metadata has none."""

    def compute_fingerprint(self, hash_file: HashFile) -> str:
        """The builder, its tables, and the pinned checksums of its downloads."""
        paths = sorted(self._find_spec_directory().glob("*.*"))
        hashes = [hash_file(path) for path in paths if path.suffix != ".yaml"]
        # A shared directory is never rebuilt, so its build may not be what the builder gives.
        build = self._read_build(Path()) if os.environ.get(ROOT_VARIABLE) else None
        content = build["content_hash"] if build and not self._is_current(build) else None
        return hash_values("public", hashes, content, self.rpm, self.orders)

    def has_bearing_identities(self) -> bool:
        # The metadata exists only after the download, which a refusal should precede.
        return b"bearing_id" in (self._find_spec_directory() / "builder.py").read_bytes()

    def get_credit(self) -> str:
        spec = self._read_spec()
        return self.credit or f"{' '.join(spec['citation'].split())} Licence: {spec['license']}."

    def download_files(self, directory: Path) -> None:
        build = self._read_build(directory)
        if build and (os.environ.get(ROOT_VARIABLE) or self._is_current(build)):
            return
        import bearing_datasets

        spec, files, root = self._read_spec(), self._read_lock(), _get_root(directory)
        has_rar = any(file["name"].endswith(".rar") for file in files)
        if has_rar and not (shutil.which("unrar") or shutil.which("bsdtar")):
            raise UserError(f"The dataset '{self.name}' has RAR archives. Install unrar or bsdtar.")
        gigabytes = sum(file["size"] for file in files) / 1e9
        _logger.warning(
            "%s: downloading %.2f GB to %s. Licence: %s. Source: %s",
            *(self.name, gigabytes, root, spec["license"], spec.get("homepage", self.public)),
        )
        try:
            bearing_datasets.build(self._find_spec_directory(), root, force=True)
        except (bearing_datasets.sources.DownloadError, CalledProcessError, OSError) as error:
            raise UserError(
                f"The dataset '{self.name}' could not be fetched: {error}\nRerun to resume, or set "
                f"{ROOT_VARIABLE} to a directory in which `bearing-datasets build` has built it."
            ) from error

    def find_native_rate(self, directory: Path) -> float:
        return float(self._open_build(directory)[1]["fs"].min())

    def iter_signals(self, directory: Path) -> Iterator[Signal]:
        from bearingbench.datasets.public_signals import iter_public_signals

        return iter_public_signals(*self._open_build(directory))

    def _open_build(self, directory: Path) -> tuple[Any, Any]:
        """The package's dataset, and the rows of its metadata to use."""
        import bearing_datasets

        from bearingbench.datasets.public_signals import select_signals

        source = bearing_datasets.open(self.public, _get_root(directory))
        return source, select_signals(source.metadata(), self.name, self.rpm, self.orders)

    def _find_spec_directory(self) -> Path:
        directories = {path.parent.name: path.parent for path in list_spec_files()}
        if self.public not in directories:
            raise UserError(
                f"datasets.{self.name}.public is '{self.public}', which bearing-datasets does not "
                f"have. {suggest_name(self.public, sorted(directories))}"
            )
        return directories[self.public]

    def _read_spec(self) -> dict[str, Any]:
        return YAML(typ="safe").load(self._find_spec_directory() / "dataset.yaml")

    def _read_lock(self) -> list[dict[str, Any]]:
        return json.loads((self._find_spec_directory() / "files.lock.json").read_bytes())

    def _read_build(self, directory: Path) -> dict[str, Any] | None:
        path = _get_root(directory) / self.public / "manifest.json"
        return json.loads(path.read_bytes()) if path.is_file() else None

    def _is_current(self, build: dict[str, Any]) -> bool:
        built, pinned = (
            [file["sha256"] for file in files] for files in (build["raw_files"], self._read_lock())
        )
        return built == pinned and build["package_version"] == version("bearing-datasets")


def list_spec_files() -> list[Path]:
    """Each dataset's description. Planning calls this, so the package is not imported."""
    spec = importlib.util.find_spec("bearing_datasets")
    if not (spec and spec.origin):
        raise UserError(
            "Public datasets need the package bearing-datasets. Install the extra: "
            "pip install 'bearingbench[public]'"
        )
    return list(Path(spec.origin).parent.glob("datasets/*/dataset.yaml"))


def _get_root(directory: Path) -> Path:
    return Path(os.environ.get(ROOT_VARIABLE) or directory).expanduser()
