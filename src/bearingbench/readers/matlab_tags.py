"""Validation of the element tags of a MATLAB file, before SciPy loads it.

SciPy indexes a C table with each type code, so a corrupt one crashes the interpreter. It also
reports the size of a struct only by loading it.
"""

import io
import math
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

_HEADER_BYTES = 128
# Inflating a whole variable would double the read time. Its checksum covers the remainder.
_INFLATED_BYTES = 2**18
_MATRIX_TYPE, _COMPRESSED_TYPE = 14, 15
_VALUE_TYPES = {*range(1, 8), 9, 12, 13, 16, 17, 18}
_CONTAINER_CLASSES = (1, 2, 3)  # Cell, struct and object.
# Flags, dimensions and name, then the values: for char, sparse and the numeric classes.
_ELEMENT_COUNTS = {4: 4, 5: 6, **dict.fromkeys(range(6, 16), 4)}
_OPAQUE_CLASS = 17  # It has no dimensions.
_COMPLEX_FLAG = 0x800


def iter_variable_sizes(path: Path, max_size: int) -> Iterator[int]:
    """Yield each variable's size in memory, up to one above `max_size`. Invalid tags raise."""
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
        if 0 in header[:4]:  # Version 4 has no tags or compression.
            yield path.stat().st_size
            return
        order = "<" if header.endswith(b"IM") else ">"
        while len(tag := file.read(8)) == 8:
            data_type, size = struct.unpack(f"{order}II", tag)
            end = file.tell() + size
            source: IO[bytes] = file
            if data_type == _COMPRESSED_TYPE:
                data = file.read(min(size, _INFLATED_BYTES))
                source = io.BytesIO(zlib.decompressobj().decompress(data, _INFLATED_BYTES))
                size = struct.unpack(f"{order}II", source.read(8))[1]
            yield size
            if size > max_size:
                return
            _check_matrix(source, order, size)
            file.seek(end)


def _check_matrix(file: IO[bytes], order: str, size: int) -> None:
    """Check the elements of one matrix, as far as `file` contains them."""
    end = file.tell() + size
    flags = element_count = 0
    while file.tell() < end:
        if len(tag := file.read(8)) < 8:
            return
        data_type, length = struct.unpack(f"{order}II", tag)
        next_position = file.tell() + length + -length % 8
        if data_type >> 16:  # The small format packs type, length and data into the tag.
            data_type, length, next_position = data_type & 0xFFFF, data_type >> 16, file.tell()
            file.seek(-4, io.SEEK_CUR)
        if data_type == _MATRIX_TYPE and element_count and flags & 0xFF not in _ELEMENT_COUNTS:
            _check_matrix(file, order, length)
        elif data_type not in _VALUE_TYPES or (element_count == 0 and length != 8):
            raise ValueError(f"invalid element of type {data_type}")
        elif element_count < 2 and flags & 0xFF != _OPAQUE_CLASS:
            data = file.read(min(length, 256))
            values = struct.unpack_from(f"{order}{len(data) // 4}I", data)
            is_container = flags & 0xFF in _CONTAINER_CLASSES
            if length < 4 or (is_container and math.prod(values) > max(size, 2**20)):
                raise ValueError(f"invalid dimensions {values}")
            flags = flags if element_count else sum(values[:1])
        element_count += 1
        file.seek(next_position)
    if element_count < _ELEMENT_COUNTS.get(flags & 0xFF, 0) + bool(flags & _COMPLEX_FLAG):
        raise ValueError("a matrix lacks its values")
