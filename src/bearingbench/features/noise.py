"""The white noise of `test_snr`. It depends only on the signal, so every model gets the same."""

import zlib

import numpy as np

from bearingbench.datasets.store import SignalStore
from bearingbench.datasets.table import get_channel_count, remove_prefixes


def add_white_noise(store: SignalStore, snr: float) -> SignalStore:
    """A copy in which each channel of each signal has this signal-to-noise ratio in dB."""
    samples, channel_count = np.array(store.samples), get_channel_count(store.table)
    signals = remove_prefixes(store.table)[["recording", "location", "offset", "length"]]
    for recording, location, offset, length in signals.itertuples(index=False):
        channels = samples[offset : offset + channel_count * length].reshape(channel_count, length)
        # The legacy generator, whose stream NumPy never changes.
        generator = np.random.RandomState(zlib.crc32(f"{recording}/{location}".encode()))
        deviations = channels.std(1, np.float64, keepdims=True) * 10 ** (-snr / 20)
        channels += deviations * generator.standard_normal(channels.shape)
    return SignalStore(store.table, samples)
