"""Columns from named arrays and scalars, the data model of most binary formats."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from bearingbench.errors import UserError
from bearingbench.readers.contents import (
    BLOCK_LENGTH,
    HEAD_LENGTH,
    MAX_CHANNELS,
    Blocks,
    Column,
    Contents,
    check_length,
)
from bearingbench.readers.rates import StatedRate, is_rate_name, parse_rate_variable

# Shorter arrays are settings, such as a bearing's four fault frequencies.
_MIN_SIGNAL_LENGTH = 16
_UNIT_FIELDS = ("unit", "units", "Unit", "Units", "quantity.label")
_SPARSE_MATRIX_FIELDS = ({"ir", "jc"}, {"indices", "indptr"}, {"format", "shape"})

# Blocks of this length stay in the CPU cache until they are converted.
_SHORT_BLOCK_LENGTH = 2**17

BlockReader = Callable[[], Iterable[np.ndarray]]


class ArrayCollection:
    """Collects variables by dotted name. An array is anything that is sliced like an ndarray."""

    def __init__(self) -> None:
        self._readers: dict[Column, BlockReader] = {}
        self._names: set[str] = set()
        self._scalars: dict[str, object] = {}
        self._rate_vectors: dict[str, list[object]] = {}
        self._rejections: list[str] = []

    def add_array(self, name: str, array: Any, is_transposed: bool = False) -> None:
        self._names.add(name)
        shape, size = array.shape, math.prod(array.shape)
        if array.dtype.names and array.dtype.names != ("real", "imag"):
            for field in array.dtype.names:
                self.add_array(f"{name}.{field}".lstrip("."), array[field])
        elif size == 1:
            value = np.asarray(array).item()
            self._scalars[name] = value.decode(errors="replace") if type(value) is bytes else value
        elif 0 < size == max(shape) <= MAX_CHANNELS and is_rate_name(name):
            self._rate_vectors[name] = np.asarray(array).ravel().tolist()
        elif size:
            self._add_channels(name, array, is_transposed)

    def add_attributes(self, owner: str, attributes: Mapping[str, object]) -> None:
        for key, value in attributes.items():
            if np.size(np.asarray(value)) == 1:
                self.add_array(f"{owner}.{key}".lstrip("."), np.asarray(value))

    def add_column(self, column: Column, read_blocks: BlockReader) -> None:
        check_length(f"'{column.name}'", column.length or 0)
        self._readers[column] = read_blocks

    def reject_variable(self, name: str, reason: str) -> None:
        self._rejections.append(f"{name or 'the array'} {reason}")

    def build_contents(self) -> Contents:
        for scope in {column.scope for column in self._readers}:
            fields = {name.removeprefix(f"{scope}.") for name in self._names}
            if "data" in fields and any(fields >= names for names in _SPARSE_MATRIX_FIELDS):
                self.reject_variable(scope, "is a sparse matrix")
                self._readers = {c: read for c, read in self._readers.items() if c.scope != scope}
        columns = list(self._readers)
        if not columns:
            raise UserError(
                f"no signal can be read. {''.join(f'{text}. ' for text in self._rejections[:10])}"
                "A signal is a vector of real numbers, or a dense array with one time axis."
            )
        rates = {name: self._parse_rate(name) for name in self._scalars}
        stated_rates = {name: rate for name, rate in rates.items() if rate}
        for column in columns:
            variable = re.sub(r"\[[\d,]+]$", "", column.name)
            column.unit = column.unit or self._find_unit(variable) or self._find_unit(column.scope)
            candidates = stated_rates | self._select_vector_rates(column, variable)
            column.rates = column.rates or _select_nearest_rates(variable, candidates)
        if all(column.index is None for column in columns):
            for index, column in enumerate(columns):
                column.index = index
        return Contents(columns, self._iter_blocks)

    def _add_channels(self, name: str, array: Any, is_transposed: bool) -> None:
        shape = array.shape
        length = max(shape)
        time_axis = shape.index(length)
        axes = [axis for axis, size in enumerate(shape) if size > 1 and axis != time_axis]
        axes = axes[::-1] if is_transposed else axes
        check_length(name or "the array", length)
        if (channel_count := math.prod(shape) // length) > MAX_CHANNELS:
            reason = f"has {channel_count:,} channels, above the limit of {MAX_CHANNELS:,}"
            return self.reject_variable(name, reason)
        min_length = HEAD_LENGTH if len(axes) > 1 else _MIN_SIGNAL_LENGTH
        if array.dtype.kind not in "iufmM" or length < min_length:
            return self.reject_variable(name, f"has type {array.dtype} and shape {shape}")

        def read_slice(position: tuple[int, ...], start: int, stop: int) -> np.ndarray:
            key = dict(zip(axes, position, strict=True)) | {time_axis: slice(start, stop)}
            return convert_times(array[tuple(key.get(axis, 0) for axis in range(len(shape)))])

        def read_blocks(position: tuple[int, ...]) -> Iterator[np.ndarray]:
            # float32 needs no conversion, so it is read once, into the array that is returned.
            first_stop = length if array.dtype == np.float32 else min(BLOCK_LENGTH, length)
            step = BLOCK_LENGTH if getattr(array, "chunks", None) else _SHORT_BLOCK_LENGTH
            for start, stop in pairwise([0, *range(first_stop, length, step), length]):
                yield read_slice(position, start, stop)

        for index, position in enumerate(np.ndindex(*(shape[axis] for axis in axes))):
            suffix = f"[{','.join(map(str, position))}]" if axes else ""
            column = Column(
                name + suffix if name or len(axes) > 1 else str(index),
                read_slice(position, 0, min(length, HEAD_LENGTH)).astype(float),
                index if axes else None,
                length,
                scope=name.rpartition(".")[0],
                is_time=array.dtype.kind in "mM",
            )
            self.add_column(column, partial(read_blocks, position))
        return None

    def _find_unit(self, owner: str) -> str:
        units = (self._scalars.get(f"{owner}.{field}".lstrip(".")) for field in _UNIT_FIELDS)
        return next((unit for unit in units if isinstance(unit, str)), "")

    def _parse_rate(self, name: str) -> StatedRate | None:
        scope, _, field = name.rpartition(".")
        if field.lower() != "increment":
            return parse_rate_variable(name, self._scalars[name])
        # The increment of a struct that describes an axis, which may also be a frequency axis.
        is_abscissa = re.search(r"(?i)(^|\.)(x(?![a-z])|time|abscissa)[^.]*$", scope)
        unit = self._find_unit(scope) or ("s" if is_abscissa else "")
        return parse_rate_variable(name, self._scalars[name], key=f"dt ({unit})")

    def _select_vector_rates(self, column: Column, variable: str) -> dict[str, StatedRate]:
        """Select each rate vector's element for `column`, a matrix row or a cell's member."""
        member = re.fullmatch(r"(.*)\((\d+)\)", variable)
        index = int(member[2]) - 1 if member else column.index
        rates = {}
        for name, values in self._rate_vectors.items():
            prefix = f"{member[1]}(" if member else f"{variable}["
            if len(set(values)) == 1:
                rates[name] = parse_rate_variable(name, values[0])
            elif len(values) == sum(other.name.startswith(prefix) for other in self._readers):
                rates[name] = parse_rate_variable(name, values[min(index or 0, len(values) - 1)])
        return {name: rate for name, rate in rates.items() if rate}

    def _iter_blocks(self, columns: Sequence[Column], warnings: list[str]) -> Blocks:
        for column in columns:
            for block in self._readers[column]():
                yield column, block


def convert_times(values: np.ndarray) -> np.ndarray:
    """Convert dates and durations to seconds, and return numbers unchanged."""
    if values.dtype.kind == "M":
        values = values - np.datetime64(0, "s")
    return values / np.timedelta64(1, "s") if values.dtype.kind == "m" else values


def _select_nearest_rates(variable: str, rates: dict[str, StatedRate]) -> list[StatedRate]:
    """Select the rates whose scope shares the longest path with `variable`."""

    def rank_proximity(name: str) -> tuple[bool, int, bool]:
        scope = name.split(".")[:-1]
        depth = max(n for n in range(len(scope) + 1) if scope[:n] == variable.split(".")[:n])
        return not rates[name].is_weak, depth, 0 < depth == len(scope)

    best_rank = max(map(rank_proximity, rates), default=None)
    return [rate for name, rate in rates.items() if rank_proximity(name) == best_rank]
