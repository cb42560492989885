from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from bearingbench.datasets.store import SignalStore
from bearingbench.errors import UserError
from bearingbench.evaluation.scores import compute_macro_auroc
from bearingbench.features import representations
from bearingbench.features.windows import build_window_index
from bearingbench.models.wdcnn import wdcnn
from bearingbench.protocols.registry import create_splitter
from bearingbench.simulation.rig import simulate_rig
from bearingbench.training import feature_loader, networks, step
from bearingbench.training.backends import selection
from bearingbench.training.config import Recipe
from bearingbench.training.devices import acquire_device
from bearingbench.training.feature_loader import FeatureLoader
from bearingbench.training.labeled_windows import LabeledWindows
from bearingbench.training.networks import NetworkTrainer

CPU = torch.device("cpu")
RECIPE = Recipe(
    "network",
    "bearingbench.models.wdcnn:wdcnn",
    {},
    "bearingbench.features.representations:cepstrum",
    4096,
    batch_size=32,
    learning_rate=1e-3,
    epochs=2,
)


def with_dropout(shape, outputs):
    layers = [nn.Flatten(), nn.Linear(shape[1], 8), nn.BatchNorm1d(8), nn.Dropout()]
    return nn.Sequential(*layers, nn.Linear(8, outputs))


def lazy(shape, outputs):
    return nn.Sequential(nn.Flatten(), nn.LazyLinear(outputs))


def squashed(shape, outputs):
    return lazy(shape, outputs).append(nn.Softmax(1))


class Viewed(nn.Module):
    def forward(self, images):
        return images.view(len(images), -1)


def viewing(shape, outputs):
    return nn.Sequential(nn.Conv2d(1, 2, 32, 32), Viewed(), nn.LazyLinear(outputs))


@pytest.fixture(scope="module")
def labeled_windows():
    store = SignalStore.build(simulate_rig(1.0, 0), 12_000)
    return LabeledWindows(store, build_window_index(store.table, 4096, 0.5), 4096)


def select_splits(labeled_windows, *seeds, protocol="bearing-wise", **options):
    assignments = list(
        create_splitter(protocol, sampling="independent").generate_splits(
            labeled_windows.store.table, max(seeds) + 1
        )
    )
    return [labeled_windows.select_split(assignments[seed], seed, **options) for seed in seeds]


def fit_splits(labeled_windows, splits, directory, recipe=RECIPE):
    return NetworkTrainer(recipe, labeled_windows, CPU).fit(
        splits, "test", directory / "checkpoint"
    )


def test_the_trainer_matches_a_plain_loop_including_the_short_last_batch(labeled_windows, tmp_path):
    (split,) = select_splits(labeled_windows, 1)
    recipe = replace(RECIPE, learning_rate=1e-4, batch_size=30)
    (result,) = fit_splits(labeled_windows, [split], tmp_path, recipe)
    loader = FeatureLoader(labeled_windows, representations.cepstrum, CPU)
    features, labels = loader.load_batch(torch.arange(len(labeled_windows.index)))
    features = (features - features[split.train].mean()) / features[split.train].std(correction=0)
    torch.manual_seed(split.seed)
    network = wdcnn(loader.shape, 3)
    optimizer = torch.optim.Adam(network.parameters(), 1e-4)
    for epoch in range(2):
        for indices in networks.shuffle_indices(split, epoch, 30).split(30):
            optimizer.zero_grad()
            nn.BCEWithLogitsLoss()(network(features[indices]), labels[indices]).backward()
            optimizer.step()
    assert len(indices) < 30
    np.testing.assert_allclose(
        result.logits, network.eval()(features[split.test]).detach(), atol=2e-3
    )


def test_the_size_of_a_fetch_changes_nothing(labeled_windows, tmp_path, monkeypatch):
    recipe, splits = replace(RECIPE, epochs=1, batch_size=16), select_splits(labeled_windows, 0)
    (at_once,) = fit_splits(labeled_windows, splits, tmp_path, recipe)
    monkeypatch.setattr("bearingbench.training.backends.traced._VALUES_PER_FETCH", {"cpu": 1})
    (step_by_step,) = fit_splits(labeled_windows, splits, tmp_path, recipe)
    assert np.array_equal(at_once.logits, step_by_step.logits)


def test_batches_have_the_memory_layout_that_a_compiled_step_assumes(labeled_windows, monkeypatch):
    def channels_outermost(windows):
        return torch.stack([windows[:, :1024], windows[:, 1024:2048]]).transpose(0, 1)

    monkeypatch.setattr(feature_loader, "CPU_CACHE_BYTES", 0)
    loader = FeatureLoader(labeled_windows, channels_outermost, CPU)
    assert loader.load_batch(torch.arange(8))[0].is_contiguous()


@pytest.mark.parametrize("model", [RECIPE.model, "test_trainer:with_dropout"])
def test_logits_do_not_depend_on_the_other_seeds(labeled_windows, tmp_path, model):
    together = fit_splits(
        labeled_windows,
        select_splits(labeled_windows, 0, 1, 3),
        tmp_path,
        replace(RECIPE, model=model),
    )
    (alone,) = fit_splits(
        labeled_windows, select_splits(labeled_windows, 3), tmp_path, replace(RECIPE, model=model)
    )
    assert np.array_equal(together[2].logits, alone.logits)


def test_features_per_batch_equal_features_kept_in_memory(labeled_windows, monkeypatch):
    kept = FeatureLoader(labeled_windows, representations.spectrum, CPU)
    monkeypatch.setattr(feature_loader, "CPU_CACHE_BYTES", 0)
    indices = torch.tensor([5, 200, 3])
    torch.testing.assert_close(
        FeatureLoader(labeled_windows, representations.spectrum, CPU).load_features(indices),
        kept.load_features(indices),
    )


def test_test_data_has_no_effect_on_the_model(labeled_windows, tmp_path):
    (split,) = select_splits(labeled_windows, 0)
    samples, table = labeled_windows.store.samples.copy(), labeled_windows.store.table.copy()
    tested = np.unique(labeled_windows.index["signal"][split.test])
    for signal in table.loc[tested].itertuples():
        samples[signal.offset : signal.offset + signal.length] *= 50
    table.loc[tested, "y_ball"] = 1
    altered = replace(labeled_windows, store=SignalStore(table, samples))
    (first,), (second,) = (
        fit_splits(variant, [split], tmp_path) for variant in (labeled_windows, altered)
    )
    assert all(np.array_equal(first.arrays[name], second.arrays[name]) for name in first.arrays)


def test_true_labels_are_learned_and_shuffled_ones_score_at_chance(labeled_windows, tmp_path):
    dense = replace(
        labeled_windows, index=build_window_index(labeled_windows.store.table, 4096, 0.9)
    )
    splits, recipe = select_splits(dense, 0, 1, 2, 3, 4), replace(RECIPE, epochs=4)

    def compute_mean_score():
        results = zip(splits, fit_splits(dense, splits, tmp_path, recipe), strict=True)
        return np.mean(
            [compute_macro_auroc(dense.build_logits_table(t.test, r.logits)) for t, r in results]
        )

    assert compute_mean_score() > 0.62
    np.random.default_rng(0).shuffle(dense.labels)
    assert compute_mean_score() == pytest.approx(0.5, abs=0.06)


def test_an_interrupted_network_resumes_to_the_same_logits(labeled_windows, tmp_path, monkeypatch):
    monkeypatch.setattr(selection, "list_backends", lambda *_: [])
    recipe = replace(RECIPE, model="test_trainer:with_dropout", epochs=3)
    splits = select_splits(labeled_windows, 0)
    (uninterrupted,) = fit_splits(labeled_windows, splits, tmp_path / "first", recipe)
    run_epoch, epochs = NetworkTrainer._train_epoch, []

    def fail_once(*arguments):
        epochs.append(1)
        if len(epochs) == 3:
            raise KeyboardInterrupt
        return run_epoch(*arguments)

    monkeypatch.setattr(NetworkTrainer, "_train_epoch", fail_once)
    monkeypatch.setattr(networks, "_CHECKPOINT_INTERVAL_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        fit_splits(labeled_windows, splits, tmp_path, recipe)
    (resumed,) = fit_splits(labeled_windows, splits, tmp_path, recipe)
    assert len(epochs) == 4
    assert np.array_equal(resumed.logits, uninterrupted.logits)
    assert resumed.losses == uninterrupted.losses


def test_bfloat16_stays_close_to_float32(labeled_windows, tmp_path, monkeypatch):
    monkeypatch.setattr(step, "has_native_bfloat16", lambda device: True)
    monkeypatch.setattr(step, "MIN_LARGE_PARAMETERS", 0)
    recipe = replace(RECIPE, model="test_trainer:with_dropout", epochs=1, learning_rate=1e-4)
    full, mixed = (
        fit_splits(
            labeled_windows,
            select_splits(labeled_windows, 0),
            tmp_path,
            replace(recipe, precision=precision),
        )[0]
        for precision in ("float32", "auto")
    )
    assert (full.method, mixed.method) == ("float32, eager", "bfloat16, eager")
    np.testing.assert_allclose(mixed.logits, full.logits, atol=0.05)


def test_a_broken_compiler_falls_back_and_the_run_says_why(labeled_windows, tmp_path, monkeypatch):
    def fail(*arguments):
        raise RuntimeError("no such header")

    recipe, splits = replace(RECIPE, epochs=1), select_splits(labeled_windows, 0)
    (expected,) = fit_splits(labeled_windows, splits, tmp_path, recipe)
    monkeypatch.setattr("bearingbench.training.backends.compiler.compile_for_cpu", fail)
    monkeypatch.setattr(selection, "MIN_CPU_STEPS_PER_RUN", 0)
    monkeypatch.setattr(selection, "find_cpp_compiler", lambda: "g++")
    (result,) = fit_splits(labeled_windows, splits, tmp_path, recipe)
    assert result.backend_failures == ["compiled: RuntimeError: no such header"]
    assert (expected.method, result.method) == ("float32, stacked", "float32, eager")
    np.testing.assert_allclose(result.logits, expected.logits, atol=0.02)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"options": {"depth": 3}}, "depth"),
        ({"model": "torch.nn:Identity"}, "one logit per fault"),
        ({"model": "torch.nn:Linear"}, r"here \(1, 1024\) and 3.*It failed with TypeError"),
        ({"model": "test_trainer:viewed"}, "Did you mean 'Viewed'"),
        ({"model": "test_trainer:viewing"}, r"failed on a batch of shape \(2, 1, 1024\)"),
        ({"model": "test_trainer:squashed"}, "ends in a Softmax"),
    ],
)
def test_a_factory_that_does_not_fit_is_named(labeled_windows, changes, message):
    with pytest.raises(UserError, match=message):
        NetworkTrainer(replace(RECIPE, **changes), labeled_windows, CPU)


@pytest.mark.parametrize("factory", ["lazy", "viewing"])
def test_lazy_layers_and_views_on_images_train(labeled_windows, tmp_path, factory):
    image = "bearingbench.features.representations:spectrogram"
    recipe = replace(RECIPE, model=f"test_trainer:{factory}", representation=image, epochs=1)
    (result,) = fit_splits(labeled_windows, select_splits(labeled_windows, 0), tmp_path, recipe)
    assert np.isfinite(result.logits).all()


def test_running_out_of_gpu_memory_names_the_experiment():
    with (
        pytest.raises(UserError, match=r"vit-b-16 ran out.*batch_size"),
        acquire_device("vit-b-16", "auto"),
    ):
        raise torch.OutOfMemoryError


def test_half_trains_on_first_halves_and_tests_on_everything(labeled_windows):
    (whole,), (half,) = (
        select_splits(labeled_windows, 0, train_fraction=fraction) for fraction in (1, 0.5)
    )
    assert set(labeled_windows.index["start"][half.train]) == {0}
    assert np.array_equal(half.test, whole.test)


def test_random_windows_assign_each_window_to_one_subset(labeled_windows):
    (split,) = select_splits(labeled_windows, 0, protocol="leaky-random-windows")
    assert sorted([*split.train, *split.test]) == list(range(len(labeled_windows.index)))
    assert len(split.test) / len(labeled_windows.index) == pytest.approx(1 / 3, abs=0.07)


def test_subnormal_numbers_are_restored_after_training():
    smallest_normal = np.finfo(float).tiny
    with acquire_device("experiment", "auto"):
        pass
    assert smallest_normal / 2 > 0
