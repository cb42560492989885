"""Comparing a backend's first steps with eager PyTorch, on the device that will train."""

import random
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bearingbench.training.backends.eager import EagerBackend, EpochTask, TrainingBackend
from bearingbench.training.feature_loader import NoiseLoader
from bearingbench.training.optimization import get_moment_names
from bearingbench.training.step import TrainingState

StateFactory = Callable[[int], TrainingState]
"""Creates the untrained state of a seed."""

STEP_COUNT = 3
# Low enough that rounding errors do not grow over the steps, and high enough to change a weight.
_LEARNING_RATES = {"exp_avg": 1e-5, "momentum_buffer": 1e-4}
_TOLERANCE, _NOISE_FACTOR = 0.02, 2
_MAX_TOLERANCE = 0.7  # However noisy the network, zero or unrelated values must not pass.
_INPUT_PERTURBATION = {False: 2**-12, True: 2**-8}  # The rounding of TF32, and of bfloat16.
_MODULE_ATTRIBUTES = frozenset(vars(nn.Module()))


class BackendError(Exception):
    """The backend does not compute what eager PyTorch does for this network."""


def verify_backend(
    backend: TrainingBackend, create_state: StateFactory, loader: NoiseLoader, batch_size: int
) -> None:
    """Prepare `backend`, and raise unless its losses, moments, buffers and updates match.

    The tolerance grows with eager PyTorch's own response to a rounding error in its input.
    """
    batches = torch.arange(STEP_COUNT * batch_size).view(STEP_COUNT, batch_size)
    perturbed, expected, found, neighbor = map(create_state, (0, 0, 0, 1))
    moment_names = get_moment_names(found.recipe)
    rates = _LEARNING_RATES[moment_names[0]] * torch.linspace(1.5, 0.5, STEP_COUNT)
    initial = _concatenate(expected.get_tensors(), "weight").clone()
    perturbed_loader = loader.perturb_features(_INPUT_PERTURBATION[perturbed.bfloat16])
    tasks = [EpochTask(found, batches, rates, backend.group_size - 1)]
    if backend.group_size > 1:  # A neighbour shows whether seeds affect each other.
        tasks.append(EpochTask(neighbor, batches[1:], rates[1:]))

    python_state = _get_python_state(neighbor.network, loader.device)
    with EagerBackend().disable_dropout(loader.device):
        (perturbed_loss,), (expected_loss,) = (
            EagerBackend().train_batches([EpochTask(state, batches, rates)], source, lambda _: None)
            for state, source in ((perturbed, perturbed_loader), (expected, loader))
        )
    if backend.is_traced and _get_python_state(expected.network, loader.device) != python_state:
        raise BackendError("the network has Python state that varies between steps or seeds")
    backend.prepare(found, loader, batch_size)
    with backend.disable_dropout(loader.device):
        found_loss = backend.train_batches(tasks, loader, lambda _: None)[0]

    results = [state.get_tensors() for state in (found, expected, perturbed)]
    # Adam turns a gradient that is pure rounding noise into a full step, so weight by gradient.
    magnitude = _concatenate(results[1], moment_names[0]).abs()
    for tensors, loss in zip(results, (found_loss, expected_loss, perturbed_loss), strict=True):
        tensors["update/all"] = (_concatenate(tensors, "weight") - initial) * magnitude
        tensors["loss/all"] = torch.tensor(loss)
    for kind in ("loss", "step", "buffer", *moment_names, "update"):
        _compare_tensors(kind, *results)


def _compare_tensors(
    kind: str, found: dict[str, Tensor], expected: dict[str, Tensor], perturbed: dict[str, Tensor]
) -> None:
    if not (keys := [key for key in expected if key.startswith(f"{kind}/")]):
        return
    errors, noises, norms = (
        torch.stack([(other[key].double() - expected[key].double()).norm() for key in keys]).cpu()
        for other in (found, perturbed, {key: 0 * expected[key] for key in keys})
    )
    sizes = torch.tensor([expected[key].numel() for key in keys])
    # A tensor whose true value is zero is judged against the typical magnitude of its kind.
    floors = 0.1 * norms.norm() * (sizes / sizes.sum()).sqrt()
    relative_noise = float((noises.norm() / norms.norm()).nan_to_num())
    tolerance = min(_TOLERANCE + _NOISE_FACTOR * relative_noise, _MAX_TOLERANCE)
    failed = ~(errors <= tolerance * (norms + floors) + _NOISE_FACTOR * noises)
    if failed.any() or errors.norm() > tolerance * norms.norm():
        index = int(failed.nonzero()[0] if failed.any() else errors.argmax())
        raise BackendError(
            f"'{keys[index]}' differs from eager PyTorch by {errors[index] / norms[index]:.1%} "
            f"after {STEP_COUNT} steps"
        )


def _concatenate(tensors: dict[str, Tensor], kind: str) -> Tensor:
    return torch.cat([v.flatten() for key, v in tensors.items() if key.startswith(f"{kind}/")])


def _get_python_state(network: nn.Module, device: torch.device) -> list[Any]:
    """What a trace would freeze: plain attributes, and random generators outside the device."""
    generators: list[Any] = [random.getstate(), np.random.get_state()]
    if device.type != "cpu":
        generators.append(torch.get_rng_state().tolist())
    attributes = [
        {key: value for key, value in vars(module).items() if key not in _MODULE_ATTRIBUTES}
        for module in network.modules()
    ]
    return _freeze([generators, attributes])


def _freeze(value: Any) -> Any:
    if isinstance(value, nn.Parameter):  # Recurrent layers list their own parameters.
        return None
    if isinstance(value, np.random.Generator):
        return _freeze(value.bit_generator.state)
    if isinstance(value, random.Random):
        return value.getstate()
    if isinstance(value, np.random.RandomState | torch.Generator):
        return _freeze(value.get_state())
    if isinstance(value, np.ndarray | np.generic | Tensor):
        return value.tolist()
    if isinstance(value, dict | list | tuple):
        return [_freeze(item) for item in (value.items() if isinstance(value, dict) else value)]
    return value if isinstance(value, int | float | str) else None
