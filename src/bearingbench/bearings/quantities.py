"""A machine's sample rate, speed and bearing, parsed from text."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from bearingbench.bearings.geometry import BEARING_MODELS, FaultOrders
from bearingbench.errors import UserError
from bearingbench.parsing import normalize_text, parse_number

RATE_RANGE = (100.0, 1e7)
RPM_RANGE = (3.0, 200_000.0)
ORDER_RANGE = (0.01, 500.0)
_DIMENSION_RANGE = (0.0, 999.0)
# A manufacturer, the model, and suffixes for seals, cage and clearance.
_DESIGNATION = r"(?:(?:[A-Z]{{3,}}|KG|MB)[ -]?)?{model}(?P<suffix>[ ./-].*|(?:2[RZ]|[A-Z]).*)?"
# In SKF's designation system, A, AA, C and D are modified internal designs, and E a reinforced
# ball set. Others use B likewise. C3 is a clearance, and DDU and EE are seals.
_INTERNAL_DESIGN = re.compile(r"^[ ./-]*(E(?!E)|(AA|[A-D])(?![A-Z\d])|[A-D](?=2[RZ]S?|ZZ|TN))|ETN")


def parse_rate(text: str) -> float:
    """Parse hertz from '25600', '25,600' or '25.6 kHz'."""
    return _parse_quantity("rate (Hz)", text, {"khz": 1e3, "k": 1e3, "hz": 1, "": 1}, RATE_RANGE)


def parse_rpm(text: str) -> float:
    return _parse_quantity("rpm", text, {"rpm": 1, "": 1}, RPM_RANGE)


def _parse_quantity(
    name: str, text: str, units: dict[str, float], valid_range: tuple[float, float]
) -> float:
    normalized = normalize_text(text).lower()
    if not normalized:
        raise UserError(f"{name} is empty.")
    unit, factor = next(item for item in units.items() if normalized.endswith(item[0]))
    try:
        number = parse_number(
            normalized.removesuffix(unit), (valid_range[0] / factor, valid_range[1] / factor)
        )
    except UserError as error:
        raise UserError(f"{name} {error}.") from None
    return round(number * factor, 9)


def parse_bearing_model(text: str) -> FaultOrders:
    """Return the orders of '6205', '6205-2RS' or 'SKF 6205 ZZ'."""
    name = normalize_text(text).upper()
    for model in sorted(BEARING_MODELS, key=len, reverse=True):
        pattern = "[ -]?".join(re.findall(r"\d+|[A-Z]+", model))
        if match := re.fullmatch(_DESIGNATION.format(model=pattern), name):
            if _INTERNAL_DESIGN.search(match["suffix"] or ""):
                raise UserError(
                    f"The suffix of bearing '{text}' denotes a changed internal design, so the "
                    f"orders of a standard {model} do not apply. Give its geometry or fault orders."
                )
            return BEARING_MODELS[model]
    return FaultOrders.from_model(text)


def parse_orders(text: str) -> FaultOrders:
    with _prefix_errors("Fault orders", text):
        expected = "four numbers, BPFI,BPFO,BSF,FTF, such as 5.415,3.585,2.357,0.398"
        return FaultOrders(*_parse_numbers(text, (4,), ORDER_RANGE, expected))


def parse_geometry(text: str) -> FaultOrders:
    with _prefix_errors("Geometry", text):
        expected = (
            "balls, ball diameter, pitch diameter and any contact angle, such as 9,7.94,39.04"
        )
        balls, *dimensions = _parse_numbers(text, (3, 4), _DIMENSION_RANGE, expected)
        if not balls.is_integer() or balls < 3 or sum(dimensions[2:]) > 90:
            raise UserError(f"give {expected}")
        return FaultOrders.from_geometry(int(balls), *dimensions)


def _parse_numbers(
    text: str, counts: tuple[int, ...], valid_range: tuple[float, float], expected: str
) -> list[float]:
    """Parse numbers between commas or, with decimal commas, between semicolons or spaces."""
    normalized = normalize_text(text).strip("[]() ")
    for separator in (r"\s*,\s*", r"\s*[;/|]\s*|,?\s+"):
        parts = re.split(separator, normalized)
        if len(parts) in counts and not re.search(r"[\s;/|]", "".join(parts)):
            return [parse_number(part, valid_range) for part in parts]
    raise UserError(f"give {expected}")


@contextmanager
def _prefix_errors(name: str, text: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{name} '{text}': {str(error).rstrip('.')}.") from None
