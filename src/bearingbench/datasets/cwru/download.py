"""Gathering the CWRU files from the official site, a mirror or a directory."""

import os
import shutil
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

from bearingbench.datasets.cwru.catalogue import FAULTY, HEALTHY_LOADS
from bearingbench.datasets.cwru.checksums import CHECKSUMS
from bearingbench.errors import UserError
from bearingbench.progress import Progress
from bearingbench.storage.atomic import hash_file

SOURCE_VARIABLE = "BEARINGBENCH_CWRU"
OFFICIAL_SITE = "https://engineering.case.edu/sites/default/files"
_PARALLEL_DOWNLOADS = 4


def fetch_cwru_files(numbers: Sequence[int], directory: Path) -> None:
    """Make `directory` hold a checked `<number>.mat` for each number. Good files are kept."""
    directory.mkdir(parents=True, exist_ok=True)
    missing = [number for number in numbers if not _is_intact(directory / f"{number}.mat", number)]
    if not missing:
        return
    source = os.environ.get(SOURCE_VARIABLE) or OFFICIAL_SITE
    if source.lower().startswith(("http://", "https://")):
        failures, available = _download_all(source, missing, directory), set()
    else:
        found = _find_files(Path(source).expanduser())
        for number in set(missing) & found.keys():
            shutil.copyfile(found[number], directory / f"{number}.mat")
        failures = {n: "no file there has its checksum" for n in missing if n not in found}
        available = set(found)
    if failures:
        healthy = HEALTHY_LOADS.keys() & (available | set(numbers)) - failures.keys()
        raise UserError(_format_failures(source, failures, sorted(healthy)))


def _is_intact(path: Path, number: int) -> bool:
    return path.is_file() and hash_file(path) == CHECKSUMS[number][1]


def _find_files(source: Path) -> dict[int, Path]:
    if not source.is_dir():
        raise UserError(
            f"{SOURCE_VARIABLE} is '{source}', which is neither a directory nor an http(s) URL. "
            "Point it at the directory that holds the unpacked .mat files, or unset it."
        )
    sizes = {size for size, _ in CHECKSUMS.values()}
    number_of = {sha256: number for number, (_, sha256) in CHECKSUMS.items()}
    found = {}
    for parent, _, names in os.walk(source, followlinks=True):
        for path in (Path(parent, name) for name in names):
            if not (path.is_file() and os.access(path, os.R_OK) and path.stat().st_size in sizes):
                continue
            if number := number_of.get(hash_file(path)):
                found[number] = path
    return found


def _download_all(base: str, numbers: Sequence[int], directory: Path) -> dict[int, str]:
    from bearingbench.storage.download import DownloadError, UnreachableError, download_file

    failures: dict[int, str] = {}
    answered = Event()
    unreachable: list[str] = []
    progress = Progress("Downloading CWRU", len(numbers))

    def fetch_file(number: int) -> None:
        name = f"{number}.mat"
        try:
            # A site that has never answered is not worth waiting for once per file.
            if len(unreachable) > 1 and not answered.is_set():
                raise UnreachableError(unreachable[0])
            download_file(f"{base.rstrip('/')}/{name}", directory / name, CHECKSUMS[number][1])
            answered.set()
        except DownloadError as error:
            failures[number] = str(error)
            if isinstance(error, UnreachableError):
                unreachable.append(str(error))
        progress.advance()

    with ThreadPoolExecutor(_PARALLEL_DOWNLOADS) as pool:
        list(pool.map(fetch_file, numbers))
    return failures


def _format_failures(source: str, failures: dict[int, str], healthy: list[int]) -> str:
    by_reason = defaultdict(list)
    for number, reason in sorted(failures.items()):
        by_reason[reason].append(f"{number}.mat")
    lines = [f"{len(failures)} CWRU files could not be taken from {source}:"]
    lines += [f"  {', '.join(names)}: {reason}" for reason, names in by_reason.items()]
    lines += [
        "Options:",
        f"  - Set {SOURCE_VARIABLE} to a directory or base URL that has them. "
        f"The originals are at {OFFICIAL_SITE}/<number>.mat.",
        "  - Run again later. Downloads resume where they stopped.",
        "  - Try the pipeline on simulated data: `make demo`, or `--config suite=demo`.",
    ]
    if healthy and not any(n in failures for files in FAULTY.values() for n in files):
        lines.append(
            f"  - Only healthy files are missing. Set `cwru: {{healthy: {healthy}}}` in "
            "params.yaml to use those; the report will say so."
        )
    return "\n".join(lines)
