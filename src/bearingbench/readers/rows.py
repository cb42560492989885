"""Parsing of a text recording's rows: regular blocks by PyArrow, irregular lines one by one."""

import math
import re
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TextIO

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from bearingbench.errors import UserError
from bearingbench.readers.arrow import convert_to_numpy
from bearingbench.readers.cells import is_missing, is_value, parse_cell
from bearingbench.readers.contents import MAX_CHANNELS, Blocks, Column
from bearingbench.readers.delimited import WHITESPACE, split_line
from bearingbench.readers.layout import LABVIEW_HEADER_LINE, LABVIEW_SIGNATURE, Layout

MAX_LINE_LENGTH = 32 * MAX_CHANNELS
_BLOCK_CHARACTERS = 2**19
_PARSER_THREADS = min(pa.cpu_count(), 4)
_ARROW_TYPES = {
    "datetime": pa.timestamp("ns"),
    "zoned datetime": pa.timestamp("ns", "UTC"),
    "time": pa.time64("ns"),
}
_TEXT_LINES = re.compile(r"(\n[A-Za-z#*].*(?:\n[A-Za-z#*].*)*)")
_LABVIEW_SEGMENT_LINE = re.compile(r"(Channels|Samples|Date|Time|X0|Notes|Y_\w+)[\t,]")


def _collapse_spaces(data: bytes) -> bytes:
    """Leave one space between cells, as PyArrow requires. A regular expression is much slower."""
    characters = np.frombuffer(b"\n" + data.replace(b"\t", b" "), np.uint8)
    is_redundant = (characters[1:] == ord(" ")) & (characters[:-1] <= ord(" "))
    return characters[1:][~is_redundant].tobytes().replace(b" \n", b"\n")


class RowParser:
    """One pass over the sample block. It ends with the shortest of `columns`."""

    def __init__(
        self, layout: Layout, head: list[str], columns: Sequence[Column], warnings: list[str]
    ) -> None:
        self._layout, self._columns, self._warnings = layout, columns, warnings
        self._header_lines = set(
            filter(re.compile(r"[^-+.,eE\d]").search, head[: layout.header_line_count])
        )
        self._is_labview = head[0].startswith(LABVIEW_SIGNATURE)
        self._indices = [column.index or 0 for column in columns]
        # The first column is always parsed: it distinguishes a sample from a row of totals.
        self._first_index = min(layout.cell_formats)
        self._formats = {i: layout.cell_formats[i] for i in (self._first_index, *self._indices)}
        self._decimal_mark = "," if "," in self._formats.values() else "."
        self._line_number = layout.header_line_count + 1
        # The error and the warning for the first line without a sample. The error applies if
        # samples follow that line.
        self._end: tuple[str, str] | None = None

    def iter_blocks(self, file: TextIO) -> Blocks:
        file.seek(0)
        for _ in range(self._layout.header_line_count):
            file.readline()
        pending: deque[tuple[str, Future]] = deque()
        with ThreadPoolExecutor(_PARSER_THREADS) as pool:
            while True:
                if text := file.read(_BLOCK_CHARACTERS) + file.readline(MAX_LINE_LENGTH):
                    pending.append((text, pool.submit(self._parse_regular_rows, text)))
                if not pending:
                    break
                if not text or len(pending) > 2 * _PARSER_THREADS:
                    text, future = pending.popleft()
                    values = self._parse_block(text, future.result())
                    yield from zip(self._columns, values, strict=True)
        if self._end:
            self._warnings.append(self._end[1])

    def _parse_block(self, text: str, parsed: tuple[list[np.ndarray], int] | None) -> list:
        if parsed and not self._end:
            values, newline_count = parsed
            line_count = newline_count + (not text.endswith("\n"))
            if line_count > len(values[0]) and self._layout.column_count == 1:
                self._warn_of_empty_line(text)
            self._line_number += newline_count
            return values
        # Isolate repeated headers and comments, so that the rows between them stay fast.
        parts = list(filter(None, _TEXT_LINES.split(text)))
        if 1 < len(parts) < len(text) / 500:
            blocks = [self._parse_block(part, self._parse_regular_rows(part)) for part in parts]
            return [np.concatenate(column) for column in zip(*blocks, strict=True)]
        if self._layout.column_count == 1:
            self._warn_of_empty_line(text)
        lines = enumerate(text.split("\n"), start=self._line_number)
        rows = [row for number, line in lines if (row := self._parse_line(line, number))]
        self._line_number += text.count("\n")
        return list(np.array(rows, dtype=float).reshape(-1, len(self._indices)).T)

    def _warn_of_empty_line(self, text: str) -> None:
        """In a single column, an empty line may be a lost sample, unless all rows are spaced so."""
        position = text.rstrip().find("\n\n")
        if position >= 0 and not self._warnings and 3 * text.count("\n\n") < text.count("\n"):
            line_number = self._line_number + text.count("\n", 0, position) + 1
            self._warnings.append(f"line {line_number} is empty and was skipped (lost sample?).")

    def _parse_regular_rows(self, text: str) -> tuple[list[np.ndarray], int] | None:
        """Return the columns and the newline count, if `text` has only complete rows."""
        if text.isspace():
            return None
        data = text.encode()
        try:
            values = self._parse_with_arrow(text, data)
        except (ValueError, LookupError):
            return None
        if not values or not all(np.isfinite(column).all() for column in values):
            return None
        # Several times faster than str.count, and it releases the GIL.
        return values, int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))

    def _parse_with_arrow(self, text: str, data: bytes) -> list[np.ndarray]:
        layout = self._layout
        cells = split_line(text[:MAX_LINE_LENGTH].lstrip("\n").partition("\n")[0], layout.delimiter)
        if self._is_misshapen(cells):
            return []
        data = _collapse_spaces(data) if layout.delimiter == WHITESPACE else data
        types = {
            str(index): _ARROW_TYPES.get(cell_format, pa.float64())
            for index, cell_format in self._formats.items()
        }
        names = list(map(str, range(len(cells))))
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            arrow_csv.ParseOptions(delimiter=layout.delimiter),
            arrow_csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=["", "NaN", "nan"],
                decimal_point=self._decimal_mark,
            ),
        )
        columns = [table[str(index)].combine_chunks() for index in self._indices]
        has_nulls = any(column.null_count for column in columns)
        return [] if has_nulls else list(map(convert_to_numpy, columns))

    def _is_misshapen(self, cells: list[str]) -> bool:
        """Whether `cells` are a header line, or shifted by a decimal comma or a missing cell."""
        layout = self._layout
        if self._is_labview and LABVIEW_HEADER_LINE.match(cells[0]):
            return True
        has_surplus = any(map(is_value, cells[layout.column_count :]))
        if layout.delimiter == WHITESPACE:
            return has_surplus or len(cells) <= max(layout.cell_formats)
        return has_surplus and layout.delimiter == ","

    def _parse_line(self, line: str, line_number: int) -> list[float] | None:
        layout = self._layout
        cells = split_line(line, layout.delimiter)
        if self._is_skipped(line, cells):
            return None
        is_misshapen = self._is_misshapen(cells)
        cells += [""] * layout.column_count
        values = {i: parse_cell(cells[i], cell_format) for i, cell_format in self._formats.items()}
        first_value, row = values[self._first_index], [values[index] for index in self._indices]
        if is_misshapen or (math.isnan(first_value) and not is_missing(cells[self._first_index])):
            self._end = self._end or (
                f"line {line_number} ('{line[:60]}') interrupts the samples. "
                "Correct it, or cut the file there.",
                f"line {line_number} and those below it contain no samples.",
            )
            return None
        for column, index, value in zip(self._columns, self._indices, row, strict=True):
            if not math.isfinite(value):
                error = (
                    f"line {line_number} has a missing value or NaN: column '{column.name}' "
                    f"contains '{cells[index][:60]}'. Cut the file to a range of valid rows."
                )
                # A column that is shorter than another is padded with empty cells or NaN.
                is_padding = cells[index].lower() == "nan" and sum(map(is_value, cells)) >= len(row)
                if cells[index] and not is_padding:
                    raise UserError(error)
                warning = f"column '{column.name}' has no values from line {line_number} on."
                self._end = self._end or (error, warning)
                return None
        if self._end:
            raise UserError(self._end[0])
        return row

    def _is_skipped(self, line: str, cells: list[str]) -> bool:
        """Whether `line` is empty, a comment or part of a repeated header."""
        return bool(
            (not any(cells) and line != '""')  # pandas writes a single missing value as "".
            or line in self._header_lines
            or re.match(r"#(?!N/A|[A-Z/0]+[!?])", line)
            or (self._is_labview and _LABVIEW_SEGMENT_LINE.match(line))
        )
