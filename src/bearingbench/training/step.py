"""A seed's training state, and one optimizer step on it in eager PyTorch."""

import random
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from bearingbench.training.config import Recipe
from bearingbench.training.devices import has_native_bfloat16
from bearingbench.training.optimization import (
    LossFunction,
    create_optimizer,
    get_moment_names,
    load_loss,
)

MIN_LARGE_PARAMETERS = 1_000_000
"""Smaller networks gain little from reduced precision, and always train in float32."""


def seed_generators(seed: int) -> None:
    """The user's network, loss and augmentation may draw from any of the global generators."""
    torch.manual_seed(seed)
    np.random.seed(seed % 2**32)
    random.seed(seed % 2**64)  # It would map -1 and 1 to the same stream.


def compute_logits(
    network: Callable[[Tensor], Tensor], features: Tensor, scaling: Tensor, bfloat16: bool = False
) -> Tensor:
    """`scaling` holds the mean and the standard deviation of the training features."""
    scaled = (features - scaling[0]) * scaling[1].reciprocal()
    with torch.autocast(features.device.type, torch.bfloat16, enabled=bfloat16):
        return network(scaled).float()


@dataclass
class TrainingState:
    """One seed's network and optimizer. Backends read and update them between epochs."""

    recipe: Recipe
    network: nn.Module
    optimizer: torch.optim.Optimizer
    compute_loss: LossFunction
    scaling: Tensor
    is_large: bool
    bfloat16: bool

    def train_batch(self, features: Tensor, labels: Tensor, learning_rate: float) -> Tensor:
        logits = compute_logits(self.network.train(), features, self.scaling, self.bfloat16)
        loss = self.compute_loss(logits, labels)
        loss.backward()
        self.optimizer.param_groups[0]["lr"] = learning_rate
        self.optimizer.step()
        self.optimizer.zero_grad()
        return loss.detach()

    def get_tensors(self) -> dict[str, Tensor]:
        """All tensors that training changes, by `<kind>/<name>`. They are not copies."""
        tensors = {f"buffer/{name}": buffer for name, buffer in self.network.named_buffers()}
        for name, parameter in self.network.named_parameters():
            if not parameter.requires_grad:
                tensors[f"buffer/{name}"] = parameter.detach()
                continue
            tensors[f"weight/{name}"] = parameter.detach()
            moments = self.optimizer.state[parameter]
            if not moments:  # torch.optim would create these in its first step.
                names = get_moment_names(self.recipe)
                moments |= {key: torch.zeros_like(parameter) for key in names}
                if "exp_avg" in names:  # Adam corrects its moments' bias by the step count.
                    moments["step"] = parameter.new_zeros((), dtype=torch.float32)
            tensors |= {f"{kind}/{name}": value for kind, value in moments.items()}
        return tensors


def create_training_state(
    build: Callable[[], nn.Module],
    recipe: Recipe,
    shape: tuple[int, ...],
    device: torch.device,
    seed: int,
) -> TrainingState:
    seed_generators(seed)
    network = build().to(device)
    # A user's own class may call view() on its activations, which channels-last breaks.
    packages = {type(layer).__module__.partition(".")[0] for layer in network.modules()}
    if len(shape) == 3 and packages <= {"torch", "torchvision", "bearingbench"}:
        network.to(memory_format=torch.channels_last)
    is_large = sum(p.numel() for p in network.parameters()) >= MIN_LARGE_PARAMETERS
    bfloat16 = is_large and recipe.precision == "auto" and has_native_bfloat16(device)
    optimizer = create_optimizer(network.parameters(), recipe, fused=True)
    scaling = torch.tensor([0.0, 1.0], device=device)
    return TrainingState(
        recipe, network, optimizer, load_loss(recipe.loss), scaling, is_large, bfloat16
    )
