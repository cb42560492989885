from itertools import pairwise

import numpy as np
import pytest
import torch

from bearingbench.training.backends.matmul import multiply_small, use_fastest_matmul


def test_the_fastest_matmul_keeps_float32_precision_and_the_users_setting():
    torch.manual_seed(0)
    left, right = torch.randn(6, 256, 64), torch.randn(6, 64, 64)
    original = torch.backends.mkldnn.matmul.fp32_precision
    with use_fastest_matmul():
        product = torch.bmm(left, right)
    np.testing.assert_allclose(product, left.double().numpy() @ right.double().numpy(), atol=1e-4)
    assert torch.backends.mkldnn.matmul.fp32_precision == original


@pytest.mark.parametrize("batch", [(), (2,)])
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("sizes", [(32, 192, 100), (100, 32, 3), (64, 4096, 16), (8, 608, 32)])
def test_small_products_match_numpy(sizes, transposed, batch):
    torch.manual_seed(0)
    left, right = (torch.randn(*batch, *shape, dtype=torch.float64) for shape in pairwise(sizes))
    if transposed:
        left, right = (matrix.mT.contiguous().mT for matrix in (left, right))
    np.testing.assert_allclose(multiply_small(left, right), left.numpy() @ right.numpy(), atol=1e-9)


@pytest.mark.parametrize("sizes", [(33, 64, 64), (32, 1001, 16), (32, 512, 1024)])
def test_uneven_and_large_products_are_left_to_the_library(sizes):
    assert multiply_small(*(torch.ones(1, *shape) for shape in pairwise(sizes))) is NotImplemented
