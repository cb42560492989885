import random
from datetime import datetime, timedelta

import pytest

from bearingbench.diagnosis.ordering import sort_by_time

# They cross noon, midnight, a month and a year.
TIMES = [datetime(2023, 12, 27, 9, 5, 7) + timedelta(hours=7.25 * step) for step in range(90)]


def shuffle_names(names):
    return random.Random(0).sample(names, len(names))


@pytest.mark.parametrize(
    "layout",
    [
        "%Y.%m.%d.%H.%M.%S",
        "pump2_%Y-%m-%dT%H:%M:%S.000Z.csv",
        "%Y%m%d_%H%M%S.wav",
        "%Y%m%d%H%M%S123.wav",
        "%d.%m.%Y %H-%M-%S.txt",
        "%d-%m-%Y_%Hh%Mm%Ss.csv",
        "%-m-%-d-%Y %-I.%M.%S %p.csv",
        "%d%b%Y_%H%M%S.mat",
        "%B %-d, %Y at %H.%M.%S.wav",
        "%d%m%Y_%H%M%S.csv",
        "%y-%m-%d_%H%M%S.csv",
    ],
)
def test_time_stamps_are_parsed_and_sorted(layout):
    expected = {f"2020-01-01/{time.strftime(layout)}": time for time in TIMES}
    assert list(sort_by_time(shuffle_names(list(expected))).items()) == list(expected.items())


@pytest.mark.parametrize(
    "names",
    [
        ["1.csv", "2.csv", "10.csv", "100.csv"],
        ["Run9.wav", "run10.wav", "RUN011.wav"],
        ["b_1700000000.csv", "a_1700000600.csv", "a_1700001200.csv"],
        [f"2024-03-01_{number}.csv" for number in range(1, 130)],
        [f"sn1234567890_{number}.csv" for number in range(1, 12)],
        [f"{hour:02}-{minute:02}-10.csv" for hour in range(8, 14) for minute in (0, 10, 30)],
        ["2024-03-01_100000.25.csv", "2024-03-01_100000.75.csv", "2024-03-01_100001.25.csv"],
    ],
)
def test_numbers_are_in_natural_order(names):
    assert list(sort_by_time(shuffle_names(names))) == names


def test_names_without_numbers_keep_their_order():
    assert list(sort_by_time(["new.csv", "worn.csv", "failed.csv"]))[1] == "worn.csv"


def test_a_name_without_the_time_stamp_is_omitted():
    names = ["2024-03-01.csv", "2024-03-02.csv"]
    assert list(sort_by_time(["test.csv", *names])) == names


def test_ambiguous_dates_get_a_warning(caplog):
    names = ["02-01-2024.csv", "05-01-2024.csv", "01-02-2024.csv"]
    assert list(sort_by_time(names)) == names
    assert "ambiguous" in caplog.text
