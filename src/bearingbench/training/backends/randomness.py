"""A switch for dropout. Backends draw different masks, so they are compared with it off."""

from typing import Any

import torch
from torch import Tensor

from bearingbench.training.backends.torch_internals import TorchDispatchMode


class DropoutSwitch(TorchDispatchMode):
    """With `enabled` at 0, every mask keeps all values. A traced step takes it as an input."""

    def __init__(self, enabled: Tensor) -> None:
        super().__init__()
        self._enabled = enabled

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.ops.aten.native_dropout.default and args[2]:
            mask = self._draw_mask(args[0], 1 - args[1])
            return args[0] * mask * (1 / (1 - args[1])), mask
        if func is torch.ops.aten.bernoulli_.float:
            return args[0].copy_(self._draw_mask(*args))
        return func(*args, **(kwargs or {}))

    def _draw_mask(self, template: Tensor, keep_probability: float = 0.5) -> Tensor:
        return torch.rand_like(template, dtype=torch.float32) * self._enabled < keep_probability
