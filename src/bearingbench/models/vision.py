"""Image networks for the spectrogram: torchvision's, and the paper's two plain baselines."""

from collections.abc import Sequence
from pathlib import Path

from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.utils.parametrize import register_parametrization

from bearingbench.errors import UserError


def torchvision_network(
    shape: tuple[int, ...], outputs: int, name: str, weights: Path | None = None
) -> nn.Module:
    """A torchvision classifier with a new last layer. Without `weights` it starts at random."""
    from torchvision.models import ResNet, get_model  # Takes seconds to import.

    network = get_model(name)
    if weights is not None:
        try:
            network.load_state_dict(load_file(weights))
        except RuntimeError as error:
            raise UserError(
                f"The `weights` do not fit torchvision's {name} with its 1000 classes: "
                f"{str(error)[:300]}"
            ) from error
    path, head = [item for item in network.named_modules() if isinstance(item[1], nn.Linear)][-1]
    network.set_submodule(path, nn.Linear(head.in_features, outputs))
    if isinstance(network, ResNet):
        # The two commute, and pooling first leaves ReLU a quarter of the largest activation.
        network.relu, network.maxpool = network.maxpool, network.relu
    return _adapt_to_input(network, shape)


def cnn7(shape: tuple[int, ...], outputs: int) -> nn.Module:
    body = _build_convolutions([(64, 64), (128, 128), (196, 196)])
    flat = 196 * (shape[-2] // 8) * (shape[-1] // 8)
    head = [nn.MaxPool2d(2), nn.Flatten(), nn.Linear(flat, 256), nn.ReLU(), nn.Linear(256, outputs)]
    return _adapt_to_input(nn.Sequential(*body, *head), shape)


def cnn9(shape: tuple[int, ...], outputs: int) -> nn.Module:
    body = _build_convolutions([(128, 128, 128), (256, 256, 256), (256, 128, 128)])
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(128, outputs)]
    return _adapt_to_input(nn.Sequential(*body, *head), shape)


def _build_convolutions(stages: Sequence[Sequence[int]]) -> list[nn.Module]:
    """Padded 3x3 convolutions with batch norm, pooled between stages."""
    layers: list[nn.Module] = []
    channels = 3
    for widths in stages:
        if layers:
            layers.append(nn.MaxPool2d(2))
        for width in widths:
            convolution = nn.Conv2d(channels, width, 3, padding=1)
            layers += [convolution, nn.BatchNorm2d(width), nn.ReLU(inplace=True)]
            channels = width
    return layers


class _SumOverColors(nn.Module):
    def forward(self, weight: Tensor) -> Tensor:
        # A grey image has no layout of its own, so the kernel's strides make it channels-last.
        return weight.permute(0, 2, 3, 1).sum(3, keepdim=True).permute(0, 3, 1, 2)


def _adapt_to_input(network: nn.Module, shape: tuple[int, ...]) -> nn.Module:
    """Let a colour network take a grey image, or any other number of channels.

    Three equal channels need one convolution with the summed kernel. The three kernels stay
    separate parameters, so training is the same as with the image repeated.
    """
    if len(shape) != 3:
        raise UserError(
            f"An image network needs an image, not the shape {shape}. "
            "Set `representation: spectrogram`."
        )
    first = next(layer for layer in network.modules() if isinstance(layer, nn.Conv2d))
    if (channel_count := shape[0]) == 1:
        register_parametrization(first, "weight", _SumOverColors(), unsafe=True)
    elif channel_count != 3:
        kernel = first.weight.detach().sum(1, keepdim=True) / channel_count
        first.in_channels = channel_count
        first.weight = nn.Parameter(kernel.repeat(1, channel_count, 1, 1))
    return network
