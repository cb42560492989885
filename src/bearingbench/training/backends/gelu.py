"""GELU without `erf` and `exp`, which otherwise take half of a small network's compiled step."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

# The normal distribution function is 1/2 + x P(x²) / Q(x²) within 1e-7, for |x| up to the limit.
_LIMIT = 5.3
_P = (6.26487297e-06, 3.41626379e-04, 5.69942281e-03, 5.20707546e-02, 3.98941826e-01)
_Q = (5.29831232e-07, 1.22535049e-04, 2.86350106e-03, 3.88299591e-02, 2.97181368e-01, 1.0)


def apply_gelu(input: Tensor, approximate: str = "none") -> Tensor | None:
    return _Gelu.apply(input) if approximate == "none" else None


class _Gelu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor) -> Tensor:
        clamped = values.clamp(-_LIMIT, _LIMIT)
        square = clamped * clamped
        p, q, dp, dq = (_evaluate(c, square) for c in (_P, _Q, np.polyder(_P), np.polyder(_Q)))
        inverse = q.reciprocal()
        ratio = p * inverse
        distribution = 0.5 + clamped * ratio
        density = ratio + 2 * square * (dp - ratio * dq) * inverse
        slope, output = distribution + clamped * density, values * distribution
        # Requesting strides makes the compiler store both, instead of recomputing them.
        ctx.save_for_backward(slope.as_strided(slope.shape, slope.stride()))
        return output.as_strided(output.shape, output.stride())

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        return gradients[0] * ctx.saved_tensors[0]


def _evaluate(coefficients: Any, values: Tensor) -> Any:
    total: Any = float(coefficients[0])
    for coefficient in coefficients[1:]:
        total = total * values + float(coefficient)
    return total
