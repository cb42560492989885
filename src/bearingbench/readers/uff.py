"""Time responses in Universal File Format dataset 58, as text or binary."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from pyuff import UFF

from bearingbench.errors import UserError
from bearingbench.readers.arrays import ArrayCollection
from bearingbench.readers.channels import has_time_name
from bearingbench.readers.contents import HEAD_LENGTH, Column, Contents
from bearingbench.readers.options import ReadOptions
from bearingbench.readers.rates import SECONDS_PER_UNIT, convert_interval

MAX_FILE_BYTES = 2**30
_GENERAL_FUNCTION, _TIME_RESPONSE = 0, 1
_TIME_ABSCISSA_TYPES = (0, 1, 17)  # Unknown, general and time.
_INCREMENT_ROUNDING = 5e-6  # The field's format is E13.5.
_DIRECTIONS = {1: "+X", 2: "+Y", 3: "+Z", -1: "-X", -2: "-Y", -3: "-Z"}


@contextmanager
def open_contents(path: Path, options: ReadOptions) -> Iterator[Contents]:
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise UserError(f"a UFF file is limited to {MAX_FILE_BYTES >> 30} GiB. Split it.")
    uff, arrays, warnings = UFF(str(path)), ArrayCollection(), []
    indices = np.flatnonzero(np.asarray(uff.get_dataset_types()) == 58)
    datasets = [uff.read_datasets(int(index)) for index in indices]
    with path.open("rb") as file:
        file.seek(max(size - 200, 0))
        if not file.read().rstrip(b"\0\x1a\r\n ").endswith(b"-1"):
            warnings.append("it is truncated: its last dataset is incomplete and was skipped.")
    if not datasets:
        problem = "is truncated" if warnings else "has no dataset 58 (function at a nodal DOF)"
        raise UserError(f"it {problem}. Export the time responses again.")
    titles = [_get_text(dataset, "id1") for dataset in datasets]
    for name, dataset in zip(titles, datasets, strict=True):
        if not name or titles.count(name) > 1 or has_time_name(name):
            point = _get_text(dataset, "rsp_ent_name") or dataset["rsp_node"]
            name = f"{name} {point}:{_DIRECTIONS.get(dataset['rsp_dir'], 'S')}".lstrip()
        is_time_response = dataset["func_type"] == _TIME_RESPONSE or (
            dataset["func_type"] == _GENERAL_FUNCTION
            and dataset["abscissa_spec_data_type"] in _TIME_ABSCISSA_TYPES
        )
        if not is_time_response or np.iscomplexobj(dataset["data"]):
            arrays.reject_variable(name, "is not a real time response")
            continue
        if len(dataset["data"]) < dataset["num_pts"]:
            warnings.append(f"'{name}' is truncated: it declares {dataset['num_pts']:,} samples.")
        _add_time_response(arrays, name, dataset)
    contents = arrays.build_contents()
    contents.warnings += warnings
    yield contents


def _add_time_response(arrays: ArrayCollection, name: str, dataset: dict[str, Any]) -> None:
    def add_column(label: str, values: np.ndarray, is_time: bool) -> Column:
        values = values[: dataset["num_pts"]]  # Some writers pad the last line with zeros.
        column = Column(label, values[:HEAD_LENGTH], None, len(values), name, is_time)
        arrays.add_column(column, lambda: [values])
        return column

    column = add_column(name, dataset["data"], is_time=False)
    column.unit = _get_text(dataset, "ordinate_axis_units_lab")
    with suppress(ValueError):
        column.start_time = datetime.strptime(dataset["id3"], "%d-%b-%y %H:%M:%S")
    scale = SECONDS_PER_UNIT.get(_get_text(dataset, "abscissa_axis_units_lab").lower() or "s")
    times = dataset.pop("x")
    if scale and not dataset["abscissa_spacing"]:
        add_column(f"{name}.time", times * scale, is_time=True)
    elif scale and 0 < (interval := dataset["abscissa_inc"] * scale) < 1:
        column.rates = [convert_interval(interval, _INCREMENT_ROUNDING, "its abscissa increment")]


def _get_text(dataset: dict[str, Any], key: str) -> str:
    text = str(dataset.get(key) or "").strip()
    return "" if text.upper() == "NONE" else text
