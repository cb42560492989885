"""WDCNN: a small 1D network whose first kernel is wide."""

from torch import nn

from bearingbench.errors import UserError

# Channels, kernel, stride and padding of each block.
_BLOCKS = ((16, 64, 16, 24), (32, 3, 1, 1), (64, 3, 1, 1), (64, 3, 1, 1), (64, 3, 1, 0))
_HIDDEN = 100


def wdcnn(shape: tuple[int, ...], outputs: int) -> nn.Sequential:
    if len(shape) != 2 or shape[1] < 1024:
        raise UserError(
            f"WDCNN needs a 1D input of 1024 values or more, not the shape {shape}. "
            "Use time, spectrum or cepstrum, with a `window` that is long enough."
        )
    channels, length = shape
    layers: list[nn.Module] = []
    for width, kernel, stride, padding in _BLOCKS:
        convolution = nn.Conv1d(channels, width, kernel, stride, padding, bias=False)
        layers += [convolution, nn.BatchNorm1d(width), nn.MaxPool1d(2), nn.ReLU()]
        channels, length = width, ((length + 2 * padding - kernel) // stride + 1) // 2
    return nn.Sequential(
        *layers,
        nn.Flatten(),
        nn.Linear(channels * length, _HIDDEN),
        nn.BatchNorm1d(_HIDDEN),
        nn.ReLU(),
        nn.Linear(_HIDDEN, outputs),
    )
