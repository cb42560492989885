import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from studies import build_signal_table

from bearingbench.datasets.table import is_faulty
from bearingbench.errors import UserError
from bearingbench.protocols.audit import audit_split
from bearingbench.protocols.registry import create_splitter


def draw_splits(table, splitter, split_count):
    return list(splitter.generate_splits(table, split_count))


def get_shared_kinds(table, split):
    return {finding.kind for finding in audit_split(table, split) if finding.shared}


def create_rig(**bearings):
    """One location, with so many bearings per state and two recordings of each."""
    return build_signal_table(
        (f"{state}{n}-{take}", "A", f"{state}{n}", f"{state}{n}", set(state.split("_")) - {"ok"})
        for state, count in bearings.items()
        for n in range(count)
        for take in range(2)
    )


def test_the_papers_splits(table):
    splits = draw_splits(table, create_splitter(), 30)
    folds = draw_splits(table, create_splitter("tuning"), 3)
    assert len({tuple(split) for split in splits + folds}) == 33
    for split in splits + folds:
        tested = set(table["condition"][split == "test"])
        assert (sum(split == "train"), sum(split == "test")) == (72, 42)
        assert len({name.rpartition("-")[0] for name in tested}) == len(tested) == 7
        assert get_shared_kinds(table, split) == {"healthy bearings"}
    times_tested = sum(split == "test" for split in folds)
    assert list(times_tested) == [3 if name == "healthy" else 1 for name in table["condition"]]


def test_draws_are_fixed_and_do_not_depend_on_row_order_or_their_number(table):
    reversed_splits = draw_splits(table[::-1].reset_index(drop=True), create_splitter(), 40)
    expected = draw_splits(table, create_splitter(), 30)
    assert np.array_equal(np.array(reversed_splits)[:30, ::-1], expected)
    (fold,) = draw_splits(table, create_splitter("tuning"), 1)
    assert sorted(set(table["condition"][fold == "test"])) == [
        *("DE-ball-21", "DE-inner-21", "DE-outer-21"),
        *("FE-ball-07", "FE-inner-14", "FE-outer-07", "healthy"),
    ]


@pytest.mark.parametrize("name", ["bearing-wise", "by-size"])
def test_one_to_two_trains_on_what_two_to_one_tests(table, name):
    usual, swapped = (
        draw_splits(table, create_splitter(name, ratio), 4) for ratio in ("2:1", "1:2")
    )
    for first, second in zip(usual, swapped, strict=True):
        assert list(second == "train") == list(
            (first == "test") & (table["condition"] != "healthy")
        )


def test_by_size_tests_each_size_ten_times(table):
    splits = draw_splits(table, create_splitter("by-size"), 30)
    tested = ["".join(sorted(set(table["size"][split == "test"]))) for split in splits]
    assert tested == ["07", "14", "21"] * 10


def test_side_disjoint_shares_nothing_and_runs_both_ways(table):
    splits = draw_splits(table, create_splitter("side-disjoint"), 6)
    healthy = ~is_faulty(table)
    assert [set(table["location"][healthy & (s == "train")]) for s in splits] == [
        {"DE"},
        {"FE"},
    ] * 3
    for split, drawn in zip(splits[::2], draw_splits(table, create_splitter(), 3), strict=True):
        assert not get_shared_kinds(table, split)
        assert list(split[~healthy]) == list(drawn[~healthy])


def test_leaky_protocols_leak_what_they_say(table):
    (by_load,) = draw_splits(table, create_splitter("leaky-by-load"), 1)
    (dealt,) = draw_splits(table, create_splitter("leaky-random-windows"), 1)
    assert get_shared_kinds(table, by_load) == {"faulty bearings", "healthy bearings"}
    assert get_shared_kinds(table, dealt) >= {"samples", "recordings", "faulty bearings"}


@pytest.mark.parametrize(
    ("moved", "side", "message"),
    [
        ("recording == 209 or recording == 210", "train", "both sides"),
        ("condition == 'healthy'", "train", "healthy condition is in training"),
        ("condition == 'DE-inner-21'", "train", "no bearing with the fault 'inner' at DE"),
    ],
)
def test_a_bad_split_is_refused(table, moved, side, message):
    split = draw_splits(table, create_splitter("tuning"), 1)[0]
    split[table.query(moved).index] = side
    with pytest.raises(UserError, match=message):
        create_splitter().check_split(table, split, "It")


@given(st.integers(2, 7), st.integers(2, 4), st.integers(0, 3), st.integers(0, 4))
def test_any_rig_splits_by_bearing(inner, outer, compound, healthy):
    table = create_rig(inner=inner, cage=outer, inner_cage=compound, ok=healthy)
    for split in draw_splits(table, create_splitter(), 2):
        create_splitter().check_split(table, split, "It")
        assert not get_shared_kinds(table, split)
        healthy_split = set(split[~is_faulty(table)])
        assert healthy_split == [set(), {"test"}, {"train", "test"}][min(healthy, 2)]


def test_a_fault_seen_once_alone_and_once_in_a_compound_still_splits():
    table = create_rig(ok=2, inner=2, outer=2, ball=1, inner_ball=1)
    for split in draw_splits(table, create_splitter(), 3) + draw_splits(
        table, create_splitter("tuning"), 3
    ):
        assert set(split[table["y_ball"] == 1]) == {"train", "test"}


def test_a_bearing_that_moves_between_assemblies_keeps_them_together():
    rows = [(f"r{n}", "A", f"b{n}", f"c{n}", ["inner" if n < 4 else "outer"]) for n in range(7)]
    table = build_signal_table([*rows, ("again", "A", "b0", "rebuilt", ["inner"])])
    assert all(split[0] == split[-1] for split in draw_splits(table, create_splitter(), 9))


@pytest.mark.parametrize(
    ("bearings", "message"),
    [
        ({"inner": 3, "outer": 1}, "only one has the fault 'outer'"),
        ({"inner": 3, "ok": 1}, "healthy"),
    ],
)
def test_too_few_bearings_name_the_short_class(bearings, message):
    with pytest.raises(UserError, match=message):
        draw_splits(create_rig(**bearings), create_splitter(), 1)
