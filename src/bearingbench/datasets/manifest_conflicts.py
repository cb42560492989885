"""Rows of a manifest that contradict each other."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence

from bearingbench.datasets.labels import normalize_bearing_name
from bearingbench.datasets.manifest_rows import ManifestRow, Problem
from bearingbench.parsing import normalize_name


def find_conflicts(rows: Sequence[ManifestRow], rows_per_signal: int) -> list[Problem]:
    def find_mismatches(
        get_key: Callable[[ManifestRow], Hashable],
        get_value: Callable[[ManifestRow], Hashable],
        message: str,
        step: int = 1,
    ) -> Iterator[Problem]:
        first_rows: dict[Hashable, ManifestRow] = {}
        for row in rows[::step]:
            first = first_rows.setdefault(get_key(row), row)
            if get_value(first) != get_value(row):
                yield row.line, message.format(this=row, first=first)

    repeated = dict(
        find_mismatches(
            lambda row: (row.path.resolve(), normalize_name(row.channel)),
            lambda row: row.line,
            "This file and channel are already on line {first.line}. List each signal once.",
        )
    )
    same_location = find_mismatches(
        lambda row: (row.recording, row.location),
        lambda row: row.line,
        "Recording '{this.recording}' has a signal at this location on line {first.line}. "
        "Give each sensor its own location, or combine a sensor's axes with `channels`.",
        rows_per_signal,
    )
    return [
        *(dict(same_location) | repeated).items(),
        *find_mismatches(
            lambda row: (row.bearing, row.recording),
            lambda row: row.faults,
            "Bearing '{this.bearing}' has other faults in the same recording on line {first.line}.",
        ),
        *_find_incompatible_states(rows),
        *find_mismatches(
            lambda row: normalize_bearing_name(row.bearing),
            lambda row: row.bearing,
            "Is bearing '{this.bearing}' the '{first.bearing}' of line {first.line}? "
            "Spell them alike, or clearly apart.",
        ),
        *find_mismatches(
            lambda row: row.recording,
            lambda row: row.condition,
            "Recording '{this.recording}' has another condition on line {first.line}.",
        ),
        *find_mismatches(
            lambda row: None,
            lambda row: bool(row.location),
            "Only one of this line and line {first.line} names a location. Name all, or none.",
        ),
    ]


def _find_incompatible_states(rows: Sequence[ManifestRow]) -> Iterator[Problem]:
    """A bearing may gain faults between recordings, but it cannot exchange one for another."""
    first_lines: dict[str, dict[frozenset[str], int]] = defaultdict(dict)
    for row in rows:
        for faults, line in first_lines[row.bearing].items():
            if faults - row.faults and row.faults - faults:
                message = (
                    f"Bearing '{row.bearing}' has other faults on line {line}. "
                    "The column names one physical bearing, not its model or its location."
                )
                yield row.line, message
                break
        first_lines[row.bearing].setdefault(row.faults, row.line)
