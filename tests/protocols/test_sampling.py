"""Balanced sampling, and validation within a split's training bearings."""

from collections import Counter
from math import ceil, comb, prod

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from studies import build_signal_table

from bearingbench.errors import UserError
from bearingbench.protocols.registry import SPLITTERS, create_splitter

BALANCED = create_splitter(sampling="balanced")


def create_rig(**bearing_counts):
    return build_signal_table(
        (f"{state}-{n}", "A", f"{state}-{n}", f"{state}-{n}", set(state.split("_")) - {"ok"})
        for state, count in bearing_counts.items()
        for n in range(count)
    )


def assert_balanced(table, splits):
    """After every split. A condition's class is its name without the last part."""
    counts = Counter()
    classes = table.groupby(table["condition"].str.rpartition("-")[0])["condition"].unique()
    for split in splits:
        counts.update(set(table["condition"][split == "test"]))
        assert all(np.ptp([counts[name] for name in names]) <= 1 for names in classes)
    return counts


def test_cwru_bearings_are_each_tested_ten_times(table):
    splits = list(BALANCED.generate_splits(table, 100))
    folds = list(create_splitter("tuning").generate_splits(table, 3))
    assert len({tuple(split) for split in splits + folds}) == 103
    assert_balanced(table, splits)
    assert Counter(assert_balanced(table, splits[:30]).values()) == {10: 18, 30: 1}
    reversed_splits = BALANCED.generate_splits(table[::-1].reset_index(drop=True), 31)
    assert np.array_equal(np.array(list(reversed_splits))[:, ::-1], splits[:31])


@given(st.integers(2, 11), st.integers(2, 7), st.integers(0, 3), st.integers(0, 5))
def test_any_rig_is_balanced(inner, outer, compound, healthy):
    table = create_rig(inner=inner, outer=outer, inner_outer=compound, ok=healthy)
    splits = list(BALANCED.generate_splits(table, 40))
    assert_balanced(table, splits)
    assert not any(BALANCED.find_class_problems(table, split) for split in splits[::8])


@pytest.mark.parametrize(
    "counts", [(2, 2), (3, 2), (3, 3), (2, 2, 2), (3, 3, 2), (3, 3, 3), (4, 3), (5, 2), (4, 4)]
)
def test_a_small_rig_uses_every_split_before_it_repeats(counts):
    table = create_rig(**dict(zip(("inner", "outer", "ball"), counts, strict=False)), ok=1)
    split_count = prod(comb(count, ceil(count / 3)) for count in counts)
    splits = list(BALANCED.generate_splits(table, 2 * split_count + 1))
    assert len({tuple(split) for split in splits[:split_count]}) == split_count
    assert_balanced(table, splits)


def test_splits_stay_valid_where_balance_is_impossible():
    """Only two of the three bearings have the negatives that both subsets need."""
    rows = [(f"worn{n}", "A", f"b{n}", f"worn{n}", ["inner"]) for n in range(3)]
    table = build_signal_table(
        [*rows, *((f"new{n}", "A", f"b{n}", f"new{n}", []) for n in range(2))]
    )
    splits = list(BALANCED.generate_splits(table, 10))
    for split in splits:
        BALANCED.check_split(table, split, "Split")
    assert list(np.sum(np.array(splits) == "test", axis=0)[:3]) == [5, 5, 0]


@pytest.mark.parametrize("name", [name for name in SPLITTERS if name != "transfer"])
def test_a_splitter_declares_whether_sampling_affects_it(name, table):
    first, second = (create_splitter(name, sampling=it) for it in ("balanced", "independent"))
    splits = [list(splitter.generate_splits(table, 6)) for splitter in (first, second)]
    assert first.uses_sampling == (first != second) == (not np.array_equal(*splits))


def test_cwru_validates_on_each_training_bearing_once(table):
    (outer_split,) = BALANCED.generate_splits(table, 1)
    folds = list(BALANCED.generate_validation_splits(table, outer_split))
    assert len(folds) == 2
    assert list(sum(fold == "test" for fold in folds)) == list(outer_split == "train")
    for fold in folds:
        BALANCED.check_split(table, fold, "Fold")


def test_validation_needs_two_training_bearings_per_fault():
    table = create_rig(inner=3, outer=2, ok=1)
    (outer_split,) = BALANCED.generate_splits(table, 1)
    with pytest.raises(UserError, match=r"training bearings.*'outer' at A.*tune: paper"):
        BALANCED.generate_validation_splits(table, outer_split)
