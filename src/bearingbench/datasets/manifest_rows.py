"""One row of a manifest, checked on its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from bearingbench.bearings.geometry import FaultOrders
from bearingbench.bearings.quantities import (
    ORDER_RANGE,
    parse_bearing_model,
    parse_orders,
    parse_rate,
    parse_rpm,
)
from bearingbench.datasets.labels import parse_faults
from bearingbench.errors import UserError
from bearingbench.parsing import normalize_name, normalize_text, parse_number
from bearingbench.readers.options import ReadOptions, parse_read_options
from bearingbench.readers.tables import Row

_ORDERS = ("bpfi", "bpfo", "bsf", "ftf")
_GEOMETRY = ("balls", "ball_diameter", "pitch_diameter")
_READ_OPTIONS = ("delimiter", "header_row", "time_column")
REQUIRED = ("file", "rpm", "bearing", "faults")
OPTIONAL = (
    *("channel", "rate", "location", "recording", "condition", "size", "load"),
    *("model", "orders", *_ORDERS, *_GEOMETRY, "contact_angle"),
    *_READ_OPTIONS,
)
_COLUMN_ALIASES = {
    "file": ("path", "filename", "file_name"),
    "rate": ("rate_hz", "sample_rate", "sample_rate_hz", "sampling_rate", "sampling_rate_hz", "fs"),
    "rpm": ("speed_rpm", "shaft_speed_rpm"),
    "bearing": ("physical_bearing", "bearing_id"),
    "faults": ("fault", "fault_type", "fault_types"),
    "model": ("bearing_model", "bearing_type"),
    "orders": ("fault_orders",),
    "size": ("fault_size",),
    "ball_diameter": ("ball_diameter_mm", "ball_diameter_in"),
    "pitch_diameter": ("pitch_diameter_mm", "pitch_diameter_in"),
    "contact_angle": ("contact_angle_deg",),
}
ALIASES = {other: name for name, others in _COLUMN_ALIASES.items() for other in others}

Value = TypeVar("Value")
Problem = tuple[int, str]
"""A line number, and what is wrong there."""


@dataclass
class ManifestRow:
    line: int
    path: Path
    channel: str
    rate: float | None
    rpm: float
    orders: FaultOrders
    faults: frozenset[str]
    bearing: str
    location: str
    recording: str
    condition: str
    size: str
    load: str
    read_options: ReadOptions


def parse_row(row: Row, directory: Path, fault_types: Sequence[object]) -> ManifestRow:
    """An error lists everything that is wrong with the row."""
    problems = []

    def try_parse(parse: Callable[[Row], Value]) -> Value | None:
        try:
            return parse(row)
        except UserError as error:
            problems.append(str(error))
            return None

    path = try_parse(lambda row: parse_path(row, directory))
    rate = try_parse(lambda row: parse_rate(row["rate"])) if row["rate"] else None
    rpm = try_parse(lambda row: parse_rpm(row["rpm"]))
    options = try_parse(lambda row: parse_read_options(*(row[name] for name in _READ_OPTIONS)))
    orders = try_parse(parse_fault_orders)
    faults = try_parse(lambda row: parse_faults(row["faults"], fault_types))
    if not normalize_name(row["bearing"]):
        problems.append("bearing is empty. Name the physical bearing, such as B07.")
    if problems or path is None or rpm is None or orders is None or faults is None:
        raise UserError(" ".join(problems))
    return ManifestRow(
        row.line,
        path,
        row["channel"],
        rate,
        rpm,
        orders,
        faults,
        bearing=normalize_text(row["bearing"]),
        location=normalize_text(row["location"]),
        recording=normalize_text(row["recording"]) or row["file"],
        condition=normalize_text(row["condition"]),
        size=_normalize_level(row["size"]),
        load=_normalize_level(row["load"]) or f"{rpm:g}",
        read_options=options or ReadOptions(),
    )


def parse_path(row: Row, directory: Path) -> Path:
    if not row["file"]:
        raise UserError("file is empty.")
    path = directory / row["file"].replace("\\", "/")
    try:
        if path.is_file():
            return path
        siblings = [file.name for file in path.parent.iterdir()] if path.parent.is_dir() else []
    except OSError as error:
        raise UserError(f"{path} cannot be opened: {error.strerror}.") from error
    # Windows ignores letter case and hides extensions.
    matches = [n for n in siblings if path.name.lower() in (n.lower(), Path(n).stem.lower())]
    hint = (
        f"Did you mean '{matches[0]}'?" if matches else "Paths start at the manifest's directory."
    )
    raise UserError(f"There is no file {path}. {hint}")


def _normalize_level(text: str) -> str:
    """One name for '0.5', '0,5' and '0.50', so that they fall into the same split."""
    try:
        return f"{parse_number(text):.10g}"
    except UserError:
        return normalize_text(text)


def parse_fault_orders(row: Row) -> FaultOrders:
    given = []
    if row["orders"]:
        given.append(parse_orders(row["orders"]))
    if any(row[column] for column in _ORDERS):
        given.append(FaultOrders(*(row.number(column, ORDER_RANGE) for column in _ORDERS)))
    if any(row[column] for column in _GEOMETRY):
        balls, ball, pitch = (row.number(column, (1e-4, 999)) for column in _GEOMETRY)
        if not balls.is_integer():
            raise UserError(f"balls is a count, not '{row['balls']}'.")
        angle = row.number("contact_angle", (0, 90)) if row["contact_angle"] else 0.0
        given.append(FaultOrders.from_geometry(int(balls), ball, pitch, angle))
    if any(abs(orders.bpfi / given[0].bpfi - 1) > 0.02 for orders in given):
        raise UserError("The fault orders and the geometry disagree. Keep one of them.")
    # Numbers take precedence: the same model differs between makers.
    if given:
        return given[0]
    if row["model"]:
        return parse_bearing_model(row["model"])
    raise UserError(
        f"Give the bearing's model, its geometry ({', '.join(_GEOMETRY)}) "
        f"or its fault orders ({', '.join(_ORDERS)})."
    )
