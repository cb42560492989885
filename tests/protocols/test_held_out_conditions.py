"""The protocols that hold out a load or a rig."""

import pandas as pd

from bearingbench.datasets.table import is_faulty
from bearingbench.protocols.registry import create_splitter


def test_cross_load_shares_neither_a_faulty_bearing_nor_a_load(table):
    splitter, pairs = create_splitter("cross-load", sampling="balanced"), set()
    for split in splitter.generate_splits(table, 30):
        splitter.check_split(table, split, "Split")
        train, test = (table[split == subset] for subset in ("train", "test"))
        assert test["load"].nunique() == 1
        assert set(train["load"]) == set(table["load"]) - set(test["load"])
        faulty = test[is_faulty(test)]
        assert not set(faulty["bearing"]) & set(train["bearing"])
        pairs |= set(zip(faulty["bearing"], faulty["load"], strict=True))
    assert len(pairs) >= 50  # Of 18 bearings times 3 loads.


def test_cross_rig_does_not_test_a_fault_type_that_training_lacks(table):
    signals = pd.concat([table, table.query("y_ball == 0").assign(rig=1)], ignore_index=True)
    first, second = create_splitter("cross-rig").generate_splits(signals, 2)
    assert list(first == "unused") == list(signals["y_ball"] == 1)
    assert list(first == "train") == list(second == "test") == list(signals["rig"] == 1)
