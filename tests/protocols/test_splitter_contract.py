"""What every registered splitter guarantees."""

import hashlib
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from bearingbench.errors import UserError
from bearingbench.protocols.audit import audit_split
from bearingbench.protocols.base import Splitter
from bearingbench.protocols.groups import group_bearings
from bearingbench.protocols.registry import SPLITTERS, create_splitter, list_protocol_names
from bearingbench.protocols.spec import assign_subsets
from bearingbench.protocols.split_files import read_split, write_split_files

# (revision, digest of 12 splits). A new digest requires a new revision.
GOLDEN_SPLITS = {
    "bearing-wise balanced": (1, "57bdb855cc57"),
    "side-disjoint balanced": (1, "ee22567df2b4"),
    "bearing-wise": (1, "a4adb92f108b"),
    "cross-load": (1, "bc51a0afe737"),
    "cross-load balanced": (1, "5b659cadf41f"),
    "cross-rig": (1, "fda468b1de48"),
    "by-size": (1, "758bb9488007"),
    "side-disjoint": (1, "469b540a87a2"),
    "leaky-by-load": (1, "47c7144ee9e7"),
    "leaky-random-windows": (1, "a90ca6e958fe"),
    "transfer": (1, "462585609052"),
    "tuning": (1, "7eb8dab5fa40"),
}


class SmallestSizeSplitter(Splitter):
    name = "toy"

    def create_splits(self, signals, split_count):
        return [assign_subsets(signals["size"].isin(["07", ""]))]


@pytest.fixture(params=["independent", "balanced"])
def sampling(request):
    return request.param


@pytest.fixture(params=[*SPLITTERS, "toy"])
def splitter(request, sampling, monkeypatch):
    monkeypatch.setitem(SPLITTERS, "toy", SmallestSizeSplitter)
    return create_splitter(request.param, sampling=sampling)


@pytest.fixture
def two_rigs(table):
    return pd.concat([table, table.assign(rig=1, test_only=True)], ignore_index=True)


@pytest.fixture
def signals(splitter, table, two_rigs):
    return select_signals(splitter, table, two_rigs)


def select_signals(splitter, table, two_rigs):
    if splitter.name == "cross-rig":
        return pd.concat([two_rigs, table.assign(rig=2)], ignore_index=True)
    return table if splitter.selectable else two_rigs


def test_splits_share_only_the_allowed_overlap(splitter, signals, tmp_path):
    run_count = splitter.get_run_count(2)
    write_split_files(signals, splitter, run_count, tmp_path)
    assert len(list(tmp_path.iterdir())) == run_count
    for seed, expected in enumerate(splitter.generate_splits(signals, run_count)):
        split = read_split(tmp_path, seed)
        assert list(split) == list(expected)
        shared = {finding.kind for finding in audit_split(signals, split) if finding.shared}
        assert shared <= splitter.allowed_overlap
        assert splitter.leaky == bool(shared - {"healthy bearings"})


def test_a_larger_count_keeps_the_first_splits(splitter, signals):
    few, many = (list(splitter.generate_splits(signals, count)) for count in (3, 8))
    assert (len(few), len(many)) == (3, 8)
    assert np.array_equal(few, many[:3])


def test_validation_splits_stay_within_the_training_signals(splitter, signals):
    (outer_split,) = splitter.generate_splits(signals, 1)
    folds = list(splitter.generate_validation_splits(signals, outer_split))
    assert len({tuple(fold) for fold in folds}) == len(folds) >= 2
    for fold in folds:
        assert list(fold != "unused") == list(np.isin(outer_split, ["train", "both"]))
        shared = {finding.kind for finding in audit_split(signals, fold) if finding.shared}
        assert shared <= {"healthy bearings"}


def test_a_splitter_is_restored_from_its_settings(splitter, signals):
    assert create_splitter(splitter.name, **asdict(splitter)) == splitter
    assert set(splitter.score_groups) <= set(signals)
    assert (splitter.name in list_protocol_names()) == splitter.selectable


@pytest.mark.parametrize("name", SPLITTERS)
def test_splits_change_only_with_the_revision(name, sampling, table, two_rigs):
    splitter = create_splitter(name, sampling=sampling)
    splits = splitter.generate_splits(select_signals(splitter, table, two_rigs), 12)
    digest = hashlib.sha256(" ".join(map(",".join, splits)).encode()).hexdigest()[:12]
    assert (splitter.revision, digest) == GOLDEN_SPLITS[name + " balanced" * splitter.balanced]


def test_rigs_with_the_same_names_have_separate_groups(table, two_rigs):
    groups = group_bearings(two_rigs).of_signal
    assert len(set(groups)) == 2 * 19
    assert list(groups[: len(table)]) == list(group_bearings(table).of_signal)


def test_an_unknown_protocol_gets_a_suggestion():
    with pytest.raises(UserError, match="Did you mean 'by-size'"):
        create_splitter("bysize")
