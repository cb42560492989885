"""`bearingbench inspect`, and the options that it shares with `diagnose`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from bearingbench.bearings.quantities import parse_rate
from bearingbench.errors import UserError
from bearingbench.readers.options import parse_read_options

RateOption = Annotated[
    str | None, typer.Option(metavar="HZ", help="Sample rate, unless the file states it.")
]
# A list, because the parser would silently keep the last of repeated values.
ChannelOption = Annotated[
    list[str] | None,
    typer.Option(metavar="C", help="A variable or column name, or a 0-based column index."),
]
DelimiterOption = Annotated[
    str | None,
    typer.Option(metavar="D", help="Text files: comma, semicolon, tab, space or a character."),
]
HeaderRowOption = Annotated[
    int | None,
    typer.Option(metavar="N", help="The line of the column names, from 1; 0 if there is none."),
]
TimeColumnOption = Annotated[
    str | None,
    typer.Option(metavar="C[:UNIT]", help="The time column, in seconds unless stated; or 'none'."),
]


def get_single_channel(channels: list[str] | None) -> str | None:
    if channels and len(set(channels)) > 1:
        raise UserError(
            f"--channel was given more than once ({', '.join(channels)}). "
            "Give one channel, or 'all' to diagnose and trend."
        )
    return channels[0] if channels else None


def print_line(line: str, err: bool = False) -> None:
    """Replace undecodable bytes and control characters, which names may contain."""
    typer.echo("".join(char if char.isprintable() else "?" for char in line), err=err)


def inspect_recording(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A recording.")],
    rate: RateOption = None,
    channel: ChannelOption = None,
    delimiter: DelimiterOption = None,
    header_row: HeaderRowOption = None,
    time_column: TimeColumnOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object.")] = False,
) -> None:
    """Show a recording's channels, lengths, units, and its sample rate with the source."""
    from bearingbench.readers.inspection import inspect_file

    options = parse_read_options(delimiter, header_row, time_column)
    given_rate = None if rate is None else parse_rate(rate)
    summary = inspect_file(file, get_single_channel(channel), given_rate, options)
    if as_json:
        typer.echo(json.dumps(asdict(summary), indent=2))
        return
    table = [["index", "name", "role", "samples", "unit", "rate", "rate from", "start"]]
    notes: dict[str, list[str]] = {}
    for column in summary.channels:
        index = "" if column.index is None else str(column.index)
        length = "" if column.length is None else f"{column.length:,}"
        hertz = f"{column.rate:.10g} Hz" if column.rate else ""
        timing = [hertz, column.rate_source, column.start_time or ""]
        table.append([index, column.name, column.role, length, column.unit, *timing])
        for note in filter(None, [*column.warnings, column.error]):
            notes.setdefault(note, []).append(column.name)
    print_line(f"{summary.file}: {summary.format}")
    widths = [max(map(len, cells)) for cells in zip(*table, strict=True)]
    for row in table:
        print_line("  ".join(map(str.ljust, row, widths)).rstrip())
    for note, names in notes.items():
        print_line(f"{', '.join(names)}: {note}")
