"""The units of a vibration signal."""

import re
import unicodedata

from bearingbench.errors import UserError

MM_PER_S2 = {"g": 9806.65, "mg": 9.80665, "m/s2": 1000.0, "mm/s2": 1.0, "in/s2": 25.4}
MM_PER_S = {"mm/s": 1.0, "m/s": 1000.0, "um/s": 0.001, "in/s": 25.4}
_ALIASES = {"gs": "g", "g's": "g", "gn": "g", "ips": "in/s", "mps2": "m/s2"}


def parse_unit(text: str) -> str:
    """Return the key of `MM_PER_S2` or `MM_PER_S` that `text` spells, or raise `UserError`."""
    unit = unicodedata.normalize("NFKC", text).casefold()
    unit = unit.replace("\N{GREEK SMALL LETTER MU}", "u").replace("\N{MINUS SIGN}", "-")
    unit = re.sub(r"[\s^*·.()\[\]]", "", unit).replace("sec", "s").replace("inch", "in")
    unit = re.sub(r"(/s/s|/ss|s-2)$", "/s2", re.sub(r"s-1$", "/s", unit))
    unit = _ALIASES.get(unit, unit)
    if unit not in MM_PER_S2 | MM_PER_S:
        raise UserError(
            f"unit={text!r} is not an acceleration or a velocity. "
            f"Choose from: {', '.join(MM_PER_S2 | MM_PER_S)}. For any other, omit the unit."
        )
    return unit
