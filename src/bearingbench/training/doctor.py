"""Verifying and timing each backend on this machine, with random inputs."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from bearingbench.models.vision import torchvision_network
from bearingbench.models.wdcnn import wdcnn
from bearingbench.training.backends import selection
from bearingbench.training.backends.eager import EagerBackend, EpochTask, TrainingBackend
from bearingbench.training.backends.verification import StateFactory
from bearingbench.training.config import Recipe
from bearingbench.training.feature_loader import NoiseLoader
from bearingbench.training.step import create_training_state

# The factory, the input shape, and per device type the batch size and the number of timed steps.
_NETWORKS: dict[str, Any] = {
    "WDCNN": (wdcnn, (1, 1024), {"cpu": (32, 100), "cuda": (32, 300)}),
    "ResNet18": (
        partial(torchvision_network, name="resnet18"),
        (1, 224, 224),
        {"cpu": (8, 3), "cuda": (128, 60)},
    ),
}


@dataclass(frozen=True)
class BackendCheck:
    network: str
    backend: str
    failure: str | None
    speedup: float | None = None
    """Per step and seed, against eager PyTorch at the same precision."""


def check_backends(
    device: torch.device, networks: dict[str, Any] = _NETWORKS
) -> Iterator[BackendCheck]:
    for name, (factory, shape, sizes) in networks.items():
        batch_size, step_count = sizes[device.type]
        recipe = Recipe("network", name, {}, "", 0, batch_size=batch_size, precision="auto")
        build = partial(factory, shape, 3)
        create_state = partial(create_training_state, build, recipe, shape, device)
        loader = selection.create_noise_loader(shape, 3, batch_size, device)
        batches = torch.arange(batch_size).expand(step_count, -1)
        eager_seconds = _time_steps(EagerBackend(), create_state, loader, batches)
        backends = {
            backend.name: backend
            for run_length in (float("inf"), 0)
            for backend in selection.list_backends(create_state(0), loader, recipe, run_length, 1)
        }
        for backend in backends.values():
            if failure := selection.try_backend(backend, create_state, loader, batch_size):
                yield BackendCheck(name, backend.name, failure)
            else:
                seconds = _time_steps(backend, create_state, loader, batches)
                yield BackendCheck(name, backend.name, None, eager_seconds / seconds)


def _time_steps(
    backend: TrainingBackend, create_state: StateFactory, loader: NoiseLoader, batches: torch.Tensor
) -> float:
    tasks, durations = [EpochTask(create_state(0), batches, torch.zeros(len(batches)))], []
    for _ in range(2):  # The first pass warms up.
        started = time.perf_counter()
        backend.train_batches(tasks, loader, lambda _: None)
        durations.append(time.perf_counter() - started)
    return min(durations) / backend.group_size
