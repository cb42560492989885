"""MATLAB files up to version 7, with their structs and cells."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
from scipy.io import loadmat, whosmat

from bearingbench.errors import UserError
from bearingbench.readers.arrays import ArrayCollection
from bearingbench.readers.contents import BLOCK_LENGTH, MAX_CHANNELS, Contents
from bearingbench.readers.matlab_tags import iter_variable_sizes
from bearingbench.readers.npy import add_npy_array
from bearingbench.readers.options import ReadOptions

MAX_VARIABLE_BYTES = 2**31
MAX_EXPANDED_BYTES = 8 * 2**30
_MAX_RESIDENT_BYTES = 2**29


@contextmanager
def open_contents(path: Path, options: ReadOptions) -> Iterator[Contents]:
    sizes = list(iter_variable_sizes(path, MAX_VARIABLE_BYTES))
    if max(sizes, default=0) > MAX_VARIABLE_BYTES or sum(sizes) > MAX_EXPANDED_BYTES:
        raise UserError(
            f"it expands to {sum(sizes) / 2**30:.1f} GiB, above the limit of "
            f"{MAX_VARIABLE_BYTES >> 30} GiB per variable and {MAX_EXPANDED_BYTES >> 30} GiB in "
            "total. Save it with '-v7.3', or split it."
        )
    arrays = ArrayCollection()
    with ExitStack() as stack:
        if sum(sizes) <= _MAX_RESIDENT_BYTES:
            for name, array in _load_arrays(arrays, path, None):
                arrays.add_array(name, array)
        else:
            for variable, _, _ in whosmat(path):
                _spill_variable(arrays, path, variable, stack)
        yield arrays.build_contents()


def _spill_variable(arrays: ArrayCollection, path: Path, variable: str, stack: ExitStack) -> None:
    """Move large arrays to temporary files, so that they and the samples never share memory."""
    for name, array in _load_arrays(arrays, path, [variable]):
        if array.size < BLOCK_LENGTH:
            arrays.add_array(name, array)
            continue
        file = stack.enter_context(TemporaryFile())  # noqa: SIM115
        np.save(file, array)
        file.seek(0)
        add_npy_array(arrays, name, file)


def _load_arrays(
    arrays: ArrayCollection, path: Path, variables: list[str] | None
) -> Iterator[tuple[str, np.ndarray]]:
    def flatten_value(name: str, value: object) -> Iterator[tuple[str, np.ndarray]]:
        if isinstance(value, dict):
            for key, item in value.items():
                yield from flatten_value(f"{name}.{key}", item)
        elif isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object):
            for number, item in enumerate(value[:MAX_CHANNELS] if np.iterable(value) else [], 1):
                # Loggers write a struct per channel, with its name in a field.
                label = item.get("Name", item.get("name")) if isinstance(item, dict) else None
                suffix = f".{label}" if isinstance(label, str) else ""
                yield from flatten_value(f"{name}({number}){suffix}", item)
        elif isinstance(value, int | float | str) or type(value) is np.ndarray:
            yield name, np.asarray(value)
        else:
            kind = "a sparse matrix" if hasattr(value, "nnz") else "a MATLAB object"
            arrays.reject_variable(name, f"is {kind}")

    with path.open("rb") as file:
        loaded = loadmat(file, variable_names=variables, simplify_cells=True, spmatrix=False)
    for name, value in loaded.items():
        if not name.startswith("__"):
            yield from flatten_value(name, value)
