"""A network, an estimator and a representation of your own. examples/own.yaml names them."""

import torch
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn


def small_network(shape, outputs, width=16):
    """`shape` is one input's, channels first. Return one logit per fault type."""
    channels = shape[0]
    return nn.Sequential(
        nn.Conv1d(channels, width, kernel_size=15, stride=4),
        nn.GELU(),
        nn.AdaptiveMaxPool1d(8),
        nn.Flatten(),
        nn.Linear(8 * width, outputs),
    )


def logistic(strength=1.0):
    """Any scikit-learn classifier. One is fitted per fault type."""
    return make_pipeline(StandardScaler(), LogisticRegression(C=1 / strength, max_iter=500))


def band_energies(windows):
    """From a batch of windows, (batch, samples), to a batch of features."""
    power = torch.fft.rfft(windows)[:, 1:].abs().square()
    return power.reshape(len(windows), 64, -1).mean(-1).log()
