"""3x3 convolutions on a CPU with a fifth of the multiplications: Winograd's F(7x7, 3x3).

Images are (batch, height, width, channel). Tiles are (row, column, tile, channel), with the first
two axes merged once they are transformed. Results differ from direct ones by 5 parts in 100,000.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

# Seven divides every image side from 224 down to 7.
_TILE, _PATCH = 7, 9
_POINTS = (0, 1, -1, 2, -2, 1 / 2, -1 / 2, 4 / 3)
# With less work than this, the transforms cost more than they save.
_MIN_CHANNELS, _MIN_TILES = 32, 64
_TILES_PER_CHUNK = 128  # Few enough to stay in the cache.


def convolve_2d(
    images: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor | None:
    """`conv2d`, or None for arguments that gain nothing."""
    if images.dim() != 4 or (weight.shape[2:], groups) != ((3, 3), 1):
        return None
    count, _, height, width = images.shape
    is_small = (
        count * height * width < _MIN_TILES * _TILE**2 or min(weight.shape[:2]) < _MIN_CHANNELS
    )
    if is_small or height % _TILE or width % _TILE or not stride == padding == dilation == (1, 1):
        return None
    return _Convolution.apply(images, weight, bias)


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, images: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(images, weight)
        output, _ = _correlate(images, weight)
        return output if bias is None else output.add_(bias[:, None, None])

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        images, weight = ctx.saved_tensors
        grad_images, grad_flipped = _correlate(gradients[0], _flip_kernel(weight), partner=images)
        grad_bias = gradients[0].sum((0, 2, 3)) if ctx.needs_input_grad[2] else None
        return grad_images, _flip_kernel(grad_flipped), grad_bias


def _flip_kernel(weight: Tensor) -> Tensor:
    return weight.flip(2, 3).transpose(0, 1)


def _correlate(images: Tensor, weight: Tensor, partner: Tensor | None = None) -> tuple[Tensor, Any]:
    """The convolution and, given a `partner`, the weight's gradient of its product with that.

    A backward pass needs both, and they share the transformed patches.
    """
    kernel_matrix, tile_matrix, patch_matrix = _get_transforms()
    count, _, height, width = images.shape
    kernels = _transform(kernel_matrix, weight.permute(2, 3, 1, 0))
    shape = (count, len(weight), height, width)
    output = torch.empty(shape, memory_format=torch.channels_last)
    gradient = None if partner is None else torch.zeros(kernels.shape)
    size = max(_TILES_PER_CHUNK * _TILE**2 // (height * width), 1)
    for start in range(0, count, size):
        chunk = slice(start, start + size)
        patches = _transform(
            patch_matrix, _view_squares(nn.functional.pad(images[chunk], [1] * 4), _PATCH)
        )
        tiles = _view_squares(output[chunk], _TILE)
        tiles.copy_(_transform(tile_matrix.T, torch.bmm(patches, kernels)).view(tiles.shape))
        if gradient is not None and partner is not None:
            gradient.baddbmm_(
                patches.mT, _transform(tile_matrix, _view_squares(partner[chunk], _TILE))
            )
    if gradient is not None:
        gradient = _transform(kernel_matrix.T, gradient).unflatten(0, (3, 3)).permute(3, 2, 0, 1)
    return output, gradient


def _view_squares(images: Tensor, side: int) -> Tensor:
    """A view of one square per tile, as (row, column, image, tile row, tile column, channel)."""
    return images.unfold(2, side, _TILE).unfold(3, side, _TILE).permute(4, 5, 0, 2, 3, 1)


def _transform(matrix: Tensor, squares: Tensor) -> Tensor:
    """Apply the matrix along the rows and the columns, giving (cell, square, channel)."""
    (after, before), channels = matrix.shape, squares.shape[-1]
    # Many small products with contiguous results beat one long, thin product.
    for width in (channels, after * channels):
        squares = squares.reshape(before, -1, width).transpose(0, 1)
        squares = torch.bmm(matrix.expand(len(squares), after, before), squares)
    return squares.view(-1, after * after, channels).transpose(0, 1)


@cache
def _get_transforms() -> list[Tensor]:
    return [matrix.float() for matrix in build_transforms(_POINTS, _TILE)]


def build_transforms(points: Sequence[float], tile: int) -> tuple[Tensor, Tensor, Tensor]:
    """The transforms of a three-tap kernel, a tile and a patch.

    They evaluate polynomials at the points and at infinity, and interpolate.
    """
    column = torch.tensor(points, dtype=torch.float64)[:, None]

    def build_vandermonde(terms: int) -> Tensor:
        return torch.cat([column ** torch.arange(terms), torch.eye(terms)[-1:]])

    return (
        build_vandermonde(3),
        build_vandermonde(tile),
        build_vandermonde(tile + 2).inverse().T.contiguous(),
    )
