"""Finding signals that are copies of each other: cropped, rescaled, resampled or with added noise.

In each octave band, every local maximum of the envelope is a landmark, hashed by the phases around
it. A hash depends on neither scale nor position, so sorting the hashes finds the candidate pairs
without comparing all pairs. A candidate is confirmed by the phase correlation of its two signals.
"""

import hashlib
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy import fft
from scipy.ndimage import maximum_filter1d

# Lower band edges, as fractions of the sample rate. A band's width equals its lower edge.
_BAND_EDGES = 0.2 / 2 ** np.arange(6)
_BLOCK_LENGTH = 2**16
_OVERSAMPLING = 8
# In samples of the oversampled band signal. Each lag gives 2 bits of the hash.
_LANDMARK_SPACING = 12 * _OVERSAMPLING
_HASH_LAGS = 2 * _OVERSAMPLING * np.r_[-8:0, 1:9]
_PEAK_WIDTH = 3 * _OVERSAMPLING
_OFFSET_RESOLUTION = 32
_MAX_CANDIDATES_PER_SIGNAL = 8
_MIN_BIN_COUNT = 100
_MIN_CORRELATION = 0.25
# Divided by the square root of the bin count, and added: short overlaps correlate by chance.
_CHANCE_MARGIN = 4


def find_duplicates(
    signals: Sequence[np.ndarray], exempt_labels: Sequence[np.ndarray] = ()
) -> list[tuple[int, int]]:
    """Pairs of indices of signals, all at one rate, that overlap in content.

    Unless they are identical, pairs with the same value in any of `exempt_labels` are skipped.
    """
    landmarks = np.concatenate(
        [rows for index, samples in enumerate(signals) for rows in _iter_landmarks(index, samples)]
        or [np.empty((0, 4), np.int64)]
    )
    hashes, indices, bands, times = landmarks[np.argsort(landmarks[:, 0], kind="stable")].T
    # Only neighbours in sorted order are paired, so that a frequent hash costs linear time.
    is_match = (np.diff(hashes) == 0) & (np.diff(indices) != 0)
    for labels in exempt_labels:
        is_match &= np.diff(labels[indices]) != 0
    offsets = np.diff(times)[is_match]
    matches = pd.DataFrame(
        {
            "first": indices[:-1][is_match],
            "second": indices[1:][is_match],
            "band": bands[1:][is_match],
            "offset": np.round(offsets / _OFFSET_RESOLUTION).astype(int) * _OFFSET_RESOLUTION,
        }
    )
    votes = matches.value_counts().reset_index()
    candidates = votes.groupby("second").head(_MAX_CANDIDATES_PER_SIGNAL)
    pairs = set(_iter_exact_copies(signals))
    for first, second, band, offset, _ in candidates.to_numpy().tolist():
        aligned = signals[first][max(-offset, 0) :], signals[second][max(offset, 0) :]
        if (first, second) not in pairs and _is_copy(*aligned, _BAND_EDGES[band]):
            pairs.add((first, second))
    return sorted(pairs)


def _iter_exact_copies(signals: Sequence[np.ndarray]) -> Iterator[tuple[int, int]]:
    """These may be too short or too periodic for the phase correlation."""
    first_indices: dict[bytes, int] = {}
    for index, samples in enumerate(signals):
        first = first_indices.setdefault(hashlib.sha256(samples.data).digest(), index)
        if first != index:
            yield first, index


def _iter_landmarks(index: int, samples: np.ndarray) -> Iterator[np.ndarray]:
    """Rows of (hash, signal index, band index, time in samples)."""
    for start in range(0, len(samples), _BLOCK_LENGTH):
        block = samples[start : start + _BLOCK_LENGTH]
        length = fft.next_fast_len(len(block), real=True)
        spectrum = fft.rfft(block / (np.abs(block).max() or 1), length)
        for band, edge in enumerate(_BAND_EDGES):
            bins = _select_band(spectrum, edge * length)
            if len(bins) < _MIN_BIN_COUNT:
                break
            baseband = fft.ifft(bins, fft.next_fast_len(_OVERSAMPLING * len(bins)))
            envelope = np.abs(baseband)
            is_peak = (envelope == maximum_filter1d(envelope, _LANDMARK_SPACING)) & (envelope > 0)
            peaks = np.flatnonzero(is_peak)
            around = baseband.take(peaks[:, None] + _HASH_LAGS, mode="wrap")
            around *= baseband[peaks, None].conj()
            bits = np.hstack([around.real > 0, around.imag > 0])
            hashes = bits @ (1 << np.arange(bits.shape[1])) * len(_BAND_EDGES) + band
            times = start + peaks * length // len(baseband)
            yield np.column_stack(np.broadcast_arrays(hashes, index, band, times))


def _select_band(spectrum: np.ndarray, first_bin: float) -> np.ndarray:
    return spectrum[..., round(first_bin) : round(2 * first_bin)]


def _is_copy(first: np.ndarray, second: np.ndarray, band_edge: float) -> bool:
    """Whether the phases correlate at one delay only. Periodic signals do so at many."""
    length = min(len(first), len(second), _BLOCK_LENGTH)
    if band_edge * length < _MIN_BIN_COUNT:
        return False
    spectra = fft.rfft(np.hanning(length) * [first[:length], second[:length]])
    # Unit magnitudes in frequency, then in time, so that no tone and no single impact dominates.
    basebands = np.sign(fft.ifft(np.sign(_select_band(spectra, band_edge * length)), axis=1))
    first_bins, second_bins = fft.fft(basebands, norm="forward")
    delay_count = fft.next_fast_len(_OVERSAMPLING * len(first_bins))
    correlation = np.abs(fft.fft(first_bins * second_bins.conj(), delay_count))
    correlation = np.roll(correlation, -correlation.argmax())
    prominence = correlation[0] - correlation[_PEAK_WIDTH:-_PEAK_WIDTH].max()
    return bool(prominence > _MIN_CORRELATION + _CHANCE_MARGIN / np.sqrt(len(first_bins)))
