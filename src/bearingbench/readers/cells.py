"""Classification and conversion of the cells of a text recording."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from bearingbench.errors import UserError
from bearingbench.parsing import interpret_number

_MISSING = re.compile(r"|-+|\?|#?n/?a|null|none|[+-]?(nan|inf(inity)?)|#[a-z/0]+[!?]", re.I)
_DECIMAL_POINT_CELLS = re.compile(r"(?:[+-]?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?(?:\n|$))+")
_TIME_OF_DAY = r"\d\d:\d\d:\d\d([.,]\d+)?"
TIME_FORMATS = {
    "time": re.compile(_TIME_OF_DAY),
    "datetime": re.compile(rf"\d{{4}}-\d\d-\d\d[T ]{_TIME_OF_DAY}"),
    "zoned datetime": re.compile(rf"\d{{4}}-\d\d-\d\d[T ]{_TIME_OF_DAY}(Z|[+-]\d\d:?\d\d)"),
}


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


def is_value(cell: str) -> bool:
    return bool(interpret_number(cell) or _match_time_format(cell))


def detect_cell_format(cells: Sequence[str]) -> str | None:
    """Return a column's decimal mark or key of `TIME_FORMATS`; None for a column of text."""
    # The usual case. A leading '0.' or a fourth decimal rules out a thousands separator.
    if _DECIMAL_POINT_CELLS.fullmatch(text := "\n".join(cells)) and re.search(
        r"\b0\.|\.\d{4}", text
    ):
        return "."
    numbers = [(cell, values) for cell in cells if (values := interpret_number(cell))]
    # A corrupt signal must remain a candidate, or the adjacent column would be read instead.
    if 5 * (len(numbers) + sum(cell.lower() == "nan" for cell in cells)) < len(cells):
        formats = Counter(map(_match_time_format, filter(None, cells)))
        return max(formats, key=formats.__getitem__, default=None)
    if votes := Counter(mark for _, values in numbers if len(values) == 1 for mark in values):
        return max(votes, key=votes.__getitem__)
    example = next((cell for cell, _ in numbers if "," in cell or "." in cell), "")
    if example and any(re.fullmatch(r"[+-]?\d{3}", cell) for cell in cells):
        raise UserError(
            f"'{example}' may have a decimal mark or a thousands separator. "
            "Export the numbers without thousands separators."
        )
    return "," if "," in example else "."


def parse_cell(cell: str, cell_format: str) -> float:
    """Return a number, or a time in seconds; NaN for any other text."""
    with suppress(ValueError):
        if cell_format in TIME_FORMATS:
            time = datetime.fromisoformat(f"1970-01-01 {cell}" if cell_format == "time" else cell)
            return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
        if cell_format == ".":
            return float(cell)
    values = {} if cell_format in TIME_FORMATS else interpret_number(cell)
    # A cell that has only the other decimal mark is unambiguous.
    return values.get(cell_format, next(iter(values.values()), math.nan))


def _match_time_format(cell: str) -> str | None:
    return next((name for name, pattern in TIME_FORMATS.items() if pattern.fullmatch(cell)), None)
