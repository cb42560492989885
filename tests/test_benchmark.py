from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from torch.utils.data import DataLoader

from bearingbench import Benchmark, UserError
from bearingbench.diagnosis.trained import TrainedDetector
from bearingbench.storage.models import load_model, save_model
from bearingbench.study.state import State


@pytest.fixture
def benchmark(new_study):
    new_study.change({"experiments": {"mine": {"external": True, "window": 4000}}})
    return Benchmark("mine")


def test_splits_work_as_scikit_learns_cv_and_share_no_condition(benchmark):
    windows, labels = benchmark.arrays()
    assert windows.shape == (len(benchmark.windows), 4000)
    assert (
        len(cross_val_score(Ridge(), windows.std(1, keepdims=True), labels, cv=benchmark.cv)) == 2
    )
    condition = benchmark.signals["condition"].to_numpy()[benchmark.windows["signal"]]
    assert all(set(condition[train]).isdisjoint(condition[test]) for train, test in benchmark.cv)


def test_the_dataset_gives_the_same_windows_as_the_arrays(benchmark):
    rows = np.array([200, 3, 4, 77])
    ((inputs, labels),) = DataLoader(benchmark.dataset(rows), batch_size=4)
    assert np.array_equal(inputs, benchmark.arrays()[0][rows])
    assert np.array_equal(labels, benchmark.arrays()[1][rows])


def test_bad_logits_are_refused(benchmark):
    valid = np.zeros((len(benchmark.cv.splits[0][1]), 3))
    for split, logits, message in [
        (0, valid[1:], "shape"),
        (0, valid * np.nan, "NaN"),
        (2, valid, "no split"),
    ]:
        with pytest.raises(UserError, match=message):
            benchmark.submit(split, logits)


def test_a_model_file_cannot_name_any_function_to_call(finished_study, tmp_path):
    card, arrays = load_model(
        finished_study.plan().experiments["orders"].get_run_directory(0) / "model.safetensors"
    )
    save_model(tmp_path / "model.safetensors", replace(card, model="builtins:print"), arrays)
    with pytest.raises(UserError, match="neither built in nor a file"):
        TrainedDetector(tmp_path / "model.safetensors")


def test_a_run_from_a_newer_release_is_refused_and_not_overwritten(finished_study):
    path = finished_study.plan().experiments["orders"].get_run_directory(0) / "seal.json"
    path.write_text(path.read_text().replace('"format": 1', '"format": 2'))
    with pytest.raises(UserError, match="newer bearingbench"):
        State(finished_study.plan())
