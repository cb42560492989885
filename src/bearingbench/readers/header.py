"""Names, units and sample rates from the lines above a text recording's sample block."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

import numpy as np

from bearingbench.errors import UserError
from bearingbench.parsing import normalize_name
from bearingbench.readers.cells import TIME_FORMATS, is_value, parse_cell
from bearingbench.readers.channels import INDEX_NAMES, has_time_name, is_axis
from bearingbench.readers.contents import Column
from bearingbench.readers.delimited import WHITESPACE, split_line
from bearingbench.readers.layout import LABVIEW_SIGNATURE, Layout
from bearingbench.readers.rates import SECONDS_PER_UNIT, UNIT_PATTERN, parse_rate_statement

_HEAD_ROWS = 256
_MAX_LINES_BELOW_NAMES = 8
_UNIT_CELL = re.compile(
    rf"[(\[].*[)\]]|{'|'.join(SECONDS_PER_UNIT)}|{UNIT_PATTERN}|hz|-|units?:?", re.I
)
_ROW_LABEL = re.compile(
    r"legend|(channel|signal|sensor|column)?s?_?(names?|labels?)?|(channel|sensor)_ids?"
)
_ANNOTATION_NAME = re.compile(r"comment|note|remark|event|mark|flag|label|status|unnamed")


def build_columns(lines: Sequence[str], layout: Layout, header_row: int | None) -> list[Column]:
    """Describe each numeric column from the header and the first rows in `lines`."""
    start, is_labview = layout.header_line_count, lines[0].startswith(LABVIEW_SIGNATURE)
    rows = [split_line(line, layout.delimiter) for line in lines[start : start + _HEAD_ROWS]]
    rows = [row for row in rows if row and not (is_labview and row[0][:1].isalpha())]
    columns = []
    for index, cell_format in layout.cell_formats.items():
        head = np.array([parse_cell(_get_cell(row, index), cell_format) for row in rows])
        is_time = cell_format in TIME_FORMATS
        columns.append(Column(str(index), head[np.isfinite(head)], index, is_time=is_time))
    lines = lines[:start]
    if any(re.match(r"X_Dimension\WTime\b", line) for line in lines):
        # LabVIEW states once that its X axis is time, which it counts in seconds.
        lines = [re.sub(r"\b(X_Value|Delta_X)\b", r"\1 (s)", line) for line in lines]
    header = [_split_header_line(line, layout) for line in lines]
    # Separate the cells of 'fs,12000,12000', but not the digits of '12,000 Hz'.
    if layout.delimiter == ",":
        lines = [re.sub(r"(?<=\d),(?=\d{4}|\d+\.)", "\t", line) for line in lines]
    rates = [parse_rate_statement(line, f"line {number}") for number, line in enumerate(lines, 1)]
    other_rows = [cells for cells, rate in zip(header, rates, strict=True) if not rate]
    names, units = _find_names_and_units(other_rows, layout)
    if header_row is None:
        offset = _find_label_offset(names, columns, other_rows, layout)
    else:
        names, offset = header[header_row - 1] if header_row else [], 0
    unit_labels = next((row for row in header if row[:1] == ["Y_Unit_Label"]), [])
    # A row such as 'Delta_X, 0.001, 0.002' has a value per column.
    per_column_lines = {
        number
        for number, cells in enumerate(header, start=1)
        if sum(map(is_value, cells)) == sum(map(bool, cells[1:])) > 1
    }
    start_time = _parse_start_time(header)
    for column in columns:
        position = (column.index or 0) + offset
        name, unit = _get_cell(names, position), _get_cell(units, position).strip("()[]")
        column.name = f"{name} ({unit})" if name and unit else name or unit or column.name
        column.unit = unit or _get_cell(["", *unit_labels[1:]], position)
        column.start_time = start_time
        for number, (cells, rate) in enumerate(zip(header, rates, strict=True), start=1):
            if position and number in per_column_lines:
                statement = f"{cells[0]}\t{_get_cell(cells, position)}"
                rate = parse_rate_statement(statement, f"line {number}") or rate
            column.rates += [rate] if rate else []
    return columns


def _get_cell(cells: Sequence[str], index: int) -> str:
    return cells[index] if index < len(cells) else ""


def _split_header_line(line: str, layout: Layout) -> list[str]:
    line = line.lstrip("\ufeff#% ")
    if layout.delimiter != WHITESPACE:
        return split_line(line, layout.delimiter)
    # Names may contain spaces: 'Time (s)', or 'Drive end' between wider gaps.
    words = re.findall(r'"[^"]*"|[^\s(\[]\S*(?: [(\[]\S*[)\]])?|\S+', line)
    cells = words if len(words) == layout.column_count else re.split(r"\s{2,}", line.strip())
    return [cell.strip('"') for cell in cells]


def _find_names_and_units(rows: list[list[str]], layout: Layout) -> tuple[list[str], list[str]]:
    """Search upwards: rows of quantities or sensitivities may follow the names."""
    indices = list(layout.cell_formats)
    names: list[str] = []
    units: list[str] = []
    rows = [cells for cells in rows if re.search(r"\w", "".join(cells))]
    for cells in reversed(rows[-_MAX_LINES_BELOW_NAMES:]):
        if not units and all(_UNIT_CELL.fullmatch(cell) for cell in cells if cell):
            units = cells
        elif len(cells) > indices[-1] and all(cells[index] for index in indices[1:]):
            if layout.delimiter == WHITESPACE and len(cells) != layout.column_count:
                break
            used = [cells[index] for index in indices] + cells[indices[-1] + 1 :][:1]
            if len(set(used)) == len(used) and not any(map(is_value, used)):
                return cells, units
            names = names or cells
        elif names:
            break
    return names, units


def _find_label_offset(
    names: list[str], columns: list[Column], header: list[list[str]], layout: Layout
) -> int:
    """Return 1 if `names` starts with a row label, so that each name is right of its column.

    One name more than columns means a label first, or an empty column last. If nothing decides
    between the two, the columns are marked as unsafe to select by name.
    """
    keys = [normalize_name(name) for name in names if name]
    if len(keys) != layout.column_count + 1 or columns[0].index != 0 or not names[0]:
        return 0
    if has_time_name(names[0]) or keys[0] in INDEX_NAMES or _ANNOTATION_NAME.search(keys[-1]):
        return 0
    starts_with_axis = is_axis(columns[0])
    if starts_with_axis and (has_time_name(names[1]) or keys[1] in INDEX_NAMES):
        return 1
    has_labelled_values = any(
        len(cells) >= len(keys) > 2
        and not is_value(cells[0])
        and all(map(is_value, cells[1 : len(keys)]))
        for cells in header
    )
    is_label = has_labelled_values or _ROW_LABEL.fullmatch(keys[0]) or names[0].endswith(":")
    if is_label and not starts_with_axis:
        return 1
    stems = {re.sub(r"\d+|[xyz](?![a-z])|(?<![a-z])[a-z](?![a-z])", "", key) for key in keys[:2]}
    if is_label or (len(stems) > 1 and len(keys) > 2 and not starts_with_axis):
        for column in columns:
            column.name_error = (
                f"the header has {len(keys)} names above {layout.column_count} columns, so "
                f"'{names[0]}' may be a row label. Select the channel by its 0-based index, or set "
                "--header-row to assign the names from the left."
            )
    return 0


def check_decimal_commas(lines: Sequence[str], layout: Layout) -> None:
    """Reject rows such as '0,5,1,25' below a header of two names."""
    start = layout.header_line_count
    if layout.delimiter != "," or "." in "".join(lines[start : start + _HEAD_ROWS]):
        return
    header = [line for line in lines[:start] if line.strip() and not parse_rate_statement(line)]
    counts = [len(split_line(line, ",")) for line in header[-_MAX_LINES_BELOW_NAMES:]]
    if 1 < max(counts, default=0) < layout.column_count:
        raise UserError(
            f"'{lines[start].strip()[:60]}' has more cells than the header, so commas may be both "
            "separator and decimal mark. Export it with semicolons or decimal points, or set "
            "--delimiter comma if all values are integers."
        )


def _parse_start_time(header: list[list[str]]) -> datetime | None:
    """Parse the 'Date' and 'Time' lines of a LabVIEW segment."""
    values = {cells[0]: cells[1] for cells in header if len(cells) > 1}
    with suppress(KeyError, ValueError):
        return datetime.fromisoformat(f"{values['Date'].replace('/', '-')} {values['Time']}")
    return None
