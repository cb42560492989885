import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal
from studies import MACHINE

from bearingbench.datasets.resample import center_and_resample
from bearingbench.errors import UserError
from bearingbench.features import representations
from bearingbench.features.compute import compute_features
from bearingbench.features.windows import build_window_index, compute_hop_length


def amplitude(values):
    half = np.abs(np.fft.fft(values))[: len(values) // 2] / len(values)
    return np.concatenate([half[:1], 2 * half[1:]])


def scipy_spectrogram(values):
    taper = signal.windows.hann(104, sym=True)
    options = {"noverlap": 54, "nfft": 452, "mode": "magnitude", "scaling": "spectrum"}
    image = signal.spectrogram(values, window=taper, **options)[2]
    assert image.shape == (227, 228)
    return image[:-3, :-4]


REFERENCES = {
    "time": (2048, lambda x: x),
    "spectrum": (4096, lambda x: amplitude(x - x.mean())),
    "cepstrum": (
        4096,
        lambda x: amplitude(signal.detrend(10 * np.log10(np.maximum(amplitude(x) ** 2, 1e-16)))),
    ),
    "spectrogram": (11500, scipy_spectrogram),
}


@pytest.mark.parametrize("name", REFERENCES)
@given(seed=st.integers(0, 1000), gain=st.sampled_from([1e-3, 1, 100]))
def test_representation_matches_scipy(name, seed, gain):
    length, reference = REFERENCES[name]
    windows = (gain * np.random.default_rng(seed).normal(0.3, 1, (2, length))).astype(np.float32)
    ours = getattr(representations, name)(torch.from_numpy(windows)).numpy()
    expected = np.array([reference(window.astype(float)) for window in windows])[:, None]
    np.testing.assert_allclose(ours, expected, atol=2e-4 * np.abs(expected).max())


def test_hops_are_the_papers():
    assert [compute_hop_length(window, 0.97) for window in (11500, 4096, 2048)] == [345, 123, 62]


@given(st.lists(st.integers(100, 900), min_size=1, max_size=4), st.floats(0, 0.99))
def test_windows_match_a_plain_loop(table, lengths, overlap):
    index = build_window_index(table[: len(lengths)].assign(length=lengths), 100, overlap)
    expected = []
    for number, length in enumerate(lengths):
        start = 0
        while start + 100 <= length:
            expected.append([number, start])
            start += 100 - int(overlap * 100)
    assert index.to_numpy().tolist() == expected


def test_a_signal_shorter_than_the_window_is_named(table):
    with pytest.raises(UserError, match="recordings 106"):
        build_window_index(table, 100, 0.5)


def test_resampling_keeps_the_band_and_removes_aliases():
    time = np.arange(48_000) / 48_000
    tones = 5 + np.sin(2 * np.pi * 1000 * time) + np.sin(2 * np.pi * 9000 * time)
    spectrum = amplitude(center_and_resample(tones, 48_000, 12_000))
    assert spectrum[1000] == pytest.approx(1, abs=0.01)
    assert spectrum[[0, 3000]].max() < 0.01


def test_a_representation_that_gives_nan_is_named():
    def broken(windows):
        return windows.log()

    with pytest.raises(UserError, match=r"broken.*NaN"):
        compute_features(broken, -np.ones((2, 8), np.float32), MACHINE)
