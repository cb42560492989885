import numpy as np
import pytest

from bearingbench.protocols.audit import audit_split
from bearingbench.protocols.registry import create_splitter
from bearingbench.protocols.validation import FOLDS_PER_SPLIT, ValidationSplitter
from bearingbench.storage.runs import read_record

RIDGE = {
    "estimator": "sklearn.linear_model:RidgeClassifier",
    "representation": "cepstrum",
    "tune": True,
    "grid": {"alpha": [1e-3, 1, 1e4]},
}


@pytest.mark.parametrize("protocol", ["bearing-wise", "by-size", "side-disjoint"])
def test_validation_folds_contain_no_test_signal(table, protocol):
    outer = create_splitter(protocol, sampling="balanced")
    splits = list(outer.generate_splits(table, 6))
    folds = list(ValidationSplitter.from_outer(outer).generate_splits(table, 6 * FOLDS_PER_SPLIT))
    for index, fold in enumerate(folds):
        assert set(fold[splits[index // FOLDS_PER_SPLIT] != "train"]) == {"unused"}
        assert {"train", "test"} <= set(fold)
        assert {f.kind for f in audit_split(table, fold) if f.shared} <= {"healthy bearings"}


def test_each_split_trains_with_the_best_candidate_of_its_own_folds(new_study):
    new_study.change({"experiments": {"ridge": RIDGE}, "only": "ridge", "splits": 4})
    new_study.train_in_process()
    run_set = new_study.plan().experiments["ridge"]
    scores = [
        [read_record(run)["scores"][0] for run in trial.run_directories.values()]
        for trial in run_set.tuning.run_sets
    ]
    best = np.reshape(scores, (3, 4, FOLDS_PER_SPLIT)).mean(axis=2).argmax(axis=0)
    used = [read_record(run)["settings"]["options"] for run in run_set.run_directories.values()]
    assert used == [{"alpha": RIDGE["grid"]["alpha"][index]} for index in best]
    assert len(set(best)) > 1
    assert new_study.plan(splits=5).experiments["ridge"].key == run_set.key
