"""Spreadsheet workbooks. Each sheet follows the layout rules of a text recording."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any
from zipfile import ZipFile, is_zipfile

import numpy as np
from python_calamine import CalamineWorkbook

from bearingbench.errors import UserError
from bearingbench.parsing import interpret_number
from bearingbench.readers.contents import Blocks, Column, Contents
from bearingbench.readers.header import build_columns
from bearingbench.readers.layout import HEAD_LINES, detect_layout
from bearingbench.readers.options import ReadOptions
from bearingbench.readers.rates import parse_rate_statement
from bearingbench.readers.rows import RowParser

MAX_EXPANDED_BYTES = 2**30
_MIN_SAMPLE_ROWS = 100


@contextmanager
def open_contents(path: Path, options: ReadOptions) -> Iterator[Contents]:
    sheets: dict[str, _Sheet] = {}
    errors, rates = [], []
    for name, rows in _load_sheets(path).items():
        try:
            sheets[name] = _Sheet(rows, options)
        except UserError as error:
            errors.append(f"sheet '{name}': {error}")
            # A sheet without samples may describe the others.
            for number, row in enumerate(rows[:HEAD_LINES], start=1):
                rates.append(
                    parse_rate_statement(_format_row(row), f"sheet '{name}', row {number}")
                )
    if not sheets:
        raise UserError(" ".join(errors) or "it has no worksheet. Export it again.")
    owners: dict[Column, _Sheet] = {}
    for name, sheet in sheets.items():
        for column in sheet.columns:
            owners[column] = sheet
            column.rates = column.rates or list(filter(None, rates))
            if len(sheets) > 1:
                column.scope, column.name = name, f"{name}.{column.name}"

    def iter_blocks(columns: Sequence[Column], warnings: list[str]) -> Blocks:
        for sheet, group in groupby(columns, owners.__getitem__):
            yield from sheet.iter_blocks(list(group), warnings)

    yield Contents(list(owners), iter_blocks)


def _load_sheets(path: Path) -> dict[str, list[list[Any]]]:
    if is_zipfile(path):
        with ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_EXPANDED_BYTES:
                raise UserError(
                    f"it expands beyond {MAX_EXPANDED_BYTES >> 30} GiB. Save it as CSV."
                )
    try:
        # Given a path, the library would infer the format from the extension.
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            load_sheet = partial(workbook.get_sheet_by_name, load_merged_cells=False)
            names = workbook.sheet_names
            return {name: load_sheet(name).to_python(skip_empty_area=False) for name in names}
    except BaseException as error:
        if type(error).__name__ == "PanicException":  # A Rust panic is not an `Exception`.
            raise ValueError(error) from error
        raise


class _Sheet:
    def __init__(self, rows: list[list[Any]], options: ReadOptions) -> None:
        if len(rows) < _MIN_SAMPLE_ROWS:
            raise UserError(f"it has fewer than {_MIN_SAMPLE_ROWS} rows.")
        self._rows = rows
        self._head = [_format_row(row) for row in rows[: HEAD_LINES + (options.header_row or 0)]]
        if rows[0] == list(range(len(rows[0]))):  # The header that pandas writes by default.
            self._head[0] = "\t".join(map(str, range(len(rows[0]))))
        # A single column may contain the unsplit lines of a text file.
        options = replace(options, delimiter="\t") if len(rows[0]) > 1 else options
        self._layout = detect_layout(self._head, options)
        self.columns = build_columns(self._head, self._layout, options.header_row)
        for column in self.columns:
            column.length = len(rows) - self._layout.header_line_count

    def iter_blocks(self, columns: Sequence[Column], warnings: list[str]) -> Blocks:
        rows = self._rows[self._layout.header_line_count :]
        indices = [column.index or 0 for column in columns] + [min(self._layout.cell_formats)]
        if self._layout.column_count <= len(rows[0]):
            cells = {index: [row[index] for row in rows] for index in set(indices)}
            if all(set(map(type, values)) <= {float, int} for values in cells.values()):
                return ((c, np.array(cells[c.index or 0], float)) for c in columns)
        # Dates, text and empty cells take the same path, with the same errors, as in a text file.
        text = io.StringIO("\n".join(map(_format_row, self._rows)))
        return RowParser(self._layout, self._head, columns, warnings).iter_blocks(text)


def _format_row(row: list[Any]) -> str:
    return "\t".join(map(_format_cell, row))


def _format_cell(cell: object) -> str:
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    text = " ".join(str(cell).split())
    # Among text with decimal commas, the number 1.234 must not read as 1234.
    return (
        f"{text}0"
        if isinstance(cell, float) and len(set(interpret_number(text).values())) > 1
        else text
    )
