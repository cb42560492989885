"""Three-tap 1D convolutions with half the multiplications: Winograd's F(4, 3).

The transforms are written as sums, which are fast only once a compiler has fused them.
Values are (batch, position, channel), and weights (tap, input channel, output channel).
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from bearingbench.training.backends.winograd_2d import build_transforms

_TILE, _PATCH = 4, 6
# Rounded so that zeros are exact and can be skipped.
_MATRICES = [matrix.round(decimals=12) for matrix in build_transforms((0, 1, -1, 2, -2), _TILE)]
_FROM_KERNEL, _FROM_TILE, _FROM_PATCH = (matrix.tolist() for matrix in _MATRICES)
_TO_KERNEL, _TO_TILE, _TO_PATCH = (matrix.T.tolist() for matrix in _MATRICES)


class WinogradConv1d(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, weight: Tensor, padding: int) -> Tensor:
        batch_size, length, _ = values.shape
        output_length = length + 2 * padding - 2
        extra = -output_length % _TILE
        values = pad_positions(values, padding, padding + extra)
        points = [values[:, i : i + output_length + extra : _TILE] for i in range(_PATCH)]
        patches = _stack_matrices(_transform(_FROM_PATCH, points))
        kernels = _stack_matrices(_transform(_FROM_KERNEL, weight.unbind()))
        ctx.save_for_backward(patches, kernels)
        ctx.unpadded = slice(padding, padding + length)
        products = torch.bmm(patches, kernels).unflatten(1, (batch_size, -1))
        tiles = torch.stack(_transform(_TO_TILE, products.unbind()), 2)
        return tiles.flatten(1, 2)[:, :output_length]

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        patches, kernels = ctx.saved_tensors
        batch_size, output_length, _ = gradients[0].shape
        tiles = pad(gradients[0], (0, 0, 0, -output_length % _TILE)).unflatten(1, (-1, _TILE))
        grad_products = _stack_matrices(_transform(_FROM_TILE, tiles.unbind(2)))
        grad_kernels = torch.bmm(patches.mT, grad_products)
        grad_patches = torch.bmm(grad_products, kernels.mT).unflatten(1, (batch_size, -1))
        grad_points = _transform(_TO_PATCH, grad_patches.unbind())
        phases = [pad(point, (0, 0, 0, 1)) for point in grad_points[:_TILE]]
        # A patch's last two points are the first two of the next.
        for phase, shared in enumerate(grad_points[_TILE:]):
            phases[phase] = phases[phase] + pad(shared, (0, 0, 1, 0))
        grad_values = torch.stack(phases, 2).flatten(1, 2)[:, ctx.unpadded]
        return grad_values, torch.stack(_transform(_TO_KERNEL, grad_kernels.unbind())), None


def pad_positions(values: Tensor, before: int, after: int) -> Tensor:
    """Unlike `pad`, this compiles to plain writes, with no mask on later reads."""
    first, last = (values.new_zeros((len(values), n, values.shape[2])) for n in (before, after))
    return torch.cat([first, values, last], dim=1) if before or after else values


def _transform(matrix: list[list[float]], terms: Sequence[Tensor]) -> list[Tensor]:
    """Multiply a column of tensors by the matrix."""
    rows = (zip(row, terms, strict=True) for row in matrix)
    return [reduce(torch.add, (t if f == 1 else t * f for f, t in row if f)) for row in rows]


def _stack_matrices(points: list[Tensor]) -> Tensor:
    return torch.stack(points).flatten(1, -2)
