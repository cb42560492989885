"""Column widths and panels that fit a table to a page. Lengths are in em of Times."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

# IEEEtran has 31.5 and 64.5 em at \footnotesize. The report's page fits the same panels.
COLUMN_EM, PAGE_EM = 30.5, 63.0
COLUMN_GAP_EM = 1.0
MAX_WORD_EM = 9.0
_KEY_COLUMN_EM = 13.0
NO_BREAK_SPACE = "\xa0"
_NUMBER = re.compile(r"n/a|(< )?-?[\d.,]+(e[+-]\d+)?( (±|to) -?[\d.]+)?|")
# Upper bounds of Times' glyph widths.
_GLYPH_EM = {
    **dict.fromkeys(map(chr, range(33, 256)), 0.78),
    **dict.fromkeys("abdghknopquvxy0123456789#$*_{}\\^~?", 0.5),
    **dict.fromkeys("cersz()[]-", 0.45),
    **dict.fromkeys(f"fijlt.,:;/ {NO_BREAK_SPACE}", 0.3),
    **dict.fromkeys("MW@%©®ÆŒ", 1.0),
}


@dataclass(frozen=True)
class Panel:
    """The columns that are shown side by side."""

    widths: dict[int, float]
    """By column index."""
    numeric_columns: set[int]

    @property
    def width(self) -> float:
        return sum(self.widths.values()) + COLUMN_GAP_EM * len(self.widths)


@cache
def measure_text(text: str) -> float:
    return sum(_GLYPH_EM.get(char, 1.1) for char in text)


def is_number(text: str) -> bool:
    """Whether `text` is empty, or one number, range or mean with its deviation."""
    return bool(_NUMBER.fullmatch(text))


def join_ranges(text: str) -> str:
    """Prevent line breaks within `1 to 2` and `1 ± 2`."""
    return re.sub(r"(?<=\d) (±|to) (?=-?\d)", rf"{NO_BREAK_SPACE}\1{NO_BREAK_SPACE}", text)


def measure_longest_word(text: str) -> float:
    return max(map(measure_text, join_ranges(text).split(" ")))


def split_word(word: str, width: float) -> Iterator[str]:
    """Pieces no wider than `width`, which end at a separator where possible."""
    while measure_text(word) > width and len(word) > 1:
        widths = np.cumsum([measure_text(char) for char in word])
        head = word[: max(int(np.searchsorted(widths, width)), 1)]
        if match := re.match(r".+[-+_/:,=]", head):
            head = match[0]
        yield head
        word = word[len(head) :]
    yield word


def count_text_lines(text: str, width: float) -> int:
    line_count, line = 1, ""
    for word in join_ranges(text).split(" "):
        for piece in split_word(word, width):
            if measure_text(line + piece) > width + 1e-6:
                line_count, line = line_count + 1, ""
            line += piece
        line += " "
    return line_count


def split_into_panels(
    headers: Sequence[str], rows: Sequence[Sequence[str]], key_column_count: int
) -> list[Panel]:
    """The fewest panels that each fit `PAGE_EM` when their text is wrapped."""
    minimum, natural, numeric = np.zeros(len(headers)), np.zeros(len(headers)), set()
    for index, (header, *cells) in enumerate(zip(headers, *rows, strict=True)):
        # A long header gets about two lines.
        header_width = min(
            max(measure_longest_word(header), measure_text(header) / 1.7), MAX_WORD_EM
        )
        natural[index] = max(header_width, *map(measure_text, cells))
        if index < key_column_count:
            minimum[index] = min(natural[index], _KEY_COLUMN_EM)
        elif all(map(is_number, cells)):
            minimum[index] = natural[index]
            numeric.add(index)
        else:
            widths = [max(measure_longest_word(cell), measure_text(cell) / 3) for cell in cells]
            minimum[index] = min(max(header_width, *widths), MAX_WORD_EM)
    keys, others = np.split(np.arange(len(headers)), [key_column_count])
    for panel_count in range(1, len(headers) + 1):
        parts = [np.concatenate([keys, part]) for part in np.array_split(others, panel_count)]
        if all(np.sum(minimum[part] + COLUMN_GAP_EM) <= PAGE_EM for part in parts):
            break
    max_width = COLUMN_EM if np.sum(minimum + COLUMN_GAP_EM) <= COLUMN_EM else PAGE_EM
    panels = []
    for part in parts:
        # Narrow the widest columns first.
        for limit in np.arange(PAGE_EM, 0, -0.25):
            fitted = np.clip(limit, minimum[part], natural[part])
            if np.sum(fitted + COLUMN_GAP_EM) <= max_width:
                break
        panels.append(Panel(dict(zip(part.tolist(), fitted.tolist(), strict=True)), numeric))
    return panels
