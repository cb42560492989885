"""Cache keys: short hashes of everything that determines a result."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from bearingbench.storage.atomic import write_atomically

# Increment a rule's revision when its output changes for the same inputs; the golden-output tests
# enforce this. Datasets, splitters, models and representations carry their own revisions.
REVISIONS = {
    "segment": 1,
    "features": 1,
    "network": 1,
    "estimator": 1,
    "choose": 1,
    "aggregate": 4,
    "report": 6,
}


def compute_cache_key(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


def get_file_stamp(path: Path) -> list[int]:
    """Differs after any write to the file, even one that restores its content."""
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


class FileCache:
    """Values computed from files, valid while each file's stamp is unchanged."""

    def __init__(self, cache_file: Path | None = None) -> None:
        self._cache_file, self._is_modified = cache_file, False
        self._values: dict[str, Any] = {}
        if cache_file:
            with suppress(FileNotFoundError, ValueError):
                self._values = json.loads(cache_file.read_bytes())

    def get_value(self, path: Path, kind: str, compute: Callable[[Path], Any]) -> Any:
        name, stamp = f"{kind}:{path.absolute()}", get_file_stamp(path)
        if self._values.get(name, [None])[0] != stamp:
            self._values[name], self._is_modified = [stamp, compute(path)], True
        return self._values[name][1]

    def save(self) -> None:
        if self._cache_file and self._is_modified:
            write_atomically(self._cache_file, json.dumps(self._values).encode())
            self._is_modified = False
