"""Explicit layout options, which override detection."""

from dataclasses import dataclass

from bearingbench.errors import UserError

_DELIMITER_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True)
class ReadOptions:
    delimiter: str | None = None
    """One character. A space stands for any run of whitespace."""
    header_row: int | None = None
    """The 1-based line of the column names, or 0 if there is none."""
    time_column: str | None = None
    """A name or a 0-based index, optionally with a unit as in 't:ms'; or 'none'."""


def parse_read_options(
    delimiter: str | None = None,
    header_row: int | str | None = None,
    time_column: int | str | None = None,
) -> ReadOptions:
    """Validate options from a command line, a manifest or a call. Empty text means unset."""
    character = _DELIMITER_NAMES.get(delimiter.lower(), delimiter) if delimiter else None
    if character and not (len(character) == 1 and character in ",;|:\t !~^&/"):
        raise UserError(
            f"delimiter={delimiter!r} is invalid. "
            "Use comma, semicolon, tab, space or one of the characters ,;|:!~^&/."
        )
    row, column = ("" if text is None else str(text).strip() for text in (header_row, time_column))
    if row and not (row.isdecimal() and len(row) < 7):
        raise UserError(f"header_row={row!r} is invalid. Use a line number from 1, or 0 for none.")
    return ReadOptions(character, int(row) if row else None, column or None)
