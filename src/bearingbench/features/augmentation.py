"""Random changes to training waveforms. They use global generators, which the trainer seeds."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from bearingbench.errors import UserError
from bearingbench.imports import load_user_function

Augmentation = Callable[[Tensor], Tensor]
"""Maps waveforms of shape (model, batch, ..., sample) to new ones, and may modify its argument."""


def create_augmentation(setting: Mapping[str, Sequence[float]] | str) -> Augmentation:
    if isinstance(setting, str):
        function = load_user_function("augment", setting, "windows")
        return partial(_apply_user_function, setting, function)
    return partial(_apply_noise_and_gain, snr=setting.get("snr"), gain=setting.get("gain"))


def _apply_noise_and_gain(
    windows: Tensor, snr: Sequence[float] | None, gain: Sequence[float] | None
) -> Tensor:
    """A window's channels share one ratio in dB and one gain. Gains are log-uniform."""
    draws = windows.new_empty(*windows.shape[:2], *[1] * (windows.dim() - 2))
    if snr:
        centered = windows - windows.mean(-1, keepdim=True)
        rms = centered.norm(dim=-1, keepdim=True) / math.sqrt(windows.shape[-1])
        windows.addcmul_(centered.normal_(), rms * 10 ** (draws.uniform_(*snr) / -20))
    if gain:
        windows *= draws.uniform_(*map(math.log, gain)).exp_()
    return windows


def _apply_user_function(
    path: str, function: Callable[[Tensor], Tensor], windows: Tensor
) -> Tensor:
    # One call per model: a function may mix a batch, and another model trains on tested bearings.
    for batch in windows:
        result = function(batch)
        if isinstance(result, np.ndarray):
            result = torch.from_numpy(result.copy())  # torch rejects the strides of np.flip.
        if (shape := result.shape if isinstance(result, Tensor) else None) != batch.shape:
            found = type(result).__name__ if shape is None else f"the shape {tuple(shape)}"
            raise UserError(
                f"`augment: {path}` must return a tensor of its argument's shape, here "
                f"{tuple(batch.shape)}, but it returned {found}."
            )
        batch.copy_(result.detach().clone())
    return windows
