"""NPY and NPZ files, read in slices: a memory map would count the whole file against memory."""

import io
import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy_format

from bearingbench.errors import UserError
from bearingbench.readers.arrays import ArrayCollection
from bearingbench.readers.contents import FORMAT_NAMES, Contents
from bearingbench.readers.formats import MAX_FILE_BYTES
from bearingbench.readers.options import ReadOptions

_MAX_READ_BYTES = 2**20


@contextmanager
def open_contents(path: Path, options: ReadOptions) -> Iterator[Contents]:
    arrays = ArrayCollection()
    with path.open("rb") as file, ExitStack() as stack:
        if file.peek(2).startswith(b"PK"):
            archive = stack.enter_context(ZipFile(file))
            names = [name for name in archive.namelist() if name.endswith(".npy")]
            if not names:
                raise UserError(f"it is an archive, not a {FORMAT_NAMES} file. Unpack it.")
            if sum(member.file_size for member in archive.infolist()) > MAX_FILE_BYTES:
                raise UserError(f"it expands beyond {MAX_FILE_BYTES >> 30} GiB. Split it.")
            for name in names:
                add_npy_array(arrays, name[:-4], stack.enter_context(archive.open(name)))
        else:
            add_npy_array(arrays, "", file)
        yield arrays.build_contents()


def add_npy_array(arrays: ArrayCollection, name: str, file: IO[bytes]) -> None:
    if npy_format.read_magic(file) == (1, 0):
        shape, is_fortran_order, dtype = npy_format.read_array_header_1_0(file)
    else:
        shape, is_fortran_order, dtype = npy_format.read_array_header_2_0(file)
    if dtype.hasobject:
        arrays.reject_variable(name, "contains pickled objects, which are never loaded")
        return
    strides = [
        dtype.itemsize * math.prod(shape[:axis] if is_fortran_order else shape[axis + 1 :])
        for axis in range(len(shape))
    ]
    arrays.add_array(name, _FileArray(file, file.tell(), shape, strides, dtype))


class _FileArray:
    """A strided array in a file. It supports field access, and a slice along one axis."""

    def __init__(
        self, file: IO[bytes], offset: int, shape: tuple, strides: list[int], dtype: np.dtype
    ) -> None:
        self._file, self._offset = file, offset
        # A field of a record may be an array itself.
        self.shape, self.dtype = shape + dtype.shape, dtype.base
        self._strides = [
            *strides,
            *(np.empty(dtype.shape, dtype.base).strides if dtype.shape else ()),
        ]

    def __array__(self, dtype: None = None, copy: None = None) -> np.ndarray:
        """Read a scalar or a vector."""
        length, stride = max(zip(self.shape, self._strides, strict=True), default=(1, 1))
        return self._read_values(self._offset, length, stride)

    def __getitem__(self, key: str | tuple) -> "np.ndarray | _FileArray":
        if isinstance(key, str):
            dtype, offset = dict(self.dtype.fields or {})[key][:2]
            return _FileArray(self._file, self._offset + offset, self.shape, self._strides, dtype)
        axis = [isinstance(part, slice) for part in key].index(True)
        start = np.dot([getattr(part, "start", part) for part in key], self._strides)
        count = key[axis].stop - key[axis].start
        return self._read_values(self._offset + int(start), count, self._strides[axis])

    def _read_values(self, offset: int, count: int, stride: int) -> np.ndarray:
        values = np.empty(count, self.dtype)
        if stride == self.dtype.itemsize and isinstance(self._file, io.BufferedReader):
            self._file.seek(offset)
            if self._file.readinto(values.view(np.uint8).data) < values.nbytes:
                raise EOFError("it ends before its last value")
            return values
        step = max(_MAX_READ_BYTES // stride, 1)
        for start in range(0, count, step):
            part = values[start : start + step]
            self._file.seek(offset + start * stride)
            data = self._file.read((len(part) - 1) * stride + self.dtype.itemsize)
            part[:] = np.ndarray(len(part), self.dtype, data, strides=(stride,))
        return values
