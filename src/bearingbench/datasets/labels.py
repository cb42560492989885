"""Fault labels and bearing names as users write them."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from bearingbench.errors import UserError
from bearingbench.parsing import normalize_name, normalize_text

_FAULT_SPELLINGS = {
    **dict.fromkeys(("inner", "ir", "irf", "i", "bpfi", "innerrace"), "inner"),
    **dict.fromkeys(("outer", "or", "orf", "o", "bpfo", "outerrace"), "outer"),
    **dict.fromkeys(("ball", "balls", "b", "bf", "bsf", "roller", "rolling", "re"), "ball"),
    "cage": "cage",
}
_IGNORED_WORDS = {
    "race",
    "raceway",
    "ring",
    "element",
    "elements",
    "fault",
    "faults",
    "defect",
    "and",
}
_MISSING_VALUES = {"?", "n/a", "#n/a", "na", "nan", "null", "unknown", "tbd"}
_FAULT_WORD = "(fault[sy]?|defects?|defective|damage[sd]?|failures?)"
_HEALTHY_LABEL = re.compile(
    "(healthy?|normal|nominal|none|no|false|ok|okay|good|baseline|reference|new|intact|pristine"
    f"|n|h|nc|(no|non|not|un|without|w_?o)_?{_FAULT_WORD}|{_FAULT_WORD}_?(free|less))"
    f"(_(bearings?|condition|state|data|baseline|operation|{_FAULT_WORD}))*"
)
_LOGITS_COLUMNS = {"recording", "location", "start", "signal", "rig"}
_ZERO = re.compile(r"0+([.,]0+)?")


def is_healthy_label(text: str) -> bool:
    return bool(_HEALTHY_LABEL.fullmatch(normalize_name(text)))


def parse_faults(text: str, declared_types: Sequence[object] = ()) -> frozenset[str]:
    """The fault types in a manifest's `faults` cell. Declared types take precedence."""
    declared = {_normalize_fault_type(str(name)) for name in declared_types}
    if reserved := sorted(declared & _LOGITS_COLUMNS):
        raise UserError(f"fault_types has '{reserved[0]}', a column of the logits. Rename it.")
    normalized = normalize_text(text).casefold().replace("w/o", "without")
    if normalized in _MISSING_VALUES:
        raise UserError(f"faults is '{text}'. Name the faults, or write healthy.")
    if not normalized.strip("-\N{EN DASH}\N{EM DASH}"):
        return frozenset()
    faults: set[str] = set()
    has_healthy_part = False
    for part in filter(None, map(str.strip, re.split(r"[,;+|/&]| and ", normalized))):
        name = _normalize_fault_type(part)
        if not name:
            raise UserError(f"faults is '{text}'. Name a type: inner, outer or ball.")
        if set(words := name.split("_")) <= _FAULT_SPELLINGS.keys():
            faults.update(_FAULT_SPELLINGS[word] for word in words)
        elif name in declared:
            faults.add(name)
        elif is_healthy_label(part) or _ZERO.fullmatch(part):
            has_healthy_part = True
        else:
            common = ["inner", "outer", "ball", "cage", "healthy", "normal", *sorted(declared)]
            nearest = get_close_matches(name, common, n=1, cutoff=0.8)
            raise UserError(
                f"The fault '{part}' is unknown. "
                + (
                    f"Did you mean '{nearest[0]}'? "
                    if nearest
                    else "If it is none, write healthy. "
                )
                + "To make it a fault type, add this to the dataset's settings: "
                f"fault_types: [{', '.join([*sorted(declared), name])}]"
            )
    if has_healthy_part == bool(faults):
        raise UserError(f"faults is '{text}', but a bearing is either healthy or faulty.")
    return frozenset(faults)


def _normalize_fault_type(text: str) -> str:
    return "_".join(word for word in normalize_name(text).split("_") if word not in _IGNORED_WORDS)


def remove_case_and_spaces(name: str) -> str:
    """Names with the same result are the same name."""
    return "".join(normalize_text(name).casefold().split())


def normalize_bearing_name(name: str) -> str:
    """Names with the same result may be one bearing: 1 and 1.0, 7 and 007, B-1 and B01."""
    text = re.sub(r"(?<=\d)[.,]0+(?![.,]?\d)", "", normalize_text(name))
    text = re.sub(r"(?<!\d)(?<!\d[.,])0+(?=\d)", "", text)
    # Punctuation between digits is significant: 1_11 is not 11_1.
    return re.sub(r"(?<=\D)_|_(?=\D)", "", normalize_name(text))


def is_placeholder_name(bearing: str, location: str) -> bool:
    """Whether the name, such as `healthy` or CWRU's `DE-healthy`, identifies no one bearing."""
    return is_healthy_label(normalize_name(bearing).removeprefix(f"{normalize_name(location)}_"))
