"""Normalization of names, and the one number grammar for options, manifests and recordings."""

import math
import re
import unicodedata

from bearingbench.errors import UserError

_NUMBER_PATTERNS = {
    decimal_mark: re.compile(
        rf"[+-]?(?=[.,]?\d)"
        rf"(\d*|[1-9]\d{{0,2}}(?P<group>[{group_mark}' ])\d{{3}}((?P=group)\d{{3}})*)"
        rf"([{decimal_mark}]\d*)?([eE][+-]?\d+)?"
    )
    for decimal_mark, group_mark in (".,", ",.")
}


def normalize_text(text: str) -> str:
    """Apply NFKC, remove format characters and collapse whitespace."""
    visible = "".join(char for char in text if unicodedata.category(char) != "Cf")
    return " ".join(unicodedata.normalize("NFKC", visible).replace("\N{MINUS SIGN}", "-").split())


def normalize_name(name: str) -> str:
    """Return one key for 'Sample Rate', 'sample-rate' and ' sample_rate '."""
    return "_".join(re.findall(r"[^\W_]+", normalize_text(name).casefold()))


def interpret_number(text: str) -> dict[str, float]:
    """Map each decimal mark under which `text` is a number to the value that it then has."""
    text = text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return {
        decimal_mark: float(text.replace(match["group"] or "'", "").replace(",", "."))
        for decimal_mark, pattern in _NUMBER_PATTERNS.items()
        if (match := pattern.fullmatch(text))
    }


def parse_number(text: str, valid_range: tuple[float, float] = (-math.inf, math.inf)) -> float:
    """Parse a number of any locale. `valid_range` decides whether 1,797 has a decimal comma."""
    values = dict.fromkeys(interpret_number(normalize_text(text)).values())
    if not values:
        raise UserError(f"'{text}' is not a number")
    low, high = valid_range
    valid_values = [value for value in values if low <= value <= high]
    if not valid_values:
        raise UserError(f"'{text}' is not between {low:,.10g} and {high:,.10g}")
    if len(valid_values) > 1 and "," in text:
        choices = " or ".join(f"{value:g}" for value in sorted(valid_values, key=abs))
        raise UserError(f"'{text}' may mean {choices}: write one of these")
    return valid_values[0]
