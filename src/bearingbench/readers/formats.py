"""Format detection from a file's content, and translation of parser failures to `UserError`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from bearingbench.errors import UserError
from bearingbench.readers.contents import Contents
from bearingbench.readers.options import ReadOptions

MAX_FILE_BYTES = 32 * 2**30
# Each module has `open_contents(path, options)`, and is imported only for its own format.
_SIGNATURES = {
    "hdf5": rb"(.{512}|.{1024}|.{2048})?\x89HDF\r\n|MATLAB 7\.3",
    "matlab": rb"MATLAB 5|.{124}(\0\x01IM|\x01\0MI)",
    "wav": rb"RIFF|RIFX|RF64",
    "npy": rb"\x93NUMPY",
    "tdms": rb"TDSm",
    # A delimiter line, a dataset number, and text, which a column of integers would lack.
    "uff": rb"[\r\n]* {4}-1 *\r?\n {2,4}\d{2,4}[b \r\n].*[A-Za-z]",
    "workbook": rb"\xd0\xcf\x11\xe0",
    "parquet": rb"PAR1",
}


def detect_format(path: Path) -> str:
    if path.is_dir():
        raise UserError("it is a directory. Name the files in it.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"it exceeds the limit of {MAX_FILE_BYTES >> 30} GiB. Split the recording.")
    if not path.is_file():
        raise UserError("it is not a regular file. Save the recording to one first.")
    with path.open("rb") as file:
        head = file.read(4096)
    if not head:
        raise UserError("it is empty. Copy or export it again.")
    if head.startswith(b"version https://git-lfs"):
        raise UserError("it is a Git LFS pointer, not the recording. Run `git lfs pull`.")
    if head.startswith(b"PK\x03\x04"):
        with ZipFile(path) as archive:
            names = archive.namelist()
        is_workbook = any(name.startswith(("xl/workbook.", "content.xml")) for name in names)
        return "workbook" if is_workbook else "npy"
    for name, signature in _SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            return name
    # MATLAB's version 4 has no signature.
    return "matlab" if path.suffix.lower() == ".mat" and b"\0" in head[:16] else "text"


@contextmanager
def open_recording(path: Path, options: ReadOptions) -> Iterator[Contents]:
    """Open a file of any format. Each failure in the context becomes a `UserError` naming it."""
    try:
        module = import_module(f"{__package__}.{detect_format(path)}")
        # Non-finite values are reported by validation, not by NumPy's warnings.
        with np.errstate(all="ignore"), module.open_contents(path, options) as contents:
            yield contents
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    except MemoryError:
        raise UserError(
            f"{path}: it does not fit in memory, or its header is corrupt. Split it."
        ) from None
    except ModuleNotFoundError as error:
        advice = "Use Python 3.14, or install it" if error.name == "h5py" else "Install it"
        raise UserError(f"{path}: its format requires {error.name}. {advice}.") from error
    except Exception as error:  # Each library has its own exceptions for a corrupt file.
        if isinstance(error, OSError) and error.strerror:
            raise UserError(f"{path}: it cannot be read ({error.strerror}).") from error
        raise UserError(
            f"{path}: it is corrupt or truncated ({error}). Copy or export it again."
        ) from error
