"""The one trainer for every network, on a CPU or a GPU."""

import json
import logging
import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from bearingbench.features.augmentation import create_augmentation
from bearingbench.features.noise import add_white_noise
from bearingbench.imports import load_callable
from bearingbench.models.factory import build_network, count_flops, validate_logits
from bearingbench.progress import Progress
from bearingbench.storage.atomic import create_directory_atomically, verify_checksums
from bearingbench.training.backends import selection
from bearingbench.training.backends.compiler import skip_triton_import
from bearingbench.training.backends.eager import EpochTask
from bearingbench.training.config import Recipe
from bearingbench.training.devices import describe_device
from bearingbench.training.feature_loader import VALUES_PER_CHUNK, FeatureLoader, add_channel_axis
from bearingbench.training.labeled_windows import LabeledWindows, SplitIndices
from bearingbench.training.latency import measure_latency_ms
from bearingbench.training.optimization import compute_learning_rates
from bearingbench.training.results import FitResult, Scorer
from bearingbench.training.step import (
    TrainingState,
    compute_logits,
    create_training_state,
    seed_generators,
)

_CHECKPOINT_INTERVAL_SECONDS = 10
_SEED_STRIDE = 1_000_003  # Odd, since torch keeps only the low 32 bits of a seed.
_logger = logging.getLogger(__name__)


class NetworkTrainer:
    def __init__(
        self,
        recipe: Recipe,
        windows: LabeledWindows,
        device: torch.device,
        weights: Path | None = None,
        run_count: int = 1,
    ) -> None:
        self._recipe, output_count = recipe, len(windows.faults)
        self._seed_offset = recipe.seed * _SEED_STRIDE
        self._windows, representation = windows, load_callable(recipe.representation)
        augmentation = create_augmentation(recipe.augment) if recipe.augment else None
        self._loader = FeatureLoader(windows, representation, device, augmentation)
        shape, options = (
            self._loader.shape,
            recipe.options | ({"weights": weights} if weights else {}),
        )
        build = partial(build_network, recipe.model, shape, output_count, options)
        validate_logits(recipe.model, build(), shape, output_count)
        skip_triton_import()
        self._create_state = partial(create_training_state, build, recipe, shape, device)
        noise = selection.create_noise_loader(shape, output_count, recipe.batch_size, device)
        # Counted over the dataset and not the split, so that all seeds get the same backend.
        step_count = len(windows.index) * recipe.epochs / recipe.batch_size
        candidates = selection.list_backends(
            self._create_state(0), noise, recipe, step_count, run_count
        )
        self._backend, self._backend_failures = selection.select_backend(
            candidates, self._create_state, noise, recipe.batch_size
        )
        self.group_size = self._backend.group_size

    def fit(
        self,
        splits: Sequence[SplitIndices],
        label: str,
        checkpoint: Path,
        scorer: Scorer | None = None,
    ) -> list[FitResult]:
        """Train a network per split. Their seeds lie in one aligned range of `group_size`."""
        splits = [replace(split, seed=split.seed + self._seed_offset) for split in splits]
        states = [self._create_state(split.seed) for split in splits]
        results = []
        for split, state in zip(splits, states, strict=True):
            state.scaling = self._loader.fit_scaling(split.train)
            method = f"{'bfloat16' if state.bfloat16 else 'float32'}, {self._backend.name}"
            device = describe_device(self._loader.device)
            results.append(FitResult(device, method, backend_failures=self._backend_failures))
        if self.group_size == 1 and verify_checksums(checkpoint):
            _load_checkpoint(states[0], results[0], checkpoint)
            _logger.info("%s: resuming after epoch %d", label, len(results[0].losses))

        epochs = range(len(results[0].losses), self._recipe.epochs)
        progress = Progress(label, len(epochs) * sum(len(split.train) for split in splits))
        saved_at = time.monotonic()
        for epoch in epochs:
            losses = self._train_epoch(splits, states, epoch, progress.advance)
            for split, state, result, loss in zip(splits, states, results, losses, strict=True):
                result.losses.append(loss)
                if scorer and (logits := self._predict_test_logits(state, split)) is not None:
                    result.scores.append(scorer(split.test, logits))
            if not any(map(math.isfinite, losses)):
                return results
            is_due = time.monotonic() - saved_at >= _CHECKPOINT_INTERVAL_SECONDS
            if is_due and self.group_size == 1 and epoch < epochs[-1]:
                _save_checkpoint(states[0], results[0], checkpoint)
                saved_at = time.monotonic()

        if not scorer:
            for split, state, result in zip(splits, states, results, strict=True):
                result.model, result.logits = state, self._predict_test_logits(state, split)
                result.arrays = _export_arrays(state.network, state.scaling, self._loader.shape)
        return results

    def predict_logits(
        self,
        models: Sequence[TrainingState],
        indices: Sequence[np.ndarray],
        snr: float | None = None,
    ) -> list[np.ndarray]:
        loader = self._loader
        if snr is not None:
            rows, source = np.unique(np.concatenate(indices)), self._windows
            store, index = add_white_noise(source.store, snr), source.index.iloc[rows]
            representation = load_callable(self._recipe.representation)
            noisy = replace(source, store=store, index=index)
            loader = FeatureLoader(noisy, representation, loader.device)
            indices = [np.searchsorted(rows, part) for part in indices]
        return [_predict_logits(*pair, loader) for pair in zip(models, indices, strict=True)]

    def measure_cost(self, model: TrainingState) -> dict[str, float]:
        @torch.no_grad()
        def predict(features: np.ndarray) -> np.ndarray:
            batch = add_channel_axis(torch.from_numpy(features)).to(self._loader.device)
            return compute_logits(network, batch, model.scaling).cpu().numpy()

        recipe, network = self._recipe, model.network.eval()
        cost: dict[str, float] = {
            "parameter_count": sum(parameter.numel() for parameter in network.parameters()),
            "flops_per_window": count_flops(recipe.model, network, self._loader.shape),
        }
        with suppress(RuntimeError, ValueError, IndexError):  # It may reject a batch of one.
            cost["latency_ms"] = measure_latency_ms(self._windows, recipe.representation, predict)
        return cost

    def _train_epoch(
        self,
        splits: Sequence[SplitIndices],
        states: Sequence[TrainingState],
        epoch: int,
        advance: Callable[[int], None],
    ) -> list[float]:
        """Return each network's mean loss."""
        size, loader = self._recipe.batch_size, self._loader
        tasks, remainders = [], []
        for split, state in zip(splits, states, strict=True):
            indices = shuffle_indices(split, epoch, size)
            rates = compute_learning_rates(self._recipe, epoch, math.ceil(len(indices) / size))
            count = len(indices) // size
            batches = indices[: count * size].view(-1, size)
            slot = (split.seed - self._seed_offset) % self.group_size
            tasks.append(EpochTask(state, batches, rates[:count], slot))
            remainders.append((indices[count * size :], rates[-1].item()))
        # Seeded per epoch and group: dropout depends neither on a resume nor on the other seeds.
        seed_generators(_compute_epoch_seed(splits[0].seed - tasks[0].slot, epoch))
        loss_sums = self._backend.train_batches(tasks, loader, advance)
        losses = []
        for split, task, (indices, rate), total in zip(
            splits, tasks, remainders, loss_sums, strict=True
        ):
            total *= size
            if len(indices):  # A backend's step has a fixed batch size.
                seed_generators(-_compute_epoch_seed(split.seed, epoch))
                batch = loader.load_batch(indices.to(loader.device))
                total += task.state.train_batch(*batch, rate).item() * len(indices)
            losses.append(total / (task.batches.numel() + len(indices)))
        return losses

    def _predict_test_logits(self, state: TrainingState, split: SplitIndices) -> np.ndarray | None:
        """None if training diverged."""
        logits = _predict_logits(state, split.test, self._loader)
        return logits if np.isfinite(logits).all() else None


@torch.no_grad()
def _predict_logits(state: TrainingState, indices: np.ndarray, loader: FeatureLoader) -> np.ndarray:
    """Never in bfloat16, which would turn close logits into ties."""
    network, batch_size = state.network.eval(), state.recipe.batch_size
    size = VALUES_PER_CHUNK[loader.device.type] // math.prod(loader.shape)
    size = batch_size if state.is_large else max(batch_size, size)
    batches = torch.from_numpy(indices).to(loader.device).split(size)
    features = map(loader.load_features, batches)
    logits = torch.cat([compute_logits(network, batch, state.scaling) for batch in features])
    return logits.cpu().numpy()


def shuffle_indices(split: SplitIndices, epoch: int, batch_size: int) -> Tensor:
    generator = torch.Generator().manual_seed(_compute_epoch_seed(split.seed, epoch))
    indices = torch.from_numpy(split.train)[torch.randperm(len(split.train), generator=generator)]
    # Batch norm cannot train on a last batch of one window.
    return indices[:-1] if len(indices) % batch_size == 1 else indices


def _compute_epoch_seed(seed: int, epoch: int) -> int:
    return ((seed + 1) * 100_003 + epoch) % 2**63


def _export_arrays(
    network: nn.Module, scaling: Tensor, shape: tuple[int, ...]
) -> dict[str, np.ndarray]:
    arrays = {f"network/{name}": v.cpu().numpy() for name, v in network.state_dict().items()}
    return arrays | {"scaling": scaling.cpu().double().numpy(), "shape": np.array(shape)}


def _save_checkpoint(state: TrainingState, result: FitResult, checkpoint: Path) -> None:
    tensors = {key: value.cpu().contiguous().clone() for key, value in state.get_tensors().items()}
    with create_directory_atomically(checkpoint) as directory:
        save_file(tensors, directory / "state.safetensors")
        (directory / "history.json").write_text(json.dumps([result.losses, result.scores]))


def _load_checkpoint(state: TrainingState, result: FitResult, checkpoint: Path) -> None:
    stored = load_file(checkpoint / "state.safetensors")
    for key, tensor in state.get_tensors().items():
        tensor.copy_(stored[key])
    result.losses, result.scores = json.loads((checkpoint / "history.json").read_text())
