"""The options that `diagnose`, `diagnose_files` and `trend` share."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from numpy.typing import ArrayLike

from bearingbench.bearings.geometry import FaultOrders
from bearingbench.bearings.quantities import (
    RPM_RANGE,
    parse_bearing_model,
    parse_geometry,
    parse_orders,
)
from bearingbench.diagnosis.sources import BEARING_ERROR, Source
from bearingbench.errors import UserError
from bearingbench.readers.options import parse_read_options
from bearingbench.readers.rates import check_rate

FilePath = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class DiagnosisOptions:
    """`rpm` and one of `bearing`, `orders` and `geometry` are required, except in a manifest."""

    rpm: float | None = None
    rate: float | None = None
    """The sample rate in Hz. Optional if the file states it."""
    bearing: str | int | None = None
    """A bearing model, such as 6205."""
    orders: FaultOrders | Sequence[float] | str | None = None
    """BPFI, BPFO, BSF and FTF as multiples of the shaft speed."""
    geometry: Sequence[float] | str | None = None
    """Ball count, ball diameter, pitch diameter and optionally the contact angle in degrees."""
    channel: str | int | None = None
    """A variable or column name, a 0-based column index, or 'all'."""
    delimiter: str | None = None
    header_row: int | None = None
    time_column: str | int | None = None
    """These three override layout detection; see `ReadOptions`."""
    model: FilePath | None = None
    """A model that the pipeline trained, to use instead of the bundled detector."""
    unit: str | None = None
    """The samples' unit, such as 'g'. By default, the one that the file states."""
    baseline: FilePath | ArrayLike | None = None
    """The same machine when it was healthy: a file, a directory, a manifest or an array."""

    def __post_init__(self) -> None:
        if self.rpm is not None and not RPM_RANGE[0] <= self.rpm <= RPM_RANGE[1]:
            raise UserError(
                f"rpm={self.rpm:g} is not between {RPM_RANGE[0]:g} and {RPM_RANGE[1]:g}. "
                "Specify the shaft speed in revolutions per minute."
            )
        if self.rate is not None:
            check_rate(self.rate)
        if sum(value is not None for value in (self.bearing, self.orders, self.geometry)) > 1:
            raise UserError(BEARING_ERROR)

    def make_default_source(self) -> Source:
        return Source(
            file="The array",
            channel=None if self.channel is None else str(self.channel),
            rpm=None if self.rpm is None else float(self.rpm),
            rate=self.rate,
            orders=self._parse_fault_orders(),
            read_options=parse_read_options(self.delimiter, self.header_row, self.time_column),
        )

    def _parse_fault_orders(self) -> FaultOrders | None:
        if self.geometry is not None:
            return parse_geometry(_join_numbers(self.geometry))
        if self.orders is None:
            return None if self.bearing is None else parse_bearing_model(str(self.bearing))
        if isinstance(self.orders, FaultOrders):
            return self.orders
        return parse_orders(_join_numbers(self.orders))


def _join_numbers(numbers: Sequence[float] | str) -> str:
    return numbers if isinstance(numbers, str) else ";".join(map(str, numbers))
