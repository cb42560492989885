"""The audit finds what the subsets of any split table share."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from bearingbench.cli.app import app
from bearingbench.errors import UserError
from bearingbench.protocols.audit import audit_rows
from bearingbench.protocols.registry import create_splitter
from bearingbench.protocols.split_files import get_split_path, read_split, write_split_files
from bearingbench.protocols.split_table import read_split_table

spans = st.lists(st.tuples(st.integers(0, 60), st.integers(1, 9)), min_size=1, max_size=6)


@given(spans, spans)
def test_shared_samples_match_a_plain_loop(train, test):
    rows = [("train", a, a + n) for a, n in train] + [("test", a, a + n) for a, n in test]
    frame = pd.DataFrame(rows, columns=["side", "start", "stop"])
    found = audit_rows(frame.assign(recording="r", location="", bearing="b", faulty=True))[0].shared
    covered = [{i for a, n in side for i in range(a, a + n)} for side in (train, test)]
    assert bool(found) == bool(covered[0] & covered[1])


def test_the_audit_command_reads_split_files(table, tmp_path):
    write_split_files(table, create_splitter(), 1, tmp_path)
    assert np.array_equal(
        read_split(tmp_path, 0), next(create_splitter().generate_splits(table, 1))
    )
    path = str(get_split_path(tmp_path, 0))
    lenient, strict = (
        CliRunner().invoke(app, ["audit", path, *more]) for more in ([], ["--strict"])
    )
    assert (lenient.exit_code, strict.exit_code) == (0, 3)
    assert "DE-healthy, FE-healthy" in lenient.output


def test_the_audit_command_reads_a_spreadsheets_table(tmp_path):
    text = "My split\r\n\r\nFile;Bearing;Split;Start\r\na.wav;B1;Train;0\r\nA.WAV;b1;TEST;512\r\n"
    (tmp_path / "split.csv").write_text(text, "utf-8-sig")
    command = ["audit", str(tmp_path / "split.csv"), "--window"]
    overlapping, apart = (CliRunner().invoke(app, [*command, size]) for size in ("1024", "512"))
    assert overlapping.exit_code == apart.exit_code == 3
    assert "share samples: a.wav" in overlapping.output
    assert "No samples are shared" in apart.output
    assert "faulty bearings are shared: B1" in apart.output


def run_audit(tmp_path, header, rows):
    (tmp_path / "split.csv").write_text("\n".join([header, *rows.split()]))
    return CliRunner().invoke(app, ["audit", str(tmp_path / "split.csv")])


@pytest.mark.parametrize("names", [("1", "1.0"), ("7", "007"), ("B1", "B01"), ("B1", "B-1")])
def test_two_spellings_of_a_bearing_are_named(tmp_path, names):
    (tmp_path / "split.csv").write_text("side,file,bearing\ntrain,a,{}\ntest,b,{}".format(*names))
    with pytest.raises(UserError, match=f"line 3: .*'{names[1]}' and '{names[0]}'"):
        read_split_table(tmp_path / "split.csv")


@pytest.mark.parametrize(
    ("column", "shared", "other", "exit_code"),
    [
        ("fault", "0", "1", 3),
        ("faulty", "0", "2", 3),
        ("faulty", "", "1", 3),
        ("faulty", "0", "1", 0),
        ("fault", "Undamaged", "inner", 0),
    ],
)
def test_zero_is_healthy_only_as_a_boolean(tmp_path, column, shared, other, exit_code):
    rows = f"train,a,B1,{shared} test,b,B1,{shared} test,c,B2,{other}"
    assert run_audit(tmp_path, f"side,file,bearing,{column}", rows).exit_code == exit_code


@pytest.mark.parametrize(
    ("rows", "exit_code", "is_selected_on_test"),
    [
        ("train,a,B1 val,b,B2 test,c,B2", 3, True),
        ("train,a,B1 val,b,B1 test,c,B2", 3, False),
        ("train,a,B1 val,b,B2 test,c,B3", 0, False),
        ("train,a,B1 val,b,B2", 0, False),
    ],
)
def test_validation_is_a_third_subset(tmp_path, rows, exit_code, is_selected_on_test):
    result = run_audit(tmp_path, "side,file,bearing", rows)
    assert result.exit_code == exit_code
    assert ("selected on test data" in result.output) == is_selected_on_test
