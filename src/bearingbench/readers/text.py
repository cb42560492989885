"""Delimited-text recordings."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np

from bearingbench.errors import UserError
from bearingbench.readers.arrays import ArrayCollection
from bearingbench.readers.contents import FORMAT_NAMES, Blocks, Column, Contents
from bearingbench.readers.delimited import WHITESPACE, detect_delimiter, open_text
from bearingbench.readers.header import build_columns, check_decimal_commas
from bearingbench.readers.layout import HEAD_LINES, detect_layout
from bearingbench.readers.options import ReadOptions
from bearingbench.readers.rows import MAX_LINE_LENGTH, RowParser

MAX_ROW_MAJOR_BYTES = 64 * 2**20


@contextmanager
def open_contents(path: Path, options: ReadOptions) -> Iterator[Contents]:
    with open_text(path, probe_bytes=4096) as file:
        all_lines = iter(partial(file.readline, MAX_LINE_LENGTH), "")
        head = [
            line.rstrip("\n") for line in islice(all_lines, HEAD_LINES + (options.header_row or 0))
        ] or [""]
        try:
            if max(map(len, head)) == MAX_LINE_LENGTH:
                contents = _read_row_major_text(file, options)
            else:
                contents = _read_column_major_text(file, head, options)
        except UserError:
            if not any("\0" in line for line in head[-100:]):
                raise
            raise UserError(f"it is not a {FORMAT_NAMES} file. Unpack or convert it.") from None
        yield contents


def _read_column_major_text(file: TextIO, head: list[str], options: ReadOptions) -> Contents:
    layout = detect_layout(head, options)
    if options.delimiter is None:
        check_decimal_commas(head, layout)

    def iter_blocks(columns: Sequence[Column], warnings: list[str]) -> Blocks:
        return RowParser(layout, head, columns, warnings).iter_blocks(file)

    return Contents(build_columns(head, layout, options.header_row), iter_blocks)


def _read_row_major_text(file: TextIO, options: ReadOptions) -> Contents:
    """Read a line per channel, as MATLAB writes a row vector."""
    file.seek(0)
    text = file.read(MAX_ROW_MAJOR_BYTES + 1)
    advice = "Export a row per sample and a column per channel."
    if len(text) > MAX_ROW_MAJOR_BYTES:
        raise UserError(f"text with a row per channel is limited to 64 MiB. {advice}")
    delimiter = options.delimiter or detect_delimiter([text[:MAX_LINE_LENGTH]])
    try:
        lines = (text if delimiter == "," else text.replace(",", ".")).split("\n")
        matrix = np.loadtxt(lines, delimiter=delimiter.strip(WHITESPACE) or None, ndmin=2)
    except ValueError:
        raise UserError(f"its very long lines contain more than numbers. {advice}") from None
    arrays = ArrayCollection()
    arrays.add_array("", matrix)
    return arrays.build_contents()
