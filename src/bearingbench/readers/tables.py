"""Small tables with named columns, such as manifests."""

import csv
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from bearingbench.errors import UserError
from bearingbench.parsing import normalize_name, parse_number
from bearingbench.readers.delimited import (
    DELIMITER_WEIGHTS,
    detect_delimiter,
    iter_records,
    open_text,
)

MAX_TABLE_BYTES = 64 * 2**20
_MAX_TITLE_LINES = 100


@dataclass(frozen=True)
class Row:
    line: int
    cells: dict[str, str]
    """Stripped text by column name. Names are in lower case, their words joined by '_'."""

    def __getitem__(self, column: str) -> str:
        """Return the cell's text; empty if the table has no such column."""
        return self.cells.get(column, "")

    def number(
        self, column: str, valid_range: tuple[float, float] = (-math.inf, math.inf)
    ) -> float:
        """Parse the cell. An error names the column, and the caller adds file and line."""
        if not self[column]:
            raise UserError(f"{column} is empty.")
        try:
            return parse_number(self[column], valid_range)
        except UserError as error:
            raise UserError(f"{column} {error}.") from None


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    aliases: Mapping[str, str] | None = None,
) -> list[Row]:
    """Read the rows below the header, which is the line that names the most known columns.

    Other columns are kept, unless their name closely matches a known column that is absent.
    """
    lines = _read_lines(path)
    known_names = {name: name for name in (*required, *optional)} | dict(aliases or {})
    candidates = [line for line in lines if re.search(r"\w", line)][:_MAX_TITLE_LINES]
    if not candidates:
        raise UserError(f"{path} is empty. It needs the columns {', '.join(required)}.")

    def count_known_names(cells: Sequence[str]) -> int:
        return len(known_names.keys() & map(normalize_name, cells))

    any_delimiter = f"[{''.join(DELIMITER_WEIGHTS)}]"
    header_text = max(candidates, key=lambda line: count_known_names(re.split(any_delimiter, line)))
    try:
        records = [
            (line_number, cells)
            for line_number, cells in iter_records(lines, detect_delimiter([header_text]))
            if any(cells[1:]) or (any(cells) and not cells[0].startswith("#"))
        ] or [(1, [])]
    except csv.Error as error:
        raise UserError(f"{path} is not a CSV table ({error}). Look for an open quote.") from error
    header_line, header = max(
        records[:_MAX_TITLE_LINES], key=lambda record: count_known_names(record[1])
    )
    names = [known_names.get(name, name) for name in map(normalize_name, header)]
    _check_header(f"{path}, line {header_line}", names, required, optional)
    return [
        _build_row(path, line_number, names, cells)
        for line_number, cells in records
        if line_number > header_line and cells != header  # Concatenated tables repeat the header.
    ]


def _read_lines(path: Path) -> list[str]:
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise UserError(f"{path} exceeds the limit of {MAX_TABLE_BYTES >> 20} MiB for a table.")
        with open_text(path) as file:
            lines = file.readlines()
    except OSError as error:
        raise UserError(f"{path} cannot be opened: {error.strerror}.") from error
    if any("\0" in line for line in lines):
        raise UserError(f"{path} is not a text table. Save it as 'CSV UTF-8'.")
    return lines


def _check_header(
    location: str, names: list[str], required: Sequence[str], optional: Sequence[str]
) -> None:
    known = [*required, *optional]
    absent = [name for name in known if name not in names]
    problems = [f"The column '{name}' is there twice." for name in known if names.count(name) > 1]
    for name in names:
        if name not in known and (nearest := get_close_matches(name, absent, n=1, cutoff=0.75)):
            problems.append(f"There is no column called '{name}'. Did you mean '{nearest[0]}'?")
    if missing := [name for name in required if name in absent]:
        problems.append(f"The header lacks {', '.join(missing)}. It needs {', '.join(required)}.")
    if problems:
        raise UserError(f"{location}: {' '.join(problems)}")


def _build_row(path: Path, line_number: int, names: list[str], cells: list[str]) -> Row:
    column_count = max(index for index, name in enumerate(names) if name) + 1
    if any(cells[column_count:]):
        raise UserError(
            f"{path}, line {line_number}: more cells than the header's {column_count}. "
            "Put quotes around a cell that contains the delimiter."
        )
    for cell in cells:
        if 0 < cell.count("\n") * (column_count - 1) <= max(map(cell.count, DELIMITER_WEIGHTS)):
            raise UserError(f"{path}, line {line_number}: an open quote spans rows. Close it.")
    named_cells = zip(names, cells + [""] * column_count, strict=False)
    return Row(line_number, {name: cell for name, cell in named_cells if name})
