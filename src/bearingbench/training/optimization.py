"""The loss, the optimizer and the learning rates of a recipe. Every backend uses these."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from bearingbench.errors import UserError
from bearingbench.imports import load_user_function
from bearingbench.training.config import Recipe

LossFunction = Callable[[Tensor, Tensor], Tensor]

_ADAM_MOMENTS = ("exp_avg", "exp_avg_sq")
_OPTIMIZERS: dict[str, tuple[Any, tuple[str, ...]]] = {
    "adam": (torch.optim.Adam, _ADAM_MOMENTS),
    "adamw": (torch.optim.AdamW, _ADAM_MOMENTS),
    "sgd": (partial(torch.optim.SGD, momentum=0.9), ("momentum_buffer",)),
}


def create_optimizer(
    parameters: Iterable[Tensor], recipe: Recipe, **implementation: Any
) -> torch.optim.Optimizer:
    """Its learning rate is 1. Each update is proportional to the rate, which a step supplies."""
    optimizer_class, _ = _OPTIMIZERS[recipe.optimizer]
    return optimizer_class(parameters, lr=1.0, weight_decay=recipe.weight_decay, **implementation)


def get_moment_names(recipe: Recipe) -> tuple[str, ...]:
    """The optimizer's state per weight, starting with the running gradient."""
    return _OPTIMIZERS[recipe.optimizer][1]


def compute_learning_rates(recipe: Recipe, epoch: int, steps_per_epoch: int) -> Tensor:
    """The rate of each step of an epoch."""
    steps = epoch * steps_per_epoch + torch.arange(steps_per_epoch, dtype=torch.float64)
    progress = steps / (recipe.epochs * steps_per_epoch) * (recipe.schedule == "cosine")
    return recipe.learning_rate * (1 + (torch.pi * progress).cos()) / 2


def load_loss(name: str) -> LossFunction:
    built_in: dict[str, LossFunction] = {
        "bce": binary_cross_entropy_with_logits,
        "focal": _compute_focal_loss,
    }
    if name in built_in:
        return built_in[name]
    return partial(_compute_user_loss, name, load_user_function("loss", name, "logits, labels"))


def _compute_focal_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """With the exponent 2, and no class weights."""
    losses = binary_cross_entropy_with_logits(logits, labels, reduction="none")
    return ((labels - logits.sigmoid()).square() * losses).mean()


def _compute_user_loss(path: str, function: LossFunction, logits: Tensor, labels: Tensor) -> Tensor:
    loss = function(logits, labels)
    if not isinstance(loss, Tensor) or loss.numel() != 1 or not loss.requires_grad:
        raise UserError(
            f"`loss: {path}` must take (logits, labels) and return one differentiable value for "
            "the batch, such as the mean of its windows' losses."
        )
    return loss.squeeze()
