"""A residual 1D network, written as an ordinary class: `network: residual:ResidualNetwork`."""

from torch import nn


class ResidualBlock(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.body = nn.Sequential(
            *(nn.Conv1d(channels, channels, 3, padding=1), nn.BatchNorm1d(channels), nn.GELU()),
            *(nn.Conv1d(channels, channels, 3, padding=1), nn.BatchNorm1d(channels)),
        )

    def forward(self, values):
        return nn.functional.max_pool1d(nn.functional.gelu(values + self.body(values)), 2)


class ResidualNetwork(nn.Module):
    def __init__(self, shape, outputs, channels=24):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv1d(shape[0], channels, 32, stride=8, padding=12),
            nn.BatchNorm1d(channels),
            nn.GELU(),
        )
        self.blocks = nn.Sequential(*(ResidualBlock(channels) for _ in range(3)))
        self.head = nn.Sequential(nn.Dropout(0.2), nn.Linear(channels * shape[1] // 64, outputs))

    def forward(self, inputs):
        return self.head(self.blocks(self.stem(inputs)).view(len(inputs), -1))
