"""Location of the sample block in the first lines of a text recording.

The rule: lines from the middle of the head define the delimiter and the numeric columns. The block
starts at the first line that has values in those columns and no row of names closely below it.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, zip_longest
from statistics import mode

from bearingbench.errors import UserError
from bearingbench.readers.cells import detect_cell_format, is_missing, is_value
from bearingbench.readers.delimited import WHITESPACE, detect_delimiter, split_line
from bearingbench.readers.options import ReadOptions
from bearingbench.readers.rates import parse_rate_statement

LABVIEW_SIGNATURE = "LabVIEW Measurement"
LABVIEW_HEADER_LINE = re.compile(r"(?!NaN)[A-Za-z*]")
HEAD_LINES = 2000
_PROBE_ROWS = 100
_MIN_BLOCK_ROWS = 8
_WIDE_ROW = re.compile(r"[-+\d]+\.[-+\deE]+([,;\t] *[-+\d.eE]+)+")
_DECIMAL_COMMA_ROW = re.compile(r"([+-]?\d+(,\d+)?(e[+-]?\d+)?(\s+|$))+", re.I)


@dataclass(frozen=True)
class Layout:
    delimiter: str
    header_line_count: int
    column_count: int
    """The cells of a row, up to its last non-empty one."""
    cell_formats: dict[int, str]
    """By index, for each column of numbers or times."""


def detect_layout(lines: Sequence[str], options: ReadOptions) -> Layout:
    start = options.header_row or 0
    if labview := re.match(rf"{LABVIEW_SIGNATURE}([\t,])", lines[0]):
        # The format declares its delimiter, and only its header lines start with a letter.
        options = replace(options, delimiter=options.delimiter or labview[1])
        lines = ["" if LABVIEW_HEADER_LINE.match(line) else line for line in lines]
    probe_lines = list(filter(re.compile(r"\d").search, lines[start:]))
    probe_lines = probe_lines[len(probe_lines) // 2 :][-_PROBE_ROWS:] or [""]
    delimiter = options.delimiter or _resolve_delimiter(probe_lines, lines)
    rows = [split_line(line, delimiter) for line in probe_lines]
    typical_length = mode(map(len, rows))
    rows = [row for row in rows if len(row) == typical_length]
    cell_formats = _detect_cell_formats(rows)
    if not cell_formats:
        raise UserError(
            "it has no columns of numbers. Export a row per sample, "
            "or set --delimiter and --header-row."
        )
    start += _find_first_row(lines[start:], delimiter, list(cell_formats))
    if options.header_row is None:
        start += _count_misclassified_rows(lines, start, delimiter, list(cell_formats))
    if delimiter != WHITESPACE:
        # Columns that are shorter than the others have values only in the first rows.
        first_rows = [split_line(line, delimiter) for line in lines[start : start + _PROBE_ROWS]]
        first_rows = [row for row in first_rows if any(row)]
        cell_formats = dict(
            sorted((_detect_cell_formats(first_rows + rows) | cell_formats).items())
        )
    filled_length = max(index for row in rows for index, cell in enumerate(row) if cell) + 1
    return Layout(delimiter, start, max(filled_length, max(cell_formats) + 1), cell_formats)


def _detect_cell_formats(rows: Sequence[list[str]]) -> dict[int, str]:
    formats = map(detect_cell_format, zip_longest(*rows, fillvalue=""))
    return {index: cell_format for index, cell_format in enumerate(formats) if cell_format}


def _resolve_delimiter(probe_lines: Sequence[str], lines: Sequence[str]) -> str:
    """Detect the delimiter, given that the comma in '12,5' may be a decimal mark."""
    delimiter = detect_delimiter(probe_lines)
    if not any(delimiter in line for line in probe_lines):
        # A single column may be the remainder of columns of unequal length.
        wide_rows = list(filter(_WIDE_ROW.fullmatch, lines))
        return detect_delimiter(wide_rows) if len(wide_rows) > _PROBE_ROWS // 5 else delimiter
    rows = list(filter(_DECIMAL_COMMA_ROW.fullmatch, map(str.strip, probe_lines)))
    if delimiter != "," or len(rows) < 0.9 * len(probe_lines):
        return delimiter
    without_commas = detect_delimiter([row.replace(",", ".") for row in rows])
    if without_commas == WHITESPACE or re.search(r"(?m)^-0,|,0\d|,\d+[eE]", "\n".join(rows)):
        return without_commas
    first_values = [int(re.split("[,eE]", row)[0]) for row in rows]
    if all(previous < value for previous, value in pairwise(first_values)):
        return ","
    headers = [line for line in lines[: len(lines) // 2] if re.match(r"\W*[^\W\d]", line)]
    if not headers:
        raise UserError(
            f"'{rows[0]}' may be one number with a decimal comma, or two columns. "
            "Set --delimiter to semicolon for one column, or to comma for two."
        )
    return "," if "," in headers[-1] else without_commas


def _find_first_row(lines: Sequence[str], delimiter: str, indices: list[int]) -> int:
    row_indices: list[int] = []
    for line_index, line in enumerate(lines):
        cells = _select_cells(line, delimiter, indices)
        if all(cells) and (is_value(cells[0]) or (cells[0].isalpha() and is_missing(cells[0]))):
            row_indices.append(line_index)
        elif sum(map(bool, cells)) > 1 and all(_is_name(cell) for cell in cells if cell):
            row_indices.clear()  # Numbers above the names are settings.
        if len(row_indices) == _MIN_BLOCK_ROWS:
            break
    if not row_indices:
        raise UserError("it has no complete row of numbers. Check --delimiter and --header-row.")
    return row_indices[0]


def _count_misclassified_rows(
    lines: Sequence[str], start: int, delimiter: str, indices: list[int]
) -> int:
    """Return 1 if line `start` is pandas' header '0,1,2', and -n after n incomplete rows."""
    rows = [split_line(line, delimiter) for line in lines[start : start + _MIN_BLOCK_ROWS] if line]
    if len(rows) > 2 and rows[0] == list(map(str, range(len(rows[0])))):
        return int(not any("".join(row[-1:]).lstrip("-").isdecimal() for row in rows[1:]))
    for count, line in enumerate(reversed(lines[:start])):
        cells = split_line(line, delimiter)
        if all(map(_is_name, _select_cells(line, delimiter, indices))):
            return -count
        # A leading word is a label, as in 'Sensitivity; 100.5; 99.1'.
        is_labelled = bool(cells) and not re.search(r"\d", cells[0]) and _is_name(cells[0])
        has_value = any(cell.strip("-") and not _is_name(cell) for cell in cells)
        if is_labelled or not has_value or len(cells) <= indices[-1] or parse_rate_statement(line):
            break
    return 0


def _select_cells(line: str, delimiter: str, indices: list[int]) -> list[str]:
    cells = split_line(line, delimiter)
    return [cells[index] if index < len(cells) else "" for index in indices]


def _is_name(cell: str) -> bool:
    return not is_value(cell) and not is_missing(cell)
