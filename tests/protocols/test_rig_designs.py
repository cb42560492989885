"""On any rig design, a bearing is in both subsets only if the report is told."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from studies import MACHINE, build_signal_table

from bearingbench.bearings.geometry import FaultOrders
from bearingbench.bearings.signals import Signal
from bearingbench.datasets.store import SignalStore
from bearingbench.datasets.table import is_faulty
from bearingbench.errors import UserError
from bearingbench.protocols.audit import (
    find_bearings_in_both_datasets,
    find_shared_healthy_bearings,
    lacks_healthy_training,
)
from bearingbench.protocols.registry import create_splitter, list_protocol_names

BALANCED = create_splitter(sampling="balanced")


def create_rig(counts, partner_count=0, starts_healthy=False, seed=None):
    """`counts` bearings per state at DE, at two loads, opposite `partner_count` healthy ones."""
    rng, rows = np.random.RandomState(seed), []
    for state, count in counts.items():
        faults = set(state.split("+")) - {"ok"}
        for index in range(count):
            bearing, size = f"{state}{index}", str(index % 2) * bool(faults)
            for present in [faults, set()] if faults and starts_healthy else [faults]:
                partner = index if seed is None else rng.randint(99)
                condition = f"{bearing}-{len(present)}"
                for load in "12":
                    recording = f"{condition}-{load}"
                    rows.append((recording, "DE", bearing, condition, present, size, load))
                    if partner_count:
                        name = f"P{partner % partner_count}"
                        rows.append((recording, "FE", name, condition, [], size, load))
    return build_signal_table(rows)


def get_shared_bearings(table, split):
    train, test = (table["bearing"][np.isin(split, [side, "both"])] for side in ("train", "test"))
    return set(train) & set(test)


@settings(max_examples=40)
@given(
    st.fixed_dictionaries(
        {"inner": st.integers(2, 6), "outer": st.integers(2, 6)}
        | {"inner+outer": st.integers(0, 2), "ok": st.integers(0, 4)}
    ),
    st.sampled_from([0, 1, 2, 6, 40]),
    st.booleans(),
    st.integers(0, 99),
    st.sampled_from(["bearing-wise", *list_protocol_names()]),
    st.sampled_from(["balanced", "independent"]),
    st.sampled_from(["2:1", "1:2"]),
)
def test_no_bearing_is_shared_unless_marked(
    counts, partner_count, starts_healthy, seed, name, sampling, ratio
):
    table = create_rig(counts, partner_count, starts_healthy, seed)
    splitter = create_splitter(name, ratio, sampling)
    try:
        splits = list(splitter.generate_splits(table, 4))
        for split in splits:
            splitter.check_split(table, split, "Split")
    except UserError:
        assert name != "bearing-wise"  # The others have further requirements.
        return
    shared = set().union(*(get_shared_bearings(table, split) for split in splits))
    if splitter.leaky:
        assert shared
    else:
        assert shared == set(find_shared_healthy_bearings(table, splits))
        assert not shared & set(table["bearing"][is_faulty(table)])


def test_partner_bearings_stay_in_one_subset_where_the_design_allows():
    table = create_rig({"inner": 6, "outer": 6, "ok": 3}, partner_count=6)
    splits = list(BALANCED.generate_splits(table, 10))
    for split in splits:
        BALANCED.check_split(table, split, "Split")
        for fold in [split, *BALANCED.generate_validation_splits(table, split)]:
            assert not get_shared_bearings(table, fold)
    assert find_shared_healthy_bearings(table, create_splitter().generate_splits(table, 1))


def test_a_single_partner_is_reported_if_it_has_a_name(table):
    rig = create_rig({"inner": 3, "outer": 3}, partner_count=1)
    assert find_shared_healthy_bearings(rig, BALANCED.generate_splits(rig, 3)) == ["P0"]
    assert find_shared_healthy_bearings(table, BALANCED.generate_splits(table, 3)) == []


def test_a_run_to_failure_keeps_each_bearing_in_one_subset():
    table = create_rig({"inner": 3}, starts_healthy=True)
    for split in BALANCED.generate_splits(table, 3):
        BALANCED.check_split(table, split, "Split")
        assert not get_shared_bearings(table, split)


@pytest.mark.parametrize(("healthy_count", "expected"), [(0, True), (1, True), (2, False)])
def test_training_without_healthy_signals_is_reported(healthy_count, expected):
    table = create_rig({"inner": 3, "outer": 3, "ok": healthy_count})
    assert lacks_healthy_training(table, BALANCED.generate_splits(table, 3)) == expected


def test_a_condition_column_that_holds_the_health_state_is_named():
    table = create_rig({"inner": 3, "outer": 3, "ok": 2})
    table["condition"] = table["bearing"].str[:-1]
    with pytest.raises(UserError, match=r"3 bearings .*condition='inner'.*not a health state"):
        BALANCED.generate_splits(table, 1)


def test_bearings_of_both_datasets_are_found():
    def create_signal(bearing, *faults, machine=MACHINE):
        return Signal(bearing, "DE", bearing, bearing, frozenset(faults), machine, np.ones(8))

    other_machine = replace(MACHINE, orders=FaultOrders.from_model("6203"))
    common = [create_signal("Normal"), create_signal("B1", "inner")]
    signals = [*common, *(create_signal(f"B{n}", "outer") for n in (2, 3, 4))]
    test_signals = [
        *common,
        create_signal("b-02"),
        create_signal("B3", "inner"),
        create_signal("B4", "outer", machine=other_machine),
        create_signal("B5", "outer"),
    ]
    table = SignalStore.build([*signals, *test_signals], MACHINE.rate).table
    table["test_only"] = table.index >= len(signals)
    table["rig"], table["prefix"] = table["test_only"] * 1, np.where(table["test_only"], "x/y/", "")
    table[["recording", "bearing"]] = table[["recording", "bearing"]].radd(table["prefix"], axis=0)
    assert find_bearings_in_both_datasets(table) == ["x/y/B1", "x/y/b-02"]
