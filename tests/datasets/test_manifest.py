"""A manifest gives the same dataset however it is saved, and never hides a leak."""

import shutil
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np
import pytest

from bearingbench.bearings.geometry import BEARING_MODELS
from bearingbench.datasets.manifest import ManifestDataset, iter_manifest_signals
from bearingbench.datasets.registry import create_dataset
from bearingbench.errors import UserError
from bearingbench.parsing import parse_number
from bearingbench.readers.tables import MAX_TABLE_BYTES, read_table

HEADER = "file,rate,rpm,bearing,faults,model\n"
CLEAN = HEADER + "a.npy,12000,1797.5,Bé 1,inner,6205\nb.npy,12000,900,B2,,6205\n"


@pytest.fixture
def manifest(tmp_path):
    rng = np.random.default_rng(0)
    for name, shape in {"a": 500, "b": 500, "two": (500, 2)}.items():
        np.save(tmp_path / f"{name}.npy", rng.normal(size=shape))

    def write(content, encoding="utf-8"):
        (tmp_path / "rig.csv").write_bytes(content.encode(encoding))
        return tmp_path / "rig.csv"

    return write


def describe_signals(path, fault_types=()):
    return [replace(signal, samples=None) for signal in iter_manifest_signals(path, fault_types)]


def list_manifest_files(path):
    """The files that the fingerprint hashes."""
    files = []
    create_dataset("mine", {"manifest": path}).compute_fingerprint(files.append)
    return sorted(files)


def test_defaults(manifest, tmp_path):
    path = manifest(CLEAN)
    assert list_manifest_files(path) == [tmp_path / "a.npy", tmp_path / "b.npy"]
    first, second = iter_manifest_signals(path)
    assert (first.recording, first.condition, first.load) == ("a.npy", "Bé 1", "1797.5")
    assert (first.faults, second.faults) == ({"inner"}, set())
    assert first.location == second.location
    assert first.machine.orders == BEARING_MODELS["6205"]
    np.testing.assert_allclose(first.samples, np.load(tmp_path / "a.npy"), atol=1e-6)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_as_a_spreadsheet_saves_it(manifest, encoding):
    expected = describe_signals(manifest(CLEAN))
    untidy = (
        "Rig 2, spring\r\n;;;\r\n"
        "File ;Sample Rate (Hz);RPM;Bearing;Fault type;Bearing model;Notes;\r\n"
        'a.npy;12.000;1.797,5; Bé 1;Inner race;SKF 6205-2RS;"noisy;\nredo";\r\n;;;\r\n'
        "b.npy;12 kHz;900;B2;Normal;6205ZZ\r\n"
    )
    assert describe_signals(manifest(untidy, encoding)) == expected


@pytest.mark.parametrize(
    ("typed", "faults"),
    [
        ("IR+OR", {"inner", "outer"}),
        ('"Outer ring, rolling element"', {"outer", "ball"}),
        ("inner and ball", {"inner", "ball"}),
        ("inner outer", {"inner", "outer"}),
        ("Cage", {"cage"}),
        ("no fault", set()),
        *((word, set()) for word in ("-", "Undamaged", "fault-free", "w/o fault", "0", "0.0")),
        *((word, set()) for word in ("No damage", "non-faulty", "Normal condition", "faultless")),
    ],
)
def test_fault_spellings(manifest, typed, faults):
    assert (
        describe_signals(manifest(f"{HEADER}a.npy,12000,900,B1,{typed},6205"))[0].faults == faults
    )


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        ("balls,ball_diameter,pitch_diameter", "9,7.940,39.04"),
        ("bpfi,bpfo,bsf,ftf", "5.415,3.585,2.357,0.398"),
        ("orders", '"5.415,3.585,2.357,0.398"'),
        ("orders", '"5,415; 3,585; 2,357; 0,398"'),
    ],
)
def test_geometry_and_orders(manifest, columns, cells):
    path = manifest(f"file,rate,rpm,bearing,faults,{columns}\na.npy,12000,900,B1,,{cells}")
    orders = describe_signals(path)[0].machine.orders
    assert astuple(orders) == pytest.approx(astuple(BEARING_MODELS["6205"]), abs=1e-3)


def test_two_sensors_share_a_condition(manifest):
    path = manifest(
        f"channel,location,{HEADER}0,DE,two.npy,12000,900,B1,ball,6205\n"
        "1,FE,two.npy,12000,900,B2,,6203\n,de,a.npy,12000,900,b 1,ball,6205\n"
    )
    assert [(it.bearing, it.location, it.condition) for it in describe_signals(path)] == [
        ("B1", "DE", "B1+B2"),
        ("B2", "FE", "B1+B2"),
        ("B1", "DE", "B1"),
    ]
    assert len(list_manifest_files(path)) == 2


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("./a.npy,12000,900,B2,,6205", "already on line 2"),
        ("b.npy,12000,900,b1,outer,6205", "other faults on line 2"),
        ("b.npy,12000,900,B-1,inner,6205", "Spell them alike"),
        ("b.npy,12000,900,B01,inner,6205", "'B01' the 'B1'"),
        ("b.npy,12000,900,B1.0,inner,6205", "'B1.0' the 'B1'"),
        ("b.npy,12000,900,B2,Rust,6205", r"fault_types: \[rust\]"),
        ("b.npy,12000,900,B2,no inner,6205", "unknown"),
        ("b.npy,12000,900,B2,w/o inner,6205", "unknown"),
        ("b.npy,12000,900,B2,1,6205", "unknown"),
        ("b.npy,12000,900,B2,??,6205", "Name a type"),
        ("b.npy,12000,900,B2,iner,6205", "Did you mean 'inner'"),
        ("b.npy,12000,900,B2,healthy+ball,6205", "healthy or faulty"),
        ("b.npy,12000,900,B2,?,6205", "Name the faults"),
        ("B.NPY ,12000,900,B2,,6205", "Did you mean 'b.npy'"),
        ('b.npy,12000,"12,500",B2,,6205', "may mean 12.5 or 12500"),
        ("b.npy,12000,900,B2,,62052", "not known"),
        ("b.npy,12000,900,B2,inner,outer,6205", "more cells"),
        ('b.npy,12000,900,"B2,,6205\ntwo.npy,12000,900,B3,,6205\n', "open quote"),
    ],
)
def test_a_bad_row(manifest, row, message):
    with pytest.raises(UserError, match=f"line 3: .*{message}"):
        list_manifest_files(manifest(f"{HEADER}a.npy,12000,900,B1,inner,6205\n{row}"))


def test_declared_fault_types(manifest):
    path = manifest(f"{HEADER}a.npy,12000,900,B1,Dry run+IR,6205\nb.npy,12000,900,B2,0,6205")
    assert [s.faults for s in describe_signals(path, ["dry-run"])] == [{"dry_run", "inner"}, set()]
    assert describe_signals(path, ["dry run", 0])[1].faults == {"0"}
    with pytest.raises(UserError, match=r"fault_types: \[rust, dry_run\]"):
        describe_signals(path, ["rust"])
    with pytest.raises(UserError, match="'start', a column"):
        describe_signals(path, ["start"])


@pytest.mark.parametrize("names", [("1", "1.0"), ("7", "007"), ("1_2", "01-02"), ("1", '"1,00"')])
def test_two_spellings_of_a_bearing_are_refused(manifest, names):
    rows = "a.npy,12000,900,{},,6205\nb.npy,12000,900,{},,6205".format(*names)
    with pytest.raises(UserError, match="Spell them alike"):
        describe_signals(manifest(HEADER + rows))


@pytest.mark.parametrize(
    "names", [("1", "10"), ("1_11", "11_1"), ("OR0.5", "OR0.05"), ("1.01", "11"), ("101", "11")]
)
def test_similar_names_are_different_bearings(manifest, names):
    rows = "a.npy,12000,900,{},,6205\nb.npy,12000,900,{},,6205".format(*names)
    assert tuple(signal.bearing for signal in describe_signals(manifest(HEADER + rows))) == names


def test_a_bearing_may_gain_faults(manifest):
    path = manifest(f"{HEADER}a.npy,12000,900,B1,inner,6205\nb.npy,12000,900,B1,healthy,6205")
    assert [signal.condition for signal in describe_signals(path)] == ["B1 (inner)", "B1 (healthy)"]


def test_all_bad_rows_are_reported_together(manifest):
    with pytest.raises(
        UserError, match=r"(?s)line 2: .*'fast'.*bearing is empty.*line 4: .*c\.npy"
    ):
        list_manifest_files(
            manifest(f"{HEADER}a.npy,12000,fast,,,6205\n\nc.npy,12000,900,B2,,6205")
        )


def test_a_mistyped_column(manifest):
    with pytest.raises(UserError, match=r"'locaton'\. Did you mean 'location'"):
        list_manifest_files(manifest(f"locaton,{HEADER}DE,a.npy,12000,900,B1,,6205"))


def test_a_copied_recording_is_a_leak(manifest, tmp_path):
    np.savetxt(tmp_path / "copy.txt", np.load(tmp_path / "a.npy"))
    with pytest.raises(UserError, match=r"line 4: .*same samples as a\.npy"):
        describe_signals(manifest(CLEAN + "copy.txt,12000,900,B3,,6205"))


def test_a_table_has_a_size_limit(tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(MAX_TABLE_BYTES + 1)
    with pytest.raises(UserError, match="64 MiB"):
        read_table(tmp_path / "big.csv", ["file"])


@pytest.mark.parametrize("typed", ["1797.5", "1797,5", "1,797.5", "1.797,5", "1 797,5", "1'797.5"])
def test_numbers_of_other_locales(typed):
    assert parse_number(typed) == 1797.5


def test_the_hit_sm_example(recordings, tmp_path):
    for file in (recordings / "hit-sm").glob("*.mat"):
        (tmp_path / file.name).symlink_to(file.resolve())
    signals = describe_signals(
        shutil.copy(Path(__file__).parents[2] / "examples/hit-sm.csv", tmp_path)
    )
    assert len(signals) == 21
    assert len({signal.bearing for signal in signals}) == 7


@pytest.mark.parametrize(
    ("name", "directory", "signal_count"), [("adi", "adi", 390), ("mfpt", "", 17)]
)
def test_example_manifests_list_the_real_recordings(recordings, name, directory, signal_count):
    path = Path(__file__).parents[2] / f"examples/{name}.csv"
    dataset = ManifestDataset(
        name=name, manifest=path, directory=f"$BEARINGBENCH_RECORDINGS/{directory}"
    )
    assert sum(1 for _ in dataset.iter_signals(Path())) == signal_count
    with pytest.raises(UserError, match=r"`directory`.*UNSET_VARIABLE.*does not exist"):
        ManifestDataset(name=name, manifest=path, directory="$UNSET_VARIABLE").list_files()
