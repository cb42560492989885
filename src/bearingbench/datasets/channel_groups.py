"""The setting `channels`: which rows of a manifest form each multi-channel signal."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace

from bearingbench.datasets.manifest_rows import ManifestRow, Problem
from bearingbench.parsing import normalize_name


def select_channels(
    rows: Sequence[ManifestRow], channels: Sequence[str]
) -> tuple[list[ManifestRow], list[Problem]]:
    """Per sensor, consecutive rows in the order of `channels`, all with one location."""
    selected, problems = [], []
    rows_per_file = Counter(row.path for row in rows)
    for sensor in _list_sensors(rows, channels):
        first = sensor[0]
        # It names all of the sensor's rows, so that any choice of channels gets the same splits.
        location = "+".join(sorted({row.location for row in sensor}))
        matches = [_find_rows(sensor, name) for name in channels]
        if len(sensor) == 1 == rows_per_file[first.path] and (any(matches) or not first.channel):
            # A file with one row has the other channels as further columns.
            matches = [
                found or [replace(first, channel=name)]
                for name, found in zip(channels, matches, strict=True)
            ]
        invalid = [name for name, found in zip(channels, matches, strict=True) if len(found) != 1]
        if invalid:
            problem = (
                "`channels` needs one row per recording and bearing with the `channel` or "
                f"`location` {', '.join(map(repr, invalid))}. This bearing has rows for "
                f"{[row.channel or row.location for row in sensor]} in this recording."
            )
            problems.append((first.line, problem))
        else:
            selected += [replace(row, location=location) for (row,) in matches]
    return selected, problems


def _list_sensors(rows: Sequence[ManifestRow], channels: Sequence[str]) -> list[list[ManifestRow]]:
    """The rows of one recording and bearing are one sensor, unless they repeat a channel."""
    sensors = []
    for group in _group_rows(rows, lambda row: (row.recording, row.bearing)):
        if all(len(_find_rows(group, name)) <= 1 for name in channels):
            sensors.append(group)
        elif len(by_location := _group_rows(group, lambda row: row.location)) < len(group):
            sensors += by_location
        else:
            sensors += _group_rows(group, lambda row: row.path)
    return sensors


def _find_rows(rows: Sequence[ManifestRow], name: str) -> list[ManifestRow]:
    key = normalize_name(name)
    by_channel = [row for row in rows if normalize_name(row.channel) == key]
    return by_channel or [row for row in rows if normalize_name(row.location) == key]


def _group_rows(
    rows: Iterable[ManifestRow], get_key: Callable[[ManifestRow], Hashable]
) -> list[list[ManifestRow]]:
    groups = defaultdict(list)
    for row in rows:
        groups[get_key(row)].append(row)
    return list(groups.values())
