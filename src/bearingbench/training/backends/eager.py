"""The backend interface, and its reference implementation in eager PyTorch."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Protocol

import torch

from bearingbench.training.backends.randomness import DropoutSwitch
from bearingbench.training.feature_loader import FeatureLoader
from bearingbench.training.step import TrainingState


@dataclass(frozen=True)
class EpochTask:
    """One network's full batches of an epoch, as window indices of shape (step, batch)."""

    state: TrainingState
    batches: torch.Tensor
    learning_rates: torch.Tensor
    """One per step."""
    slot: int = 0
    """The position in the backend's group. It is fixed per seed, so that rounding is too."""


class TrainingBackend(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def group_size(self) -> int:
        """The number of networks that train together."""

    @property
    def is_traced(self) -> bool:
        """Whether the network's Python code runs only once."""

    def disable_dropout(self, device: torch.device) -> AbstractContextManager[object]: ...

    def prepare(self, state: TrainingState, loader: FeatureLoader, batch_size: int) -> None:
        """Build the step for networks like `state.network`, or raise. `state` is unchanged."""

    def train_batches(
        self, tasks: Sequence[EpochTask], loader: FeatureLoader, advance: Callable[[int], None]
    ) -> list[float]:
        """Take one optimizer step per batch, in place. Return each task's sum of batch losses."""


@dataclass
class EagerBackend:
    name: str = "eager"
    create_context: Callable[[], AbstractContextManager[object]] = nullcontext
    group_size = 1
    is_traced = False

    def disable_dropout(self, device: torch.device) -> AbstractContextManager[object]:
        return DropoutSwitch(torch.zeros((), device=device))

    def prepare(self, state: TrainingState, loader: FeatureLoader, batch_size: int) -> None:
        """Nothing is traced or compiled."""

    def train_batches(
        self, tasks: Sequence[EpochTask], loader: FeatureLoader, advance: Callable[[int], None]
    ) -> list[float]:
        (task,) = tasks
        total = torch.zeros((), device=loader.device)
        batches, rates = task.batches.to(loader.device), task.learning_rates.tolist()
        for indices, learning_rate in zip(batches, rates, strict=True):
            batch = loader.load_batch(indices)
            with self.create_context():
                total += task.state.train_batch(*batch, learning_rate)
            advance(len(indices))
        return [total.item()]
