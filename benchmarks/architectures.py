"""Verify and time each backend against eager PyTorch, on networks that it was not tuned to."""

import sys

import torch
from torch import nn

from bearingbench.training.devices import acquire_device
from bearingbench.training.doctor import check_backends

SHAPE, SIZES = (1, 1024), {"cpu": (32, 200), "cuda": (32, 300)}


class SequenceNetwork(nn.Module):
    def __init__(self, body, width=64):
        super().__init__()
        self.stem, self.body, self.head = nn.Conv1d(1, 32, 32, 32), body, nn.Linear(width, 3)

    def forward(self, inputs):
        output = self.body(self.stem(inputs).mT)
        return self.head((output[0] if isinstance(output, tuple) else output).mean(1))


def build_attention():
    layers = [nn.TransformerEncoderLayer(32, 4, 64, batch_first=True) for _ in range(2)]
    return SequenceNetwork(nn.Sequential(*layers), 32)


def build_dilated():
    layers = [nn.Conv1d(1, 16, 16, 8)]
    for dilation in (1, 2, 4, 8):
        layers += [nn.Conv1d(16, 16, 5, padding="same", dilation=dilation), nn.SiLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(16, 3))


def build_grouped():
    layers = [nn.Conv1d(1, 32, 16, 8)]
    for _ in range(3):
        layers += [nn.Conv1d(32, 32, 7, 2, 3, groups=32), nn.GroupNorm(4, 32), nn.Hardswish()]
        layers += [nn.Conv1d(32, 32, 1, groups=2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(512, 3))


def build_2d():
    layers = [nn.Unflatten(2, (32, 32))]
    for inputs, outputs in ((1, 8), (8, 16), (16, 32)):
        layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs)]
        layers += [nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(512, 3))


def build_pooled():
    layers = []
    for inputs, outputs, kernel in ((1, 16, 15), (16, 32, 7), (32, 32, 5)):
        layers += [nn.Conv1d(inputs, outputs, kernel, 2, kernel // 2), nn.BatchNorm1d(outputs)]
        layers += [nn.LeakyReLU(), nn.MaxPool1d(3, 2, 1)]
    return nn.Sequential(*layers, nn.AvgPool1d(4), nn.Flatten(), nn.Linear(128, 3))


def build_perceptron():
    layers = [nn.Flatten(), nn.Linear(1024, 256), nn.LayerNorm(256), nn.ELU(), nn.Dropout(0.3)]
    return nn.Sequential(*layers, nn.Linear(256, 64), nn.Tanh(), nn.Linear(64, 3))


ARCHITECTURES = {
    "attention": build_attention,
    "lstm": lambda: SequenceNetwork(nn.LSTM(32, 64, batch_first=True)),
    "gru": lambda: SequenceNetwork(nn.GRU(32, 32, batch_first=True, bidirectional=True)),
    "dilated": build_dilated,
    "grouped": build_grouped,
    "2d": build_2d,
    "pooled": build_pooled,
    "perceptron": build_perceptron,
}

if __name__ == "__main__":
    torch.set_num_threads(1)
    networks = {
        name: (lambda shape, outputs, name=name: ARCHITECTURES[name](), SHAPE, SIZES)
        for name in sys.argv[1:] or ARCHITECTURES
    }
    with acquire_device("The benchmark", "auto") as device:
        for check in check_backends(device, networks):
            result = check.failure or f"{check.speedup:.2f}x"
            print(f"{check.network}, {check.backend}: {result}", flush=True)
