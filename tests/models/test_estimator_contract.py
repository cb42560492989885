"""Every registered estimator, and a toy one, through the trainer that the pipeline uses."""

from dataclasses import replace

import numpy as np
import pytest
from ruamel.yaml import YAML
from studies import REPOSITORY

from bearingbench.datasets.store import SignalStore
from bearingbench.features.compute import compute_all_features
from bearingbench.features.windows import build_window_index
from bearingbench.imports import load_callable
from bearingbench.models.registry import ESTIMATORS, REPRESENTATIONS, Factory
from bearingbench.protocols.registry import create_splitter
from bearingbench.simulation.rig import simulate_rig
from bearingbench.training.config import Recipe
from bearingbench.training.estimators import EstimatorTrainer
from bearingbench.training.labeled_windows import LabeledWindows

FACTORIES = ESTIMATORS | {"toy": Factory("sklearn.linear_model:RidgeClassifier")}
EXPERIMENTS = YAML(typ="safe").load(REPOSITORY / "params.yaml")["experiments"]


@pytest.fixture(scope="module")
def windows():
    store = SignalStore.build(simulate_rig(1.0, 0), 12_000)
    return LabeledWindows(store, build_window_index(store.table, 11_500, 0), 11_500)


@pytest.mark.parametrize("name", FACTORIES)
def test_logits_are_finite_reproducible_and_independent_of_other_test_windows(
    windows, name, tmp_path
):
    representation = REPRESENTATIONS[EXPERIMENTS.get(name, {}).get("representation", "cepstrum")]
    recipe = Recipe(
        "estimator", FACTORIES[name].path, FACTORIES[name].options, representation.path, 11_500
    )
    features = compute_all_features(
        load_callable(representation.path), windows.store, windows.index, 11_500
    )
    (assignment,) = create_splitter("bearing-wise").generate_splits(windows.store.table, 1)
    split = windows.select_split(assignment, 0)
    trainer = EstimatorTrainer(recipe, windows, features)
    (whole,), (part,) = (
        trainer.fit([replace(split, test=split.test[:count])], name, tmp_path)
        for count in (None, 5)
    )
    assert whole.logits.shape == (len(split.test), len(windows.faults))
    assert np.ptp(whole.logits, axis=0).min() > 0
    np.testing.assert_allclose(part.logits, whole.logits[:5], atol=1e-4)
