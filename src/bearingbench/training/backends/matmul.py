"""Float32 matrix products on AMD processors with AVX-512, which PyTorch's MKL leaves unused."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

_BLOCK_ROWS = 8  # Enough independent sums to fill the multiply-add units.
_VECTOR_LANES = 16
# A longer sum is split into chunks whose operands stay in cache.
_MAX_DEPTH, _CHUNK_DEPTH = 512, 128
_MAX_COLUMNS, _MAX_VALUES = 256, 1 << 14


def get_matmul_rewrites() -> dict[Any, Any]:
    """Replacements to apply while tracing a step for the compiler."""
    if not _is_mkl_slow():
        return {}
    return {torch.ops.aten.bmm.default: multiply_small, torch.ops.aten.mm.default: multiply_small}


def use_fastest_matmul() -> AbstractContextManager[None]:
    return _use_onednn() if _should_use_onednn() else nullcontext()


def multiply_small(left: Tensor, right: Tensor) -> Any:
    """`left @ right` as sums that compile to register-blocked loops, or NotImplemented.

    A oneDNN call costs about as much as a small product, and needs its operands copied first.
    """
    (row_count, depth), column_count = left.shape[-2:], right.shape[-1]
    chunk = depth if depth <= _MAX_DEPTH else math.gcd(depth, _CHUNK_DEPTH)
    block_rows = math.gcd(row_count, _BLOCK_ROWS)
    is_uneven = block_rows < _BLOCK_ROWS // 2 or chunk < min(depth, _CHUNK_DEPTH // 4)
    is_large = column_count > _MAX_COLUMNS or column_count * min(row_count, depth) > _MAX_VALUES
    if is_uneven or is_large:
        return NotImplemented
    if column_count != _VECTOR_LANES:  # With one vector, each value is read once: no copy.
        left = materialize(left.mT).mT if left.stride(-2) == 1 else materialize(left)
    columns = materialize(pad(right, (0, -column_count % _VECTOR_LANES)))
    columns = columns.unflatten(-2, (-1, chunk)).mT.unsqueeze(-3)
    blocks = left.unflatten(-1, (-1, chunk)).transpose(-3, -2).unflatten(-2, (-1, block_rows))
    sums = [(row[..., None, :] * columns).sum(-1) for row in blocks.unbind(-2)]
    return torch.stack(sums, -2).sum(-4).flatten(-3, -2)[..., :column_count].contiguous()


def materialize(values: Tensor) -> Tensor:
    """Requesting strides makes the compiler store the values instead of recomputing them."""
    values = values.contiguous()
    return values.as_strided(values.shape, values.stride())


def _is_mkl_slow() -> bool:
    is_amd = bool(torch.cpu.get_capabilities().get("sse4a"))
    return is_amd and torch.backends.cpu.get_cpu_capability() == "AVX512"


@contextmanager
def _use_onednn() -> Iterator[None]:
    # The only switch that selects oneDNN also permits bfloat16, which it uses only with AMX.
    matmul: Any = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    original, matmul.fp32_precision = matmul.fp32_precision, "bf16"
    try:
        yield
    finally:
        matmul.fp32_precision = original


@cache
def _should_use_onednn() -> bool:
    if not _is_mkl_slow():
        return False
    beyond_bfloat16 = torch.full((2, 64, 64), 1 + 2**-20)
    with _use_onednn():
        product = torch.bmm(beyond_bfloat16, torch.eye(64).repeat(2, 1, 1))
    return torch.equal(product, beyond_bfloat16)
