"""Decoding, delimiter detection and tokenizing for all delimited text: tables and recordings."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import median_low
from typing import TextIO

from bearingbench.parsing import normalize_text

WHITESPACE = " "
# Commas also occur in numbers, dates and prose, so they are weaker evidence.
DELIMITER_WEIGHTS = {";": 1.0, "|": 1.0, "\t": 1.0, ",": 0.45}
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]


def open_text(path: Path, probe_bytes: int = -1) -> TextIO:
    """Open `path` in the encoding of its first `probe_bytes`, without any byte-order mark."""
    from charset_normalizer import from_bytes

    with path.open("rb") as file:
        match = from_bytes(file.read(probe_bytes), threshold=100, cp_isolation=_ENCODINGS).best()
    encoding = match.encoding if match else "utf_8"
    return path.open(encoding=encoding.replace("utf_8", "utf_8_sig"), errors="replace")


def detect_delimiter(lines: Sequence[str]) -> str:
    """Return the delimiter of most `lines`; a semicolon if they have one column."""
    # Remove quoted text, and whitespace that pads another delimiter.
    lines = [re.sub(r'"[^"]*"', "0", line).strip() for line in lines]
    lines = [re.sub(r"(?<=[;|,])\s+|(?<!\s)\s+(?=[;|])", "", line) for line in lines]

    def count_in_most_lines(pattern: str) -> int:
        return median_low(len(re.findall(pattern, line)) for line in lines)

    scores = {
        mark: weight * count_in_most_lines(r"(?<!\d),|,(?!\d)" if mark == "," else re.escape(mark))
        for mark, weight in DELIMITER_WEIGHTS.items()
    }
    if any(scores.values()):
        return max(scores, key=scores.__getitem__)
    return next((mark for mark in (",", WHITESPACE) if count_in_most_lines(mark)), ";")


def iter_records(lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each record's first line number and stripped cells. Quoted cells may span lines."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line_number = 1
    for record in reader:
        yield line_number, [cell.strip() for cell in record]
        line_number = reader.line_num + 1


def split_line(line: str, delimiter: str) -> list[str]:
    """Return the normalized cells of one line."""
    line = " ".join(line.split()) if delimiter == WHITESPACE else line
    _, cells = next(iter_records([line.replace("\0", "")], delimiter))
    return cells if line.isascii() else [normalize_text(cell) for cell in cells]
