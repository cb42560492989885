"""Selection of the signal column and of its time axis."""

import re
from collections.abc import Sequence

import numpy as np

from bearingbench.errors import UserError
from bearingbench.parsing import normalize_name
from bearingbench.readers.contents import Column
from bearingbench.readers.rates import SECONDS_PER_UNIT, StatedRate, parse_rate_variable

_TIME_WORDS = {"time", "times", "timestamp", "timestamps", "datetime", "elapsed"}
_TIME_WORDS |= {"zeit", "temps", "tiempo", "tempo", "tijd"}
_TIME_QUALIFIERS = {"in", "stamp", "date", "relative", "rel", "absolute", "unix", "utc", "sample"}
_CLOCK_FIELD = re.compile(
    r"(year|month|day|hour|hr|min(ute)?|(milli|micro|[mu])?_?sec(ond)?)s?|[hms]|[mu]s"
)
INDEX_NAMES = {"index", "idx", "sample", "samples", "n", "i", "no", "nr", "row", "unnamed_0"}
_SPEED_NAMES = {"rpm", "speed", "speed_rpm"}
_UNIT_SUFFIX = re.compile(r"\s*[(\[]([^\d].*)[)\]]$")
_MAX_LISTED_COLUMNS = 20


def is_axis(column: Column) -> bool:
    """Whether the column counts time or samples. A vibration is never monotonic."""
    name = _get_local_name(column)
    if column.is_time or _has_time_word(name):
        return True
    rise_count, fall_count = _count_rises_and_falls(column)
    if _CLOCK_FIELD.fullmatch(normalize_name(name)):
        return fall_count < len(column.head) / 8
    return rise_count >= 2 and rise_count > 20 * fall_count


def has_time_name(name: str) -> bool:
    words = [word for word in _split_words(name) if word not in SECONDS_PER_UNIT]
    return _has_time_word(name) or words in (["t"], ["x", "value"])


def measures_time(column: Column) -> bool:
    """Whether an axis is a time in any unit, and not a count of rows or revolutions."""
    return has_time_name(_get_local_name(column)) or (
        _is_unnamed(column) and bool(np.any(column.head % 1))
    )


def get_seconds_per_unit(column: Column) -> float | None:
    words = ["s"] if column.is_time else [column.unit, *_split_words(_get_local_name(column))]
    return next((SECONDS_PER_UNIT[word] for word in words if word in SECONDS_PER_UNIT), None)


def get_unit(column: Column) -> str:
    match = _UNIT_SUFFIX.search(column.name)
    return column.unit or (match[1] if match else "")


def parse_rate_column(column: Column) -> StatedRate | None:
    """Return the rate in a column such as 'fs' that repeats it on every row."""
    if column.head.size == 0 or np.any(column.head != column.head[0]):
        return None
    return parse_rate_variable(column.name, float(column.head[0]))


def list_signals(columns: Sequence[Column]) -> list[Column]:
    signals = []
    precedes_axis = False
    for column in reversed(columns):
        # The hours, minutes and seconds of a clock in several columns barely change.
        is_clock_field = (
            precedes_axis
            and _is_unnamed(column)
            and len(set(column.head)) <= 2
            and set(column.head) <= set(range(60))
        )
        precedes_axis = is_clock_field or is_axis(column)
        if not precedes_axis and not parse_rate_column(column):
            signals.append(column)
    return signals[::-1]


def exclude_speed_columns(signals: Sequence[Column]) -> Sequence[Column]:
    return [c for c in signals if normalize_name(c.name) not in _SPEED_NAMES] or signals


def select_signal(columns: Sequence[Column], signals: Sequence[Column], channel: str) -> Column:
    if not signals:
        raise UserError(
            f"it has no signal, only time or index columns ({_format_names(columns)}). "
            "If one of them is the signal, set --time-column none."
        )
    if not channel:
        matches = exclude_speed_columns(signals)
        if len(matches) > 1:
            raise UserError(f"it has several signals. Choose a channel: {_format_names(matches)}.")
        return matches[0]
    column = find_column(columns, signals, channel, "channel")
    if column not in signals:
        raise UserError(
            f"the channel '{channel}' is a time or index column, unless --time-column is none. "
            f"Choose from: {_format_names(signals)}."
        )
    return column


def find_column(
    columns: Sequence[Column], candidates: Sequence[Column], query: str, role: str
) -> Column:
    """Find a column by name or index, or one of `candidates` by a unique part of its name."""
    matches = [column for column in columns if column.name == query]
    key, words = normalize_name(query), "_".join(_split_words(query))
    if not matches and query.isdecimal():
        matches = [column for column in columns if column.index == int(query)]
    elif error := next((column.name_error for column in columns if column.name_error), ""):
        raise UserError(error)
    elif not matches and key and not re.fullmatch(r"-\d+", query):
        matches = (
            [
                c
                for c in columns
                if key in map(normalize_name, (c.name, _UNIT_SUFFIX.sub("", c.name)))
            ]
            or [c for c in candidates if f"_{key}_" in f"_{normalize_name(c.name)}_"]
            or [c for c in candidates if f"_{words}_" in f"_{'_'.join(_split_words(c.name))}_"]
        )
    if not matches:
        raise UserError(f"it has no {role} '{query}'. Choose from: {_format_names(candidates)}.")
    if len(matches) > 1:
        raise UserError(
            f"the {role} '{query}' is ambiguous. Choose from: {_format_names(matches)}."
        )
    return matches[0]


def select_axis(
    columns: Sequence[Column], signals: Sequence[Column], signal: Column
) -> Column | None:
    """Select the time or index column that belongs to `signal`."""

    def rank_axis(column: Column) -> tuple[int, ...]:
        distance = columns.index(signal) - columns.index(column)
        return (
            column.scope == signal.scope,
            get_seconds_per_unit(column) is not None,
            measures_time(column),
            # Of a clock in several columns, the field that advances resolves the samples.
            _count_rises_and_falls(column)[0] >= 2,
            distance > 0,
            -abs(distance),
        )

    # An axis in another struct, group or sheet belongs to the signals there, if it has any.
    other_scopes = {column.scope for column in signals} - {signal.scope, ""}
    axes = [
        column
        for column in columns
        if column.length == signal.length
        and column.scope not in other_scopes
        and is_axis(column)
        and (
            get_seconds_per_unit(column)
            or measures_time(column)
            or _is_unnamed(column)
            or "_".join(_split_words(_get_local_name(column))) in INDEX_NAMES
        )
    ]
    return max(axes, key=rank_axis, default=None)


def _count_rises_and_falls(column: Column) -> tuple[int, int]:
    steps = np.diff(column.head)
    return int(np.count_nonzero(steps > 0)), int(np.count_nonzero(steps < 0))


def _get_local_name(column: Column) -> str:
    return column.name.removeprefix(f"{column.scope}.")


def _split_words(name: str) -> list[str]:
    """Split at capitals and digits too: 'x' is a word of 'AccelX', but 'ch1' is none of 'ch12'."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\d)(?=\D)|(?<=\D)(?=\d)", "_", name)
    return normalize_name(spaced).split("_")


def _has_time_word(name: str) -> bool:
    """True for 'Time (s)' and 'seconds', but not for 'DE_time', which is a signal."""
    words = set(_split_words(name))
    if words in ({"seconds"}, {"milliseconds"}, {"microseconds"}):
        return True
    allowed_words = _TIME_WORDS | _TIME_QUALIFIERS | SECONDS_PER_UNIT.keys()
    return bool(words & _TIME_WORDS) and words <= allowed_words


def _is_unnamed(column: Column) -> bool:
    return _get_local_name(column) == str(column.index) or column.name.endswith(f"[{column.index}]")


def _format_names(columns: Sequence[Column]) -> str:
    names = [
        column.name
        if column.index is None or _is_unnamed(column)
        else f"{column.name} (column {column.index})"
        for column in columns[:_MAX_LISTED_COLUMNS]
    ]
    omitted_count = len(columns) - len(names)
    return ", ".join(names) + (f" and {omitted_count} more" if omitted_count else "")
