import numpy as np
import pytest

from bearingbench.errors import UserError
from bearingbench.readers import multichannel, read_signal
from bearingbench.readers.multichannel import load_channels
from bearingbench.readers.options import ReadOptions
from bearingbench.readers.rows import RowParser

SAMPLES = np.random.default_rng(0).normal(size=(3000, 3)).round(4)


def write_table(directory, edit_cells=lambda cells: None, header="time (s),x,y,z"):
    cells = np.column_stack([np.arange(3000) / 1000, SAMPLES]).astype(str)
    edit_cells(cells)
    path = directory / "a.csv"
    path.write_text("\n".join([header, *map(",".join, cells)]))
    return path


def describe_outcome(read):
    try:
        reading = read()
    except UserError as error:
        return str(error)
    return reading.samples.tolist(), reading.rate, reading.warnings


@pytest.mark.parametrize(("limit", "expected_pass_count"), [(2**26, 1), (100, 3)])
def test_a_file_is_parsed_once_unless_it_is_large(
    tmp_path, monkeypatch, limit, expected_pass_count
):
    calls, iter_blocks = [], RowParser.iter_blocks
    monkeypatch.setattr(RowParser, "iter_blocks", lambda *a: calls.append(a) or iter_blocks(*a))
    monkeypatch.setattr(multichannel, "MAX_RESIDENT_SAMPLES", limit)
    channels = load_channels(write_table(tmp_path), ["all"], None, ReadOptions())
    samples = np.column_stack([channel.read_signal().samples for channel in channels])
    np.testing.assert_allclose(samples, SAMPLES, rtol=1e-6)
    assert len(calls) == expected_pass_count


@pytest.mark.parametrize(
    ("rows", "text"), [(slice(2500, None), ""), (2500, "nan"), (2500, "?"), (slice(None), "0")]
)
def test_a_defective_channel_does_not_affect_the_others(tmp_path, rows, text):
    path = write_table(tmp_path, lambda cells: cells.__setitem__((rows, 2), text))
    channels = load_channels(path, ["all"], None, ReadOptions())
    expected = [describe_outcome(lambda name=name: read_signal(path, name)) for name in "xyz"]
    assert [describe_outcome(channel.read_signal) for channel in channels] == expected
    assert len(expected[2][0]) == 3000


@pytest.mark.parametrize(
    ("header", "expected"), [("time (s),x,rpm,z", ["x", "z"]), ("time (s),x,all,z", ["all"])]
)
def test_all_excludes_the_speed_and_yields_to_a_column_name(tmp_path, header, expected):
    channels = load_channels(write_table(tmp_path, header=header), ["all"], None, ReadOptions())
    assert [channel.name for channel in channels] == expected
