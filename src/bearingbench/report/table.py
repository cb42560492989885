"""A table of text cells, and its CSV and Markdown forms."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pandas as pd

from bearingbench.report.table_layout import Panel, split_into_panels
from bearingbench.storage.spreadsheet import write_csv

_MARKDOWN_ESCAPES = str.maketrans(
    {char: f"\\{char}" for char in "\\`*_[]<>|&$~^@"} | dict.fromkeys("\r\n", " ")
)


def escape_markdown(value: object) -> str:
    return str(value).translate(_MARKDOWN_ESCAPES)


class Score(str):
    """A cell that starts with a score, and is bold if none in its column and group is higher."""

    __slots__ = ()


@dataclass(frozen=True)
class Table:
    title: str
    rows: Sequence[dict[str, str]]
    note: str = ""
    caption: str = ""
    """The title for a paper, if it differs from the page's."""
    file_note: str = ""
    """What the page states elsewhere, and an exported file must state itself."""
    groups: Mapping[int, str] = field(default_factory=dict)
    """The data and split of each run of comparable rows, by the index of its first row."""
    reference_rows: Collection[int] = ()
    key_column_count: int = 1
    """The number of leading columns that identify a row, and that each panel repeats."""

    @cached_property
    def columns(self) -> list[str]:
        """Those with any content."""
        names = dict.fromkeys(name for row in self.rows for name in row)
        return [name for name in names if any(row.get(name) for row in self.rows)]

    @cached_property
    def cells(self) -> list[list[str]]:
        return [[row.get(column, "") for column in self.columns] for row in self.rows]

    @cached_property
    def panels(self) -> list[Panel]:
        return split_into_panels(self.columns, self.cells, self.key_column_count)

    @property
    def headings(self) -> Mapping[int, str]:
        """What a page shows above a row. The caption names a single group."""
        return self.groups if len(self.groups) > 1 else {}

    @cached_property
    def bold_cells(self) -> set[tuple[int, int]]:
        """(row, column) indices. A score without a competitor is bold only in the first group."""
        scores: dict[tuple[int, int], dict[int, float]] = defaultdict(dict)
        for row, cells in enumerate(self.cells):
            for column, cell in enumerate(cells):
                if isinstance(cell, Score) and cell[0].isdigit():
                    scores[self._find_group_start(row), column][row] = float(cell.split()[0])
        return {
            (row, column)
            for (group, column), by_row in scores.items()
            for row, score in by_row.items()
            if score == max(by_row.values()) and (len(by_row) > 1 or group == 0)
        }

    @property
    def exported_note(self) -> str:
        return f"{self.note} {self.file_note}".strip()

    def write_csv(self, path: Path) -> None:
        header, *rows = self._add_group_column(self.cells, str, bool(self.groups))
        write_csv(pd.DataFrame(rows, columns=header, dtype=object), path)

    def format_markdown(self) -> str:
        cells = [list(map(escape_markdown, row)) for row in self.cells]
        for row, column in self.bold_cells:
            cells[row][column] = f"**{cells[row][column]}**"
        header, *rows = self._add_group_column(cells, escape_markdown, bool(self.headings))
        alignments = [":--"] + ["--:"] * (len(header) - 1)
        grid = "\n".join(f"| {' | '.join(row)} |" for row in (header, alignments, *rows))
        caption, note = map(escape_markdown, (self.caption or self.title, self.exported_note))
        return f"**{caption}**\n\n{grid}\n\n{note}\n"

    def _add_group_column(
        self, cells: list[list[str]], escape: Callable[[str], str], is_shown: bool
    ) -> list[list[str]]:
        """The header and `cells`, with each row's group as the second column if `is_shown`."""
        rows = [list(map(escape, self.columns)), *cells]
        if not is_shown:
            return rows
        groups = (escape(self.groups[self._find_group_start(row)]) for row in range(len(cells)))
        names = ["Data and split", *groups]
        return [[key, name, *rest] for name, (key, *rest) in zip(names, rows, strict=True)]

    def _find_group_start(self, row: int) -> int:
        return max((start for start in self.groups if start <= row), default=0)
