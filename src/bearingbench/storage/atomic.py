"""Atomic writes of files and directories.

A directory is built under a temporary name, gets a checksum file, and is then renamed. It is valid
only while its files match those checksums.
"""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bearingbench.errors import UserError

CHECKSUM_FILE = "seal.json"
FORMAT_VERSION = 1
TEMPORARY_PREFIX = ".tmp-"


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def make_temporary_path(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f"{TEMPORARY_PREFIX}{uuid.uuid4().hex}")


def write_atomically(path: Path, content: bytes) -> None:
    temporary = make_temporary_path(path)
    try:
        temporary.write_bytes(content)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def has_content(path: Path, content: bytes) -> bool:
    return path.is_file() and path.read_bytes() == content


def write_if_changed(path: Path, content: bytes) -> None:
    if not has_content(path, content):
        write_atomically(path, content)


@contextmanager
def create_directory_atomically(directory: Path) -> Iterator[Path]:
    """Yield an empty temporary directory, renamed to `directory` if the block succeeds."""
    temporary = make_temporary_path(directory)
    temporary.mkdir()
    try:
        yield temporary
        files = {
            path.relative_to(temporary).as_posix(): [path.stat().st_size, hash_file(path)]
            for path in sorted(temporary.rglob("*"))
            if path.is_file()
        }
        (temporary / CHECKSUM_FILE).write_text(
            json.dumps({"format": FORMAT_VERSION, "files": files})
        )
        remove_directory(directory)
        temporary.rename(directory)
    finally:
        remove_directory(temporary)


def verify_checksums(directory: Path, hash_all_files: bool = False) -> bool:
    """Unless `hash_all_files`, only files newer than the checksum file are hashed."""
    try:
        checksum_time = (directory / CHECKSUM_FILE).stat().st_mtime_ns
        checksums = json.loads((directory / CHECKSUM_FILE).read_bytes())
        if checksums["format"] > FORMAT_VERSION:
            raise UserError(f"{directory} comes from a newer bearingbench. Upgrade to use it.")
        for name, (size, sha256) in checksums["files"].items():
            status = (directory / name).stat()
            must_hash = hash_all_files or status.st_mtime_ns > checksum_time
            if status.st_size != size or (must_hash and hash_file(directory / name) != sha256):
                return False
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        return False
    return True


def copy_with_hard_links(source: Path, target: Path) -> None:
    """Replace the directory `target` with a copy of `source`."""
    temporary = make_temporary_path(target)
    try:
        shutil.copytree(source, temporary, copy_function=_link_or_copy)
        remove_directory(target)
        temporary.rename(target)
    finally:
        remove_directory(temporary)


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:  # Some file systems have no hard links.
        shutil.copy2(source, target)


def remove_directory(directory: Path) -> None:
    shutil.rmtree(directory, ignore_errors=True)
