"""Conversion of Arrow columns to NumPy arrays."""

import numpy as np
import pyarrow as pa

from bearingbench.readers.rates import SECONDS_PER_UNIT


def is_time_type(data_type: pa.DataType) -> bool:
    checks = (pa.types.is_timestamp, pa.types.is_duration, pa.types.is_time64)
    return any(check(data_type) for check in checks)


def convert_to_numpy(array: pa.Array) -> np.ndarray:
    """Convert times to seconds and nulls to NaN. Arrow's `to_numpy` would import pandas."""
    if is_time_type(array.type):
        return convert_to_numpy(array.view(pa.int64())) * SECONDS_PER_UNIT[array.type.unit]
    if pa.types.is_decimal(array.type):
        array = array.cast(pa.float64())
    return array.to_numpy(zero_copy_only=False) if array.null_count else np.from_dlpack(array)
