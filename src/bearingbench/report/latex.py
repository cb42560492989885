"""A table as LaTeX floats that fit a two-column IEEE page, and need only `booktabs`."""

import re
from collections.abc import Iterable, Iterator

from bearingbench.report.table import Table
from bearingbench.report.table_layout import (
    COLUMN_EM,
    NO_BREAK_SPACE,
    Panel,
    count_text_lines,
    join_ranges,
    measure_text,
    split_word,
)

_PAGE_LINES = 60
_RULE_LINES = 2
_MAX_PENDING_FLOATS = 12  # LaTeX holds at least 18 floats before it fails.
_CAPTION_WORD_EM = 18.0  # Small capitals are wider than `measure_text` allows for.
_ESCAPES = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"}
    | {"[": "{[}", "*": "{*}", "±": r"$\pm$", NO_BREAK_SPACE: "~"}
    | dict.fromkeys(map(chr, [*range(32), 127]), " ")
)
_GREEK_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
_GREEK = {
    letter: rf"\ensuremath{{\{name}}}"
    for letter, name in zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ", _GREEK_NAMES.split(), strict=True)
}
_NON_ASCII_SETUP = (
    "% pdfLaTeX prints ? for a script that the document does not load.",
    r"\edef\current{\encodingdefault}\def\old{OT1}",  # OT1 lacks many accented letters.
    r"\ifx\current\old\def\encodingdefault{T1}\normalfont\fi",
)

Block = tuple[list[str], float]
"""The source lines of a `tabular`, and its height in lines of text."""


def escape_latex(text: str) -> str:
    return re.sub("-(?=-)", "-{}", text.translate(_ESCAPES))


def format_latex(table: Table, label: str) -> str:
    """Panels are stacked. What exceeds a page continues in further floats."""
    width = max(COLUMN_EM, *(round(panel.width, 3) for panel in table.panels))
    environment = "table" if width == COLUMN_EM else "table*"
    caption, note = table.caption or table.title, table.exported_note
    text_lines = count_text_lines(caption, width / 1.4) + count_text_lines(note, width)
    max_lines = max(_PAGE_LINES - text_lines, _PAGE_LINES / 3)
    blocks = (block for panel in table.panels for block in _iter_tabulars(table, panel, max_lines))
    bodies = [body for body, _ in _merge_blocks(blocks, max_lines)]
    if note:
        bodies[-1].append(_format_paragraph(_break_words(note, width), width))
    lines = []
    for number, body in enumerate(bodies, start=1):
        suffix, label_suffix = (" (continued)", f":{number}") if number > 1 else ("", "")
        content = [
            rf"\caption{{{_break_words(caption, _CAPTION_WORD_EM)}{suffix}}}",
            rf"\label{{tab:{label}{label_suffix}}}",
            r"\centering\footnotesize\setlength{\tabcolsep}{0.5em}",
            *body,
        ]
        if fallbacks := list(iter_character_fallbacks("".join(content))):
            content = [*_NON_ASCII_SETUP, *fallbacks, *content]
        lines += [rf"\begin{{{environment}}}[!t]", *content, rf"\end{{{environment}}}"]
        lines += [r"\clearpage"] * (number % _MAX_PENDING_FLOATS == 0)
    return "\n".join([r"% Requires \usepackage{booktabs}.", *lines, ""])


def _iter_tabulars(table: Table, panel: Panel, max_lines: float) -> Iterator[Block]:
    header, header_lines = _format_row(table, panel, None)
    rows = (_format_row(table, panel, index) for index in range(len(table.rows)))
    alignments = "".join("r" if index in panel.numeric_columns else "l" for index in panel.widths)
    start = [rf"\begin{{tabular}}{{{alignments}}}", r"\toprule", *header, r"\midrule"]
    end = [r"\bottomrule", r"\end{tabular}\par\smallskip"]
    for body, line_count in _merge_blocks(rows, max_lines - header_lines - _RULE_LINES):
        yield [*start, *body, *end], line_count + header_lines + _RULE_LINES


def _format_row(table: Table, panel: Panel, row: int | None) -> Block:
    """`row` is an index, or None for the header."""
    texts, cells, line_count = table.columns if row is None else table.cells[row], [], 1
    for column, width in panel.widths.items():
        text = texts[column]
        is_wrapped = measure_text(text) > width
        cell = _break_words(join_ranges(text), width) if is_wrapped else escape_latex(text)
        if (row, column) in table.bold_cells:
            cell = rf"\textbf{{{cell}}}"
        elif row in table.reference_rows and cell:
            cell = rf"\textit{{{cell}}}"
        if is_wrapped:
            ragged = "left" if column in panel.numeric_columns else "right"
            cell = _format_paragraph(cell, width, "b" if row is None else "t", ragged)
            line_count = max(line_count, count_text_lines(text, width))
        cells.append(cell)
    source = " & ".join(cells) + r" \\"
    if row is None or not (heading := table.headings.get(row)):
        return [source], line_count
    width = 0.9 * panel.width  # Italics, and the real columns are narrower than their bounds.
    cell = rf"\itshape {_break_words(heading, width)}"
    if measure_text(heading) > width:
        cell = _format_paragraph(cell, width)
    heading_source = rf"\multicolumn{{{len(cells)}}}{{l}}{{{cell}}} \\"
    line_count += count_text_lines(heading, width)
    return [*[r"\addlinespace"] * bool(row), heading_source, source], line_count + 0.6


def _format_paragraph(source: str, width: float, position: str = "t", ragged: str = "right") -> str:
    return rf"\parbox[{position}]{{{width + 0.05:.1f}em}}{{\ragged{ragged}\strut {source}\strut}}"


def _merge_blocks(blocks: Iterable[Block], max_lines: float) -> list[Block]:
    """Concatenate consecutive blocks up to a height of `max_lines`."""
    merged: list[Block] = []
    for source, height in blocks:
        if merged and merged[-1][1] + height <= max_lines:
            merged[-1] = (merged[-1][0] + source, merged[-1][1] + height)
        else:
            merged.append((source, height))
    return merged


def _break_words(text: str, width: float) -> str:
    """Escape `text`, with line breaks allowed within words that are wider than `width`."""
    words = (map(escape_latex, split_word(word, width)) for word in text.split(" "))
    return " ".join(r"\allowbreak{}".join(pieces) for pieces in words)


def iter_character_fallbacks(source: str) -> Iterator[str]:
    """pdfLaTeX stops at a character that the document has no font for. XeLaTeX ignores these."""
    for char in sorted(char for char in set(source) if not char.isascii()):
        command = rf"\csname u8:\detokenize{{{char}}}\endcsname"
        yield rf"\expandafter\providecommand{command}{{{_GREEK.get(char, '?')}}}"
