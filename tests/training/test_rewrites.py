import copy

import pytest
import torch
from torch import nn

from bearingbench.training.backends.rewrites import RewriteMode, get_layer_rewrites
from bearingbench.training.backends.winograd_2d import convolve_2d


def compare_with_plain_layer(layer, inputs, rewrites, tolerance):
    """Check outputs, gradients and buffers against float64, and return the output."""
    plain = copy.deepcopy(layer).double()
    with RewriteMode(rewrites):
        output = layer(inputs)
    upstream, results = torch.randn(output.shape), []
    for module, value in ((layer, output), (plain, plain(inputs.double()))):
        targets = [inputs] * inputs.requires_grad + list(module.parameters())
        results.append([value, *torch.autograd.grad(value, targets, upstream), *module.buffers()])
    for found, expected in zip(*results, strict=True):
        assert (found - expected).double().norm() <= tolerance * expected.double().norm()
    return output


@pytest.mark.parametrize(
    ("options", "shape", "is_rewritten"),
    [
        ({"bias": False}, (5, 56, 56), True),  # Three chunks, the last one short.
        ({}, (9, 14, 35), True),
        ({}, (70, 7, 7), True),
        ({}, (2, 7, 7), False),
        ({}, (9, 30, 28), False),
        ({"stride": 2}, (9, 28, 28), False),
        ({"dilation": 2}, (9, 28, 28), False),
        ({"groups": 2}, (9, 28, 28), False),
        ({"padding_mode": "reflect"}, (9, 28, 28), False),
    ],
)
def test_winograd_2d_matches_direct_convolution(options, shape, is_rewritten):
    torch.manual_seed(0)
    layer = nn.Conv2d(32, 40, 3, padding=1, **options)
    images = torch.randn(shape[0], 32, *shape[1:], requires_grad=True)
    output = compare_with_plain_layer(layer, images, {torch.conv2d: convolve_2d}, 1e-4)
    assert (output.grad_fn.name() == "_ConvolutionBackward") == is_rewritten


@pytest.mark.parametrize("padding", [0, 1, 2, 5])
@pytest.mark.parametrize("length", [3, 4, 5, 6, 16])
def test_winograd_1d_matches_direct_convolution(length, padding):
    torch.manual_seed(0)
    layer, inputs = nn.Conv1d(16, 5, 3, padding=padding), torch.randn(3, 16, length)
    compare_with_plain_layer(
        layer, inputs.requires_grad_(), get_layer_rewrites(compiled=True), 1e-5
    )


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("requires_grad", [False, True])
@pytest.mark.parametrize(
    "layer",
    [
        nn.Conv1d(4, 6, 7, 3, 2),
        nn.Conv1d(4, 6, 8, 4, bias=False),
        nn.Conv1d(4, 6, 3, 2, 4, dilation=3),
        nn.Conv1d(4, 6, 5, padding="same", dilation=2),
        nn.Conv1d(4, 6, 4, padding="same"),
        nn.Conv1d(4, 6, 4, padding="valid"),
        nn.Conv1d(4, 6, 3, padding=1, padding_mode="circular"),
        nn.Conv1d(4, 6, 3, groups=2),
        nn.BatchNorm1d(4, momentum=0.3),
        nn.BatchNorm1d(4, track_running_stats=False),
        *(
            nn.Sequential(nn.Conv1d(4, 4, 1), pool)
            for pool in (nn.MaxPool1d(2), nn.MaxPool1d(2, ceil_mode=True), nn.MaxPool1d(3, 2))
        ),
    ],
    ids=str,
)
def test_1d_layers_match_their_plain_form(layer, requires_grad):
    torch.manual_seed(0)
    inputs = torch.randn(5, 4, 37, requires_grad=requires_grad)
    compare_with_plain_layer(copy.deepcopy(layer), inputs, get_layer_rewrites(compiled=False), 1e-5)


@pytest.mark.parametrize(
    "layer",
    [nn.BatchNorm2d(4), nn.MaxPool2d(2), nn.MaxPool2d((2, 1)), nn.MaxPool2d(2, (2, 1))],
    ids=str,
)
def test_2d_layers_match_their_plain_form_with_ties(layer):
    torch.manual_seed(0)
    inputs = torch.randn(5, 4, 9, 14).round().requires_grad_()
    compare_with_plain_layer(layer, inputs, get_layer_rewrites(compiled=True), 1e-5)


def test_the_rational_gelu_matches_the_exact_one():
    inputs = torch.linspace(-12, 12, 20_001, requires_grad=True)
    with RewriteMode(get_layer_rewrites(compiled=True)):
        output = nn.GELU()(inputs)
    expected = nn.GELU()(inputs.double())
    assert output.grad_fn.name() == "_GeluBackward"
    torch.testing.assert_close(output, expected.float(), atol=3e-6, rtol=1e-6)
    slopes = [torch.autograd.grad(values.sum(), inputs) for values in (output, expected)]
    torch.testing.assert_close(*slopes, atol=2e-5, rtol=0)
