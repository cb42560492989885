"""Expansion of files, directories and manifests into the signals to analyze."""

import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from bearingbench.bearings.geometry import FaultOrders
from bearingbench.bearings.quantities import parse_bearing_model, parse_rate, parse_rpm
from bearingbench.datasets.manifest_rows import (
    ALIASES,
    OPTIONAL,
    parse_fault_orders,
    parse_path,
)
from bearingbench.diagnosis.ordering import make_natural_key
from bearingbench.errors import UserError
from bearingbench.parsing import normalize_name
from bearingbench.readers.options import ReadOptions, parse_read_options
from bearingbench.readers.tables import Row, read_table

BEARING_ERROR = (
    "Specify either the bearing's model (--bearing 6205), its fault orders "
    "(--orders BPFI,BPFO,BSF,FTF) or its --geometry."
)
_PROBE_BYTES = 8192
_SPEED_COLUMNS = ("rpm", "speed", "shaft_speed", "shaft_rpm", "motor_rpm")
_BEARING_COLUMNS = ("model", "orders", "bpfi", "bpfo", "balls", "ball_diameter", "pitch_diameter")
_MANIFEST_COLUMNS = {*_SPEED_COLUMNS, *OPTIONAL, "bearing", "faults"}
# A list of exclusions, because recordings have any extension: IMS names end in the seconds.
_NON_RECORDING_NAME = re.compile(
    r"^(\.|~\$|readme|licen[cs]e|copying|changelog|sha\d+sums|md5sums)|~$|\.(md|rst|pdf|docx?|rtf"
    r"|odt|pptx?|html?|xml|json|ya?ml|toml|ini|cfg|db|lnk|url|png|jpe?g|gif|svg|bmp|fig|py|ipynb"
    r"|m|sh|bat|exe|zip|rar|7z|tar|gz|xz|bak|tmp|part|md5|sha256|dvc|tdms_index|safetensors)$",
    re.IGNORECASE,
)
_MAX_LISTED_NAMES = 5
_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    """A file, and the settings to read and analyze it with."""

    file: str
    channel: str | None
    rpm: float | None
    rate: float | None
    orders: FaultOrders | None
    read_options: ReadOptions
    error: str | None = None
    """Why its manifest row is invalid."""


def list_sources(paths: Iterable[str], defaults: Source) -> list[Source]:
    """`defaults` has the options. A manifest's cells take precedence over them."""
    sources = []
    for path in paths:
        if path and Path(path).is_dir():
            sources += _list_directory(Path(path), defaults)
        elif _is_manifest(_read_head(Path(path))):
            sources += _read_manifest(Path(path), defaults)
        else:
            sources.append(replace(defaults, file=path))
    return sources


def check_sources(sources: Iterable[Source]) -> None:
    """Raise `UserError` if neither the options nor a manifest give a speed or a bearing."""
    for source in sources:
        if not source.error and source.orders is None:
            raise UserError(BEARING_ERROR)
        if not source.error and source.rpm is None:
            raise UserError(
                f"{source.file} needs the shaft speed. Give --rpm, or a manifest with the "
                "columns file and rpm."
            )


def _list_directory(directory: Path, defaults: Source) -> list[Source]:
    try:
        paths = sorted(directory.iterdir(), key=lambda path: make_natural_key(path.name))
    except OSError as error:
        raise UserError(f"{directory} cannot be listed: {error.strerror}.") from None
    recordings: list[Path] = []
    skipped: list[Path] = []
    manifests = []
    for path in paths:
        if _NON_RECORDING_NAME.search(path.name) or path.is_dir():
            skipped.append(path)
        elif _is_manifest(head := _read_head(path)):
            manifests.append(path)
        else:
            (skipped if _is_prose(path, head) else recordings).append(path)
    if defaults.rpm is None and len(manifests) == 1:
        sources = _read_manifest(manifests[0], defaults)
        listed = {Path(source.file) for source in sources}
        unlisted = [path for path in recordings if path not in listed]
        _log_skipped_paths(unlisted, f"not listed in {manifests[0]}")
        return sources
    _log_skipped_paths(manifests, "a manifest is used only if it is given as the path")
    _log_skipped_paths([p for p in skipped if not p.name.startswith(".")], "not a recording")
    if not recordings:
        raise UserError(f"{directory} contains no recordings. Subdirectories are not searched.")
    return [replace(defaults, file=str(path)) for path in recordings]


def _log_skipped_paths(paths: list[Path], reason: str) -> None:
    if paths:
        names = ", ".join(repr(path.name) for path in paths[:_MAX_LISTED_NAMES])
        omitted_count = len(paths) - _MAX_LISTED_NAMES
        remainder = f" and {omitted_count} more" if omitted_count > 0 else ""
        _logger.info("Skipped %s%s: %s.", names, remainder, reason)


def _read_head(path: Path) -> bytes:
    """Return nothing for an unreadable path. The reader reports the cause."""
    try:
        if not path.is_file():
            return b""
        with path.open("rb") as file:
            return file.read(_PROBE_BYTES)
    except OSError:
        return b""


def _is_prose(path: Path, head: bytes) -> bool:
    """Whether a short text file has mostly letters. A Git LFS pointer is an error instead."""
    if path.suffix.lower() not in ("", ".txt", ".log") or head.startswith(b"version https://git"):
        return False
    is_short = len(head) < _PROBE_BYTES or path.suffix.lower() == ".log"
    return is_short and len(re.findall(rb"[A-Za-z]", head)) > len(re.findall(rb"\d", head))


def _is_manifest(head: bytes) -> bool:
    """Whether a line names the column `file` and another, and no block of samples follows."""
    text = head.replace(b"\0", b"").decode("ascii", "ignore").lower()  # Any encoding's ASCII.
    if "file" not in text and "path" not in text:
        return False
    lines = text.splitlines()
    if len(head) == _PROBE_BYTES and not re.search(r"[a-df-z]|\d\.\d+\.\d", "".join(lines[-5:])):
        return False
    for index, line in enumerate(lines):
        names = {ALIASES.get(name, name) for name in map(normalize_name, re.split("[,;|\t]", line))}
        if "file" in names and (names & _MANIFEST_COLUMNS or (index == 0 and len(names) == 1)):
            return True
    return False


def _read_manifest(path: Path, defaults: Source) -> list[Source]:
    sources = []
    for row in read_table(path, ["file"], ["rpm", "bearing", *OPTIONAL], ALIASES):
        try:
            sources.append(_parse_row(row, path.parent, defaults))
        except UserError as error:
            message = f"{path}, line {row.line}: {error}"
            sources.append(replace(defaults, file=str(path.parent / row["file"]), error=message))
    if not sources:
        raise UserError(f"{path} lists no files. Add a row for each below the header.")
    return sources


def _parse_row(row: Row, directory: Path, defaults: Source) -> Source:
    speed = next((row[column] for column in _SPEED_COLUMNS if row[column]), None)
    if speed is None and defaults.rpm is None:
        raise UserError("the row has no rpm. Fill in the column rpm, or give --rpm.")
    layout = {name: row[name] or value for name, value in vars(defaults.read_options).items()}
    return Source(
        str(parse_path(row, directory)),
        row["channel"] or defaults.channel,
        parse_rpm(speed) if speed else defaults.rpm,
        parse_rate(row["rate"]) if row["rate"] else defaults.rate,
        _select_orders(row, defaults.orders),
        parse_read_options(**layout),
    )


def _select_orders(row: Row, default_orders: FaultOrders | None) -> FaultOrders | None:
    """`bearing` names a model, except in a pipeline manifest, which also has `faults`."""
    if any(row[column] for column in _BEARING_COLUMNS):
        return parse_fault_orders(row)
    if not row["bearing"] or ("faults" in row.cells and default_orders):
        return default_orders
    try:
        return parse_bearing_model(row["bearing"])
    except UserError:
        # An unknown designation must not fall back to another bearing's orders.
        if default_orders is None or re.search(r"\d{4}", row["bearing"]):
            raise
        return default_orders
