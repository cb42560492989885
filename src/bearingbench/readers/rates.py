"""Sample rates that a file states, and their reconciliation with the rate that the user gives."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from bearingbench.bearings.quantities import RATE_RANGE
from bearingbench.errors import UserError
from bearingbench.parsing import normalize_name, normalize_text, parse_number

TOLERANCE = 1e-3
MAX_UNCERTAINTY = 0.005
_MAX_USUAL_RPM = 3600
SECONDS_PER_UNIT = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "millisecond", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "μs", "usec", "micros", "microsecond", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nanosecond", "nanoseconds"), 1e-9),
}
_HERTZ_PER_UNIT = {
    **dict.fromkeys(("hz", "hertz", "s/s", "sa/s", "sps", "samples/s", "samples/sec", "1/s"), 1.0),
    **dict.fromkeys(("k", "khz", "ks/s", "ksa/s", "ksps"), 1e3),
    **dict.fromkeys(("mhz", "ms/s", "msa/s", "msps"), 1e6),
}
UNIT_PATTERN = r"m?g|m?v|volts?|pa|rpm|counts?|°c|nm|(?:m?m|in)/s(?:ec)?(?:\^?2|/s)?"
_OTHER_UNIT = re.compile(rf"{UNIT_PATTERN}|.*[/%].*|{'|'.join(SECONDS_PER_UNIT)}|cpm")
_SAMPLING = r"sampl(?:e|ing)[ _-]?"
_UNIT = r"(?:1/)?[^\W\d_]+(?:/[^\W\d_]+)?|%"
_STATEMENT = re.compile(
    rf"(?<![^\W_])(?:{_SAMPLING}(?:rate|freq(?:uency)?)|(?:scan|acquisition)[ _]?rate"
    r"|samples per second|sampled at|abtast(?:rate|frequenz)|srate|fsamp|(?P<short>f_?s|sr)"
    rf"|(?P<step>{_SAMPLING}(?:interval|period)|time[ _]?step|delta[ _]?[tx]|dt)"
    r"|(?P<bare>^\W*rate))"
    rf"(?:[ _]*(?:in )?[(\[/]?(?P<unit_before>{_UNIT})[)\]]?(?<! of)(?<! is))??"
    r"[\s:=,;|\"]+(?:of |is )?"
    r"(?P<value>\d+(?:[' ]\d{3}(?!\d))*(?:[.,]\d+)*(?:e[+-]?\d+)?)"
    rf"(?:[ \t;,]*[(\[]?(?P<unit_after>{_UNIT})(?P<next_key>[\w ]*[:=]|[\s;,]+\d)?)?"
)


@dataclass(frozen=True)
class StatedRate:
    hertz: float
    source: str
    tolerance: float = TOLERANCE
    """The relative error that the file's rounding permits."""
    is_precise: bool = True
    """Whether it can serve as the rate. Otherwise it only validates another statement."""
    is_weak: bool = False
    """Whether its name is a bare 'rate', which some files use for the shaft speed."""


def parse_rate_statement(line: str, source: str = "") -> StatedRate | None:
    """Parse a header line such as 'Sample rate [kHz]; 25,6' or '# dt = 20 us'."""
    line = re.sub(r"(?<=\d) ?(samples )?per sec\w*|samples/second", " hz", line.casefold())
    for match in _STATEMENT.finditer(line):
        if (scale := _get_unit_scale(match)) is None:
            continue
        low, high = (1 / RATE_RANGE[1], 1 / RATE_RANGE[0]) if match["step"] else RATE_RANGE
        low = 1000 if match["bare"] else low
        try:
            value = parse_number(match["value"], (low / scale, high / scale))
        except UserError:
            continue
        if not match["step"]:
            return StatedRate(value * scale, source, is_weak=bool(match["bare"]))
        digits = re.sub(r"[' ]", "", match["value"]).replace(",", ".")
        rounding = 10.0 ** int(Decimal(digits).as_tuple().exponent) / 2 / value
        # Padding zeros indicate a fixed number of decimals: 0.000020 is also 1 / 51,200.
        is_fixed_point = match["step"] == "delta_x" or bool(re.search(r"\.\d*0(e|$)", digits))
        return convert_interval(value * scale, rounding, source, is_fixed_point)
    return None


def parse_rate_variable(name: str, value: object, key: str = "") -> StatedRate | None:
    """Parse a variable as a rate statement. `key` replaces the last part of its dotted name."""
    text = f"{value:.12e}" if isinstance(value, float) else normalize_text(str(value)[:100])
    key = key or normalize_name(name.rpartition(".")[2])
    return parse_rate_statement(f"{key} = {text}", f"'{name}'")


def is_rate_name(name: str) -> bool:
    return any(parse_rate_variable(name, value) for value in (1000, 1e-3))


def convert_interval(
    seconds: float, rounding: float, source: str, is_fixed_point: bool = True
) -> StatedRate:
    """Convert a sample interval whose relative error is at most `rounding`."""
    hertz = round(1 / seconds, 3)
    if not math.isclose(hertz * seconds, 1, rel_tol=1e-14):
        # 1e-7 covers intervals that were stored in single precision.
        hertz = round_rate(1 / seconds, min(max(rounding, 1e-7), TOLERANCE))
        return StatedRate(hertz, source, max(rounding, TOLERANCE), rounding <= TOLERANCE)
    if is_fixed_point:
        return StatedRate(hertz, source, max(rounding, TOLERANCE), rounding <= MAX_UNCERTAINTY)
    return StatedRate(hertz, source, min(max(rounding, TOLERANCE), 0.03))


def round_rate(hertz: float, uncertainty: float) -> float:
    """Return the roundest rate within the relative `uncertainty`: 12000 for 11999.98."""
    candidates = (round(hertz, digits) for digits in range(-2, 4))
    return next((rate for rate in candidates if abs(rate - hertz) <= hertz * uncertainty), hertz)


def check_rate(rate: float) -> None:
    if not RATE_RANGE[0] <= rate <= RATE_RANGE[1]:
        raise UserError(
            f"A sample rate of {rate:g} Hz is not between {RATE_RANGE[0]:g} Hz and "
            f"{RATE_RANGE[1] / 1e6:g} MHz. Give it in hertz, such as 25600."
        )


def reconcile_rates(stated: Sequence[StatedRate], given: float | None) -> StatedRate | None:
    """Return the given rate, or else the most precise statement. A contradiction is an error."""
    stated = [rate for rate in stated if not rate.is_weak] or stated
    if given is not None:
        stated = [rate for rate in stated if not rate.is_weak or rate.hertz > _MAX_USUAL_RPM]
    rates = sorted(stated, key=lambda rate: (not rate.is_precise, rate.tolerance))
    if given is not None:
        rates.insert(0, StatedRate(float(given), "the rate given"))
    if not rates or not rates[0].is_precise:
        return None
    best = rates[0]
    for other in rates[1:]:
        if abs(other.hertz - best.hertz) > other.tolerance * max(other.hertz, best.hertz):
            advice = "Correct the file" if given is None else "Omit the rate, or correct one"
            raise UserError(
                f"the sample rate is {other.hertz:.7g} Hz according to {other.source}, which "
                f"contradicts {best.source} ({best.hertz:.7g} Hz). {advice}."
            )
    return best


def _get_unit_scale(match: re.Match[str]) -> float | None:
    """Return the factor to hertz or seconds; None if the statement has another unit."""
    scales = SECONDS_PER_UNIT if match["step"] else _HERTZ_PER_UNIT
    unit = match["unit_before"] or match["unit_after"]
    if unit in scales or match["unit_before"] or match["step"]:
        return scales.get(unit)
    # 'FS' is also full scale, so after a short name any word is a unit unless it is the next key.
    is_ambiguous = (match["short"] or match["bare"]) and not match["next_key"]
    return None if unit and (is_ambiguous or _OTHER_UNIT.fullmatch(unit)) else 1.0
