"""Optimizers, schedules, losses, seeds and augmentation, against plain PyTorch."""

import random
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from test_trainer import CPU, RECIPE, fit_splits, labeled_windows, select_splits  # noqa: F401
from torch import nn
from torchvision.ops import sigmoid_focal_loss

from bearingbench.errors import UserError
from bearingbench.features import representations
from bearingbench.features.augmentation import create_augmentation
from bearingbench.training import networks
from bearingbench.training.backends import selection
from bearingbench.training.feature_loader import FeatureLoader
from bearingbench.training.step import seed_generators

SMALL = replace(RECIPE, model="test_training_options:build_small", batch_size=30)


def build_small(shape, outputs):
    layers = [nn.Conv1d(1, 2, 64, 64), nn.Tanh(), nn.Flatten()]
    return nn.Sequential(*layers, nn.Linear(shape[1] // 32, outputs))


def compute_squared_error(logits, labels):
    return (logits.sigmoid() - labels).square().mean()


def compute_unreduced_loss(logits, labels):
    return logits - labels


def copy_first_window(windows):
    return windows[:1].expand_as(windows)


def crop_windows(windows):
    return windows[:, :100]


def shift_with_numpy(windows):
    return np.flip(np.roll(windows.numpy(), np.random.randint(1000), -1), -1)


def scale_with_python(windows):
    return windows * random.uniform(0.1, 10)


def compute_rms(windows, machine):
    return windows.std(-1, keepdims=True)


@pytest.fixture
def windows(request):
    return request.getfixturevalue("labeled_windows")


@pytest.mark.parametrize("backend", ["eager", "stacked"])
@pytest.mark.parametrize(
    ("changes", "optimizer_class", "compute_loss"),
    [
        ({"optimizer": "adamw"}, torch.optim.AdamW, nn.BCEWithLogitsLoss()),
        (
            {"optimizer": "sgd", "loss": "focal", "learning_rate": 0.1},
            partial(torch.optim.SGD, momentum=0.9),
            partial(sigmoid_focal_loss, alpha=-1, reduction="mean"),
        ),
        (
            {"loss": "test_training_options:compute_squared_error"},
            torch.optim.Adam,
            compute_squared_error,
        ),
    ],
)
def test_options_match_a_plain_loop(
    windows, tmp_path, monkeypatch, backend, changes, optimizer_class, compute_loss
):
    if backend == "eager":
        monkeypatch.setattr(selection, "list_backends", lambda *_: [])
    recipe = replace(SMALL, schedule="cosine", weight_decay=0.3, **changes)
    split, other = select_splits(windows, 0, 1)
    # The seeds of one stack are at different points of their schedules.
    splits = [split, replace(other, train=other.train[:70])][: 1 if backend == "eager" else 2]
    loader = FeatureLoader(windows, representations.cepstrum, CPU)
    raw, labels = loader.load_batch(torch.arange(len(windows.index)))
    for split, result in zip(splits, fit_splits(windows, splits, tmp_path, recipe), strict=True):
        features = (raw - raw[split.train].mean()) / raw[split.train].std(correction=0)
        torch.manual_seed(split.seed)
        network = build_small(loader.shape, 3)
        optimizer = optimizer_class(network.parameters(), recipe.learning_rate, weight_decay=0.3)
        batches = [b for e in range(2) for b in networks.shuffle_indices(split, e, 30).split(30)]
        scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, len(batches))
        for indices in batches:
            optimizer.zero_grad()
            compute_loss(network(features[indices]), labels[indices]).backward()
            optimizer.step()
            scheduler.step()
        assert result.method == f"float32, {backend}"
        expected = network(features[split.test]).detach()
        np.testing.assert_allclose(result.logits, expected, atol=2e-5)


def test_the_seed_changes_the_model_reproducibly(windows, tmp_path):
    splits = select_splits(windows, 0)
    default, first, second = (
        fit_splits(windows, splits, tmp_path, replace(SMALL, seed=seed))[0].logits
        for seed in (0, 2**31, 2**31)
    )
    assert np.array_equal(first, second)
    assert not np.allclose(default, first, atol=0.01)


@pytest.mark.parametrize("name", ["shift_with_numpy", "scale_with_python"])
def test_the_seed_determines_the_numpy_and_python_generators(windows, tmp_path, name):
    recipe = replace(SMALL, augment=f"test_training_options:{name}", epochs=1)
    first, second = (
        fit_splits(windows, select_splits(windows, 0), tmp_path, recipe)[0].logits for _ in range(2)
    )
    assert np.array_equal(first, second)
    draws = []
    for seed in (1, -1, 2**40 + 5):
        seed_generators(seed)
        draws += [np.random.random(), random.random()]
    assert len(set(draws)) == len(draws)


def test_noise_and_gain_cover_their_ranges():
    torch.manual_seed(0)
    clean = 5 + torch.randn(2, 200, 4096) * torch.rand(2, 200, 1)
    noise = create_augmentation({"snr": (10, 30)})(clean.clone()) - clean
    ratios = 10 * np.log10(clean.var(-1).numpy() / noise.var(-1).numpy())
    np.testing.assert_allclose(np.quantile(ratios, [0, 0.5, 1]), [10, 20, 30], atol=1.5)
    gains = create_augmentation({"gain": (0.5, 2)})(clean.clone()) / clean
    assert gains.std(-1).max() < 1e-5
    np.testing.assert_allclose(np.quantile(gains, [0, 0.5, 1]), [0.5, 1, 2], rtol=0.1)


@pytest.mark.parametrize("representation", [representations.spectrum, compute_rms])
def test_only_training_batches_are_augmented(windows, representation):
    samples, indices = windows.store.samples.copy(), torch.tensor([[0, 40], [3, 90]])
    loader = FeatureLoader(windows, representation, CPU, create_augmentation({"gain": (2, 2)}))
    expected = FeatureLoader(windows, representation, CPU).load_batch(indices)[0]
    torch.testing.assert_close(loader.load_batch(indices)[0], 2 * expected)
    assert torch.equal(loader.load_features(indices[0]), expected[0])
    assert np.array_equal(windows.store.samples, samples)


@pytest.mark.parametrize(
    "augment", [{"snr": (0, 10)}, "test_training_options:copy_first_window"], ids=["noise", "mix"]
)
def test_augmentation_does_not_depend_on_the_other_seeds(windows, tmp_path, augment):
    recipe, (other, split) = replace(SMALL, augment=augment), select_splits(windows, 0, 3)
    _, together = fit_splits(
        windows, [replace(other, train=other.train[:70]), split], tmp_path, recipe
    )
    (alone,), (plain,) = (fit_splits(windows, [split], tmp_path, r) for r in (recipe, SMALL))
    assert np.array_equal(together.logits, alone.logits)
    assert not np.allclose(alone.logits, plain.logits, atol=1e-4)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"augment": "test_training_options:crop_windows"}, r"returned the shape \(30, 100\)"),
        ({"loss": "test_training_options:compute_unreduced_loss"}, "one differentiable value"),
        ({"loss": "torch.nn:BCEWithLogitsLoss"}, "assign an instance"),
        ({"loss": "test_training_options:crop_windows"}, r"called as f\(logits, labels\)"),
        ({"augment": "test_training_options:compute_rms"}, r"compute_rms` was called as"),
    ],
)
def test_a_function_with_an_invalid_result_is_named(windows, tmp_path, changes, message):
    with pytest.raises(UserError, match=message):
        fit_splits(windows, select_splits(windows, 0), tmp_path, replace(SMALL, **changes))
