"""A truncated or mutated file of any format gives finite samples or a `UserError`."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat
from waveforms import RATE, X, assert_samples, write_every_format

from bearingbench.errors import UserError
from bearingbench.readers import read_signal

# Metadata is at the start or the end of a file, so positions concentrate there.
POSITIONS = st.integers(-400, 1500) | st.integers(0, 10**5)


@pytest.fixture(scope="module")
def valid_files(tmp_path_factory):
    return write_every_format(tmp_path_factory.mktemp("formats"))


def check_read_outcome(path):
    try:
        reading = read_signal(path, rate=RATE)
    except UserError as error:
        assert str(error).startswith(f"{path}: ")
    else:
        assert reading.samples.size and np.isfinite(reading.samples).all()


def test_unmodified_files_agree(valid_files):
    for path in valid_files:
        assert not assert_samples(path, rate=RATE).warnings


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    mutations=st.lists(st.tuples(POSITIONS, st.integers(0, 255)), max_size=4),
    length=st.none() | POSITIONS,
)
def test_corruption_gives_samples_or_an_error(valid_files, mutations, length):
    for original in valid_files:
        data = bytearray(original.read_bytes())
        for position, value in mutations:
            data[position % len(data)] = value
        path = original.with_stem("corrupt")
        path.write_bytes(data[:length])
        check_read_outcome(path)


@pytest.mark.parametrize("value", [0, 8, 14, 118])
def test_corrupt_matlab_tags_do_not_crash_scipy(tmp_path, value):
    path = tmp_path / "a.mat"
    savemat(path, {"s": {"x": X[:20], "y": "g"}})
    original = path.read_bytes()
    for position in [*range(128, 260), *range(len(original) - 56, len(original))]:
        path.write_bytes(original[:position] + bytes([value]) + original[position + 1 :])
        check_read_outcome(path)
