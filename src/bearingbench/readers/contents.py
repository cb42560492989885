"""The interface of every format: named columns whose values stream in blocks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np

from bearingbench.errors import UserError
from bearingbench.readers.rates import StatedRate

FORMAT_NAMES = "MATLAB, text, WAV, NPY, NPZ, HDF5, Parquet, TDMS, UFF or workbook"
MAX_SAMPLES = 500_000_000
MAX_CHANNELS = 1024
BLOCK_LENGTH = 2**20
HEAD_LENGTH = 1024

Blocks = Iterator[tuple["Column", np.ndarray]]


@dataclass(eq=False)
class Column:
    name: str
    head: np.ndarray
    """The first values, which distinguish a signal from a time or index column."""
    index: int | None = None
    """The position in its table or matrix."""
    length: int | None = None
    scope: str = ""
    """The struct, group or sheet that contains it."""
    is_time: bool = False
    """Whether its data type is a time. Values are then in seconds."""
    unit: str = ""
    start_time: datetime | None = None
    rates: list[StatedRate] = field(default_factory=list)
    name_error: str = ""
    """Why `name` may belong to another column."""


@dataclass
class Contents:
    columns: list[Column]
    iter_blocks: Callable[[Sequence[Column], list[str]], Blocks]
    """Yields the columns' blocks, each column's in order, and appends warnings to the list."""
    warnings: list[str] = field(default_factory=list)


def check_length(name: str, length: int) -> None:
    if length > MAX_SAMPLES:
        raise UserError(
            f"{name} exceeds the limit of {MAX_SAMPLES:,} samples. Split the recording."
        )
