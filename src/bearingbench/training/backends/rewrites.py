"""Faster equivalents of common layers, substituted while a network is traced.

Tensors keep their logical shape (batch, channel, position), with channels last in memory. A
convolution is then one matrix product. Each rewrite returns None for arguments it does not cover.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from bearingbench.training.backends.gelu import apply_gelu
from bearingbench.training.backends.winograd_1d import WinogradConv1d, pad_positions

Rewrites = dict[Any, Callable[..., Tensor | None]]
_MIN_WINOGRAD_CHANNELS = 16


class RewriteMode(TorchFunctionMode):
    def __init__(self, rewrites: Rewrites) -> None:
        super().__init__()
        self._rewrites = rewrites

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = self._rewrites[func](*args, **(kwargs or {})) if func in self._rewrites else None
        return func(*args, **(kwargs or {})) if result is None else result


def get_layer_rewrites(compiled: bool) -> Rewrites:
    """Winograd convolutions, the rational GELU and 2D pooling are fast only once `compiled`."""
    rewrites: Rewrites = {
        functional.conv1d: partial(_convolve, compiled),
        functional.batch_norm: partial(_normalize, 4 if compiled else 3),
        functional.max_pool1d: partial(_pool, 1),
        Tensor.view: _reshape,
    }
    if compiled:
        rewrites |= {functional.gelu: apply_gelu, functional.max_pool2d: partial(_pool, 2)}
    return rewrites


def _convolve(
    winograd: bool,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor | None:
    kernel, stride, dilation = weight.shape[2], _unpack(stride), _unpack(dilation)
    span = (kernel - 1) * dilation + 1
    if groups != 1 or input.dim() != 3 or (padding == "same" and span % 2 == 0):
        return None
    padding = {"same": span // 2, "valid": 0}.get(_unpack(padding), _unpack(padding))
    values, weight = input.mT, weight.permute(2, 1, 0)
    if (
        winograd
        and (span, kernel, stride) == (3, 3, 1)
        and input.shape[1] >= _MIN_WINOGRAD_CHANNELS
    ):
        output = WinogradConv1d.apply(values, weight, padding)
    else:
        patches = _unfold(pad_positions(values, padding, padding), span, stride, dilation)
        output = (patches.flatten(0, 1) @ weight.flatten(0, 1)).unflatten(0, (len(input), -1))
    return (output if bias is None else output + bias).mT


def _unfold(values: Tensor, span: int, stride: int, dilation: int) -> Tensor:
    if dilation == 1 and not values.requires_grad:  # Only a view, but its gradient is slow.
        return values.flatten(1).unfold(1, span * values.shape[2], stride * values.shape[2])
    stop = values.shape[1] - span + 1
    return torch.cat([values[:, tap : tap + stop : stride] for tap in range(0, span, dilation)], 2)


def _normalize(
    max_axis_count: int,
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
) -> Tensor | None:
    if not training or weight is None or bias is None or input.dim() > max_axis_count:
        return None
    values = input.movedim(1, -1)
    rows, mean, variance = _BatchNorm.apply(values.flatten(0, -2), weight, bias, eps)
    if running_mean is not None and running_var is not None:
        running_mean += momentum * (mean - running_mean)
        running_var += momentum * (variance * (len(rows) / (len(rows) - 1)) - running_var)
    return rows.reshape(values.shape).movedim(-1, 1)


def _pool(
    axis_count: int,
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    **options: Any,
) -> Tensor | None:
    arguments = (kernel_size, stride or kernel_size, padding, options["dilation"])
    sizes = [set(value) if isinstance(value, tuple | list) else {value} for value in arguments]
    if sizes != [{2}, {2}, {0}, {1}] or options["ceil_mode"] or input.dim() != axis_count + 2:
        return None
    values = input.movedim(1, -1)
    for axis in range(axis_count, 0, -1):
        even = values.narrow(axis, 0, values.shape[axis] // 2 * 2)
        values = _PairMax.apply(even.unflatten(axis, (-1, 2)), axis + 1)
    return values.movedim(-1, 1)


def _reshape(tensor: Tensor, *shape: Any, **options: Any) -> Tensor | None:
    """A network's `view` may assume the default memory layout."""
    return None if options or isinstance(shape[0], torch.dtype) else tensor.reshape(*shape)


def _unpack(argument: Any) -> Any:
    return argument[0] if isinstance(argument, tuple | list) else argument


class _BatchNorm(torch.autograd.Function):
    """The closed-form gradient needs two reductions, where autograd would take five."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, gain: Tensor, bias: Tensor, eps: float) -> Any:
        mean = rows.mean(0)
        centered = rows - mean
        variance = centered.square().mean(0)
        inverse = torch.rsqrt(variance + eps)
        ctx.save_for_backward(centered, inverse, gain)
        ctx.mark_non_differentiable(mean, variance)
        return torch.addcmul(bias, centered, inverse * gain), mean, variance

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        centered, inverse, gain = ctx.saved_tensors
        upstream, count = gradients[0], len(centered)
        grad_bias = upstream.sum(0)
        grad_gain = (upstream * centered).sum(0) * inverse
        grad = torch.addcmul(upstream - grad_bias / count, centered, grad_gain * inverse / -count)
        return grad * (inverse * gain), grad_gain, grad_bias, None


class _PairMax(torch.autograd.Function):
    """A tie sends the gradient to the first of the pair, as `nn.MaxPool1d` does."""

    @staticmethod
    def forward(ctx: Any, pairs: Tensor, axis: int) -> Tensor:
        ctx.save_for_backward(pairs)
        ctx.axis = axis
        return torch.maximum(*pairs.unbind(axis))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        first, second = ctx.saved_tensors[0].unbind(ctx.axis)
        grad_first = gradients[0] * (first >= second)
        return torch.stack([grad_first, gradients[0] - grad_first], ctx.axis), None
