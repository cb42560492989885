"""HDF5 files, which include those of MATLAB 7.3."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np

from bearingbench.readers.arrays import ArrayCollection
from bearingbench.readers.contents import MAX_CHANNELS, Contents
from bearingbench.readers.options import ReadOptions

_MAX_DEPTH = 16


@contextmanager
def open_contents(path: Path, options: ReadOptions) -> Iterator[Contents]:
    with h5py.File(path, "r") as file:
        arrays = ArrayCollection()
        _add_node(arrays, "", file, 0)
        yield arrays.build_contents()


def _add_node(arrays: ArrayCollection, name: str, node: h5py.HLObject, depth: int) -> None:
    matlab_class = np.asarray(node.attrs.get("MATLAB_class", ""), "S").item()
    if depth == _MAX_DEPTH or matlab_class == b"logical":
        return
    arrays.add_attributes(name, node.attrs)
    if isinstance(node, h5py.Group):
        for key in node:
            # '#refs#' contains the members of cells, which are reached through their references.
            if not key.startswith("#") and isinstance(node.get(key, getlink=True), h5py.HardLink):
                _add_node(arrays, f"{name}.{key}".lstrip("."), node[key], depth + 1)
    elif not isinstance(node, h5py.Dataset) or node.shape is None:
        return
    elif matlab_class == b"char":
        if node.size <= 100:
            arrays.add_array(name, np.asarray("".join(map(chr, node[()].ravel()))))
    elif h5py.check_ref_dtype(node.dtype):
        references = node[()].ravel() if node.size <= MAX_CHANNELS else []
        for number, reference in enumerate(references, start=1):
            _add_node(arrays, f"{name}({number})", node.file[reference], depth + 1)
    else:
        arrays.add_array(name, node, is_transposed=bool(matlab_class))
