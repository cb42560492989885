"""A user's dataset: a CSV manifest with a row per signal."""

import hashlib
import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass
from itertools import batched
from pathlib import Path

import numpy as np

from bearingbench.bearings.geometry import Machine
from bearingbench.bearings.signals import Signal
from bearingbench.datasets.base import Dataset, HashFile, hash_values
from bearingbench.datasets.channel_groups import select_channels
from bearingbench.datasets.labels import remove_case_and_spaces
from bearingbench.datasets.manifest_conflicts import find_conflicts
from bearingbench.datasets.manifest_rows import (
    ALIASES,
    OPTIONAL,
    REQUIRED,
    ManifestRow,
    Problem,
    parse_row,
)
from bearingbench.errors import UserError
from bearingbench.readers.options import ReadOptions
from bearingbench.readers.tables import read_table

DEFAULT_LOCATION = "sensor"
_logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class ManifestDataset(Dataset):
    revision = 1
    """It also covers the format readers."""

    manifest: str | Path
    fault_types: Sequence[str] = ()
    """The fault types beyond inner, outer, ball and cage."""
    directory: str | None = None
    """Where the rows' paths start, if not beside the manifest. It may contain $VARIABLES."""
    channels: tuple[str, ...] = ()
    """If given, these channels of each sensor form one signal."""

    def compute_fingerprint(self, hash_file: HashFile) -> str:
        """The parsed rows, with each file's hash in place of its path."""
        rows = self._read_rows()
        hashes = {path: hash_file(path) for path in {row.path for row in rows}}
        return hash_values(
            "manifest",
            *([len(self.channels)] if len(self.channels) > 1 else []),
            *(
                [
                    *(hashes[row.path], row.channel, row.rate, row.rpm, sorted(row.faults)),
                    # Orders computed from a geometry may differ in the last bit between platforms.
                    [f"{order:.10g}" for order in astuple(row.orders)],
                    *(row.recording, row.location, row.bearing, row.condition, row.size, row.load),
                    # Only if set, so that manifests without options keep their fingerprint.
                    *([astuple(row.read_options)] if row.read_options != ReadOptions() else []),
                ]
                for row in rows
            ),
        )

    def iter_signals(self, directory: Path) -> Iterator[Signal]:
        return iter_manifest_signals(
            Path(self.manifest).expanduser(), self.fault_types, self.directory, self.channels
        )

    def check_headers(self) -> None:
        """Raise one error for the rows whose channel or rate does not match their file's header."""
        from bearingbench.readers.inspection import check_header

        path = Path(self.manifest).expanduser()
        problems: list[Problem] = []
        first_files: dict[str, str] = {}
        for row in self._read_rows():
            try:
                check_header(row.path, row.channel, row.rate, row.read_options)
            except UserError as error:
                cause = str(error).removeprefix(f"{row.path}: ")
                first_file = first_files.setdefault(cause, row.path.name)
                problems.append((row.line, f"{cause} First file: {first_file}."))
        _raise_row_errors(path, problems)

    def list_files(self) -> list[Path]:
        """The signal files in the order of their first rows, then the manifest."""
        path = Path(self.manifest).expanduser()
        rows = self._read_rows()
        return [*dict.fromkeys(row.path for row in rows), path]

    def estimate_durations(self) -> list[float]:
        """Reads one file per format and stated rate, and scales its duration by file size."""
        from bearingbench.readers import read_signal

        durations, seconds_per_byte = [], {}
        for row in self._read_rows()[:: len(self.channels) or 1]:
            size, kind = row.path.stat().st_size, (row.path.suffix, row.rate)
            if kind not in seconds_per_byte:
                reading = read_signal(row.path, row.channel, row.rate, row.read_options)
                seconds_per_byte[kind] = len(reading.samples) / reading.rate / size
            durations.append(size * seconds_per_byte[kind])
        return durations

    def _read_rows(self) -> list[ManifestRow]:
        path = Path(self.manifest).expanduser()
        return _read_rows(path, self.fault_types, self.directory, self.channels)


def check_manifest_headers(datasets: Iterable[Dataset]) -> None:
    checked: list[Dataset] = []
    for dataset in datasets:
        if isinstance(dataset, ManifestDataset) and dataset not in checked:
            dataset.check_headers()
            checked.append(dataset)


def iter_manifest_signals(
    path: Path,
    fault_types: Sequence[str] = (),
    directory: str | None = None,
    channels: Sequence[str] = (),
) -> Iterator[Signal]:
    """The manifest's signals, at their original rates. Errors are reported together, at the end."""
    from bearingbench.readers import read_signal

    problems: list[Problem] = []
    seen: dict[bytes, ManifestRow] = {}
    for rows in batched(
        _read_rows(Path(path), fault_types, directory, channels), len(channels) or 1
    ):
        readings = []
        for row in rows:
            try:
                reading = read_signal(row.path, row.channel, row.rate, row.read_options)
            except UserError as error:
                problems.append((row.line, str(error)))
                continue
            readings.append(reading)
            for warning in (*reading.warnings, *row.orders.list_warnings()):
                _logger.warning("%s: %s", row.path, warning)
            first = seen.setdefault(hashlib.sha256(reading.samples.data).digest(), row)
            if first is not row:
                problem = (
                    f"{row.path.name} ({row.bearing}) holds the same samples as {first.path.name} "
                    f"({first.bearing}) on line {first.line}. "
                    "Remove one: a copy leaks across splits."
                )
                problems.append((row.line, problem))
        row, sizes = rows[0], {(len(item.samples), item.rate) for item in readings}
        if len(sizes) > 1:
            problem = (
                f"Its `channels` must agree in (sample count, rate), but have {sorted(sizes)}."
            )
            problems.append((row.line, problem))
        if not problems:
            samples = [item.samples for item in readings]
            yield Signal(
                recording=row.recording,
                location=row.location,
                bearing=row.bearing,
                condition=row.condition,
                faults=row.faults,
                machine=Machine(readings[0].rate, row.rpm, row.orders),
                samples=np.stack(samples) if len(samples) > 1 else samples[0],
                size=row.size,
                load=row.load,
            )
    _raise_row_errors(path, problems)


def _read_rows(
    path: Path, fault_types: Sequence[str], directory: str | None, channels: Sequence[str] = ()
) -> list[ManifestRow]:
    root = Path(os.path.expandvars(directory)).expanduser() if directory else path.parent
    if directory and not root.is_dir():
        raise UserError(
            f"The `directory` of {path}, {root}, does not exist. Correct it, or set the "
            "environment variable that it names."
        )
    rows, problems = [], []
    for table_row in read_table(path, REQUIRED, OPTIONAL, ALIASES):
        try:
            rows.append(parse_row(table_row, root, fault_types))
        except UserError as error:
            problems.append((table_row.line, str(error)))
    if not rows and not problems:
        raise UserError(f"{path} lists no signals. Add a row for each below the header.")
    for field in ("bearing", "location", "condition"):
        _unify_spellings(rows, field)
    if channels:
        _raise_row_errors(path, problems)
        rows, problems = select_channels(rows, channels)
    problems += find_conflicts(rows, len(channels) or 1)
    _raise_row_errors(path, problems)
    _fill_defaults(rows)
    return rows


def _unify_spellings(rows: Sequence[ManifestRow], field: str) -> None:
    """'B 1' and 'b1' would otherwise count as two bearings, and land on both sides of a split."""
    spellings: dict[str, str] = {}
    for row in rows:
        name = getattr(row, field)
        setattr(row, field, spellings.setdefault(remove_case_and_spaces(name), name))


def _fill_defaults(rows: Sequence[ManifestRow]) -> None:
    """A condition is named after its bearings, with the state of any that has several."""
    states, bearings = defaultdict(set), defaultdict(set)
    for row in rows:
        states[row.bearing].add(row.faults)
    for row in rows:
        state = f" ({', '.join(sorted(row.faults)) or 'healthy'})"
        bearings[row.recording].add(row.bearing + (state if len(states[row.bearing]) > 1 else ""))
    for row in rows:
        row.location = row.location or DEFAULT_LOCATION
        row.condition = row.condition or "+".join(sorted(bearings[row.recording]))


def _raise_row_errors(path: Path, problems: Sequence[Problem]) -> None:
    """Raise one error for all bad rows, with those that share a problem on one line."""
    lines = defaultdict(list)
    for line, problem in sorted(problems):
        lines[problem].append(str(line))
    if lines:
        listing = (
            f"  line{'s' * (len(numbers) > 1)} {', '.join(numbers)}: {problem}"
            for problem, numbers in lines.items()
        )
        raise UserError("\n".join([f"{path} has rows to correct:", *listing]))
