"""The order of recordings in time, from their file names."""

import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_FIELDS = {
    "Y": r"(?P<year>(?:19|20)\d\d)",
    "y": r"(?P<year>\d\d)",
    "m": r"(?P<month>\d\d?)",
    "M": r"(?P<month>\d\d)",
    "b": rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*",
    "d": r"(?P<day>\d\d?)",
    "D": r"(?P<day>\d\d)",
    "-": r"[-_. ]",
    ".": r"\.",
    "?": r"[-_., ]{0,2}",
}
_TIME_OF_DAY = (
    r"(?:(?:[-_., t]{0,3}| at )(?P<hour>\d\d|\d(?=[-_.:h ]\d\d|\W?[ap]m))"
    r"(?:[-_.:h ]?(?P<minute>[0-5]\d)(?:[-_.:m ]?(?P<second>[0-5]\d)(?:\d{3}|\d{6})?)?)?"
    r"(?:[\W_]?(?P<meridiem>[ap])m(?![a-z]))?)?(?!\d)"
)
# In order of precedence. The layouts of one group may read the same name differently.
_LAYOUT_GROUPS = [
    ["Y-m-d"],
    ["d.m.Y"],
    ["d-m-Y", "m-d-Y"],
    ["Y?b?d", "d?b?Y", "b?d?Y"],
    ["YMD", "DMY", "MDY"],
    ["y-M-D", "D-M-y", "M-D-y", "d?b?y"],
]
_UNIX_TIME = re.compile(r"(?<!\d)(1\d{9})(\d{3}){0,3}(?!\d)")
_logger = logging.getLogger(__name__)


def make_natural_key(name: str) -> tuple[list[str | int], str]:
    """Sort '2.csv' before '10.csv', in any letter case."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def sort_by_time(files: Sequence[str]) -> dict[str, datetime | None]:
    """Map `files`, earliest first, to the time stamps in their names.

    If most names have a time stamp, the others are omitted. Otherwise numbered files are put in
    natural order, and any others keep the given order.
    """
    names = {file: Path(file).name for file in files}
    numbered = sorted(files, key=make_natural_key)
    candidates = _list_interpretations({file: names[file] for file in numbered})
    if not candidates:
        has_numbers = 2 * sum(bool(re.search(r"\d", file)) for file in names.values()) > len(names)
        return dict.fromkeys(numbered if has_numbers else files)
    times = min(candidates, key=lambda times: max(times.values()) - min(times.values()))
    ordered = sorted(times, key=times.__getitem__)
    if any(sorted(other, key=other.__getitem__) != ordered for other in candidates):
        _logger.warning(
            "Warning: the order of day, month and year in the file names is ambiguous. They were "
            "read as %s to %s, the shortest span. If that is wrong, rename them to YYYY-MM-DD.",
            *(times[file].date() for file in (ordered[0], ordered[-1])),
        )
    return {file: times[file] for file in ordered}


def _list_interpretations(names: dict[str, str]) -> list[dict[str, datetime]]:
    """Return the time stamps under each layout that reads the most names, if over half."""
    best: list[dict[str, datetime]] = []
    for layouts in _LAYOUT_GROUPS:
        candidates = [_parse_names(names, layout) for layout in layouts]
        count = max(map(len, candidates))
        # Two-digit fields may be counters or a time of day, so they must be dates in every name.
        min_count = len(names) if "y" in layouts[0] else len(names) // 2 + 1
        if count >= min_count and not (best and (count <= len(best[0]) or "y" in layouts[0])):
            best = [times for times in candidates if len(times) == count]
    unix_times = {
        file: datetime(1970, 1, 1) + timedelta(seconds=int(match[1]))
        for file, name in names.items()
        if (match := _UNIX_TIME.search(name))
    }
    # One value in all names is a serial number.
    is_unix = len(unix_times) == len(names) and len(set(unix_times.values())) > 1
    return [unix_times] if is_unix and not (best and len(best[0]) == len(names)) else best


def _parse_names(names: dict[str, str], layout: str) -> dict[str, datetime]:
    pattern = re.compile(rf"(?<!\d){''.join(_FIELDS[field] for field in layout)}{_TIME_OF_DAY}")
    matches = {file: pattern.search(name.casefold()) for file, name in names.items()}
    dates, times = {}, {}
    for file, match in matches.items():
        if not match:
            continue
        with suppress(ValueError):
            month = _MONTHS.index(match["month"]) + 1 if "b" in layout else int(match["month"])
            year = int(match["year"]) + (2000 if "y" in layout else 0)
            dates[file] = datetime(year, month, int(match["day"]))
            hour, minute, second = (int(match[name] or 0) for name in ("hour", "minute", "second"))
            if match["meridiem"]:
                hour = hour % 12 + (12 if match["meridiem"] == "p" else 0)
            times[file] = dates[file].replace(hour=hour, minute=minute, second=second)
    # Digits after the date are a counter, unless they are a time of day in every name.
    has_times = len(times) == len(dates)
    return times if has_times else dates
