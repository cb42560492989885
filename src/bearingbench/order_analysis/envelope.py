"""Envelope spectra in several frequency bands, invariant to the signal's unit, gain and offset."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from bearingbench.bearings.geometry import Machine

HARMONIC_COUNT = 4
SHAFT_HARMONIC_COUNT = 8
PREWHITENING_METHODS = ("clipped", "whitened")
"""Both suppress tones, whose beats would appear in the envelope. Clipping limits their magnitude
and preserves resonances. Whitening sets every magnitude to 1."""
CLIPPED, WHITENED = range(len(PREWHITENING_METHODS))
EPSILON = 1e-20

_MIN_BAND_HZ = 375.0
_CLIP_RATIO = 3.0
_CLIP_BLOCK_BINS = 48
_EDGE_FRACTION = 0.025
_MAX_BATCH_SAMPLES = 300_000


@dataclass(frozen=True)
class EnvelopeSpectra:
    """One row per window, or one row for a mean of windows. A bin is half an FFT bin wide."""

    power: np.ndarray
    """Shape [row, method, band, bin]. The last band is the sum of the other bands' envelopes."""
    signal_power: np.ndarray
    """The power spectrum of the signal itself over the first shaft harmonics, shape [row, bin]."""
    impulsiveness: np.ndarray
    """The envelope's power in excess of that of Gaussian noise, shape [row, method, band]."""
    levels: np.ndarray
    """Each band's mean envelope after clipping, over the signal's RMS, shape [row, band]."""
    bins_per_order: float
    averaged_count: int = 1

    def get_bin_indices(self, orders: np.ndarray) -> np.ndarray:
        return np.rint(orders * self.bins_per_order).astype(int)

    def divide_by_background(self, power: np.ndarray) -> np.ndarray:
        """Divide `power` by its moving geometric mean, which is insensitive to narrow peaks.

        The result has a mean of about 1 for noise, at any `averaged_count`.
        """
        bin_count, count = power.shape[-1], self.averaged_count
        span = min(max(int(2 * self.bins_per_order), 60), bin_count - 1)
        log_power = np.log(power + EPSILON)
        log_power -= log_power[..., :1].copy()
        sums = np.cumsum(log_power, axis=-1)
        means = (sums[..., span:] - sums[..., :-span]) / span
        starts = np.clip(np.arange(bin_count) - span // 2, 0, bin_count - span - 1)
        bias = sum(1 / k for k in range(1, count)) - np.euler_gamma - float(np.log(count))
        return np.exp(log_power - means.take(starts, axis=-1) + bias)


def compute_envelope_spectra(
    spectrum: np.ndarray,
    window_length: int,
    machine: Machine,
    harmonic_count: float = HARMONIC_COUNT,
    suppress_edges: bool = False,
) -> EnvelopeSpectra:
    """Demodulate each band of `spectrum`, a result of `compute_normalized_spectrum`.

    The taper lowers the envelope at the window's edges, which adds power at low orders.
    `suppress_edges` replaces those samples with the mean.
    """
    seconds = window_length / machine.rate
    revolutions = seconds * machine.rpm / 60
    # Covers every fault's harmonics, with sidebands and slip.
    max_order = 1.05 * harmonic_count * max(machine.orders.bpfi, 2 * machine.orders.bsf, 2) + 2
    bin_count = int(max_order * revolutions) + 4
    prewhitened, bands = _prewhiten_spectrum(spectrum), compute_band_edges(machine)
    amplitudes = np.zeros((*prewhitened.shape[:2], len(bands) + 1, bin_count), np.complex64)
    impulsiveness = np.empty((*prewhitened.shape[:2], len(bands)), np.float32)
    levels = np.empty((len(spectrum), len(bands)))
    for index, (low_hz, high_hz) in enumerate(bands):
        band = prewhitened[..., int(low_hz * seconds) : int(high_hz * seconds) + 1]
        # Zero padding keeps aliases of the squared envelope out of the first bin_count bins.
        fft_length = fft.next_fast_len(max(band.shape[-1], bin_count) + bin_count, real=True)
        envelope = np.abs(fft.ifft(band, fft_length))
        if suppress_edges:
            envelope = _suppress_edges(envelope)
        transform = fft.rfft(envelope)[..., :bin_count]
        total = transform[..., 0].real + 1e-12
        amplitudes[:, :, index] = transform * (1 / total[..., None])
        amplitudes[:, :, -1] += ((high_hz - low_hz) / machine.rate) ** 0.5 * amplitudes[:, :, index]
        relative_power = np.einsum("...i,...i", envelope, envelope) * fft_length / total**2
        impulsiveness[..., index] = relative_power * np.pi / 4 - 1
        levels[:, index] = 2 * total[:, CLIPPED] / window_length**0.5
    # Replace the DC term with bin 1 in quadrature, which preserves the background level.
    amplitudes[..., 0] = 1j * amplitudes[..., 1]
    shaft_spectrum = spectrum[:, : int((SHAFT_HARMONIC_COUNT + 2) * revolutions) + 32]
    power, signal_power = _interpolate_power(amplitudes), _interpolate_power(shaft_spectrum)
    return EnvelopeSpectra(power, signal_power, impulsiveness, levels, 2 * revolutions)


def average_spectra(batches: Sequence[EnvelopeSpectra]) -> EnvelopeSpectra:
    """Average all rows of `batches` into one."""
    power, signal_power, impulsiveness, levels = (
        np.concatenate([getattr(batch, field) for batch in batches]).mean(axis=0, keepdims=True)
        for field in ("power", "signal_power", "impulsiveness", "levels")
    )
    row_count = sum(len(batch.power) for batch in batches)
    bins_per_order = batches[0].bins_per_order
    return EnvelopeSpectra(power, signal_power, impulsiveness, levels, bins_per_order, row_count)


def iter_window_spectra(
    samples: np.ndarray, starts: np.ndarray, length: int, machine: Machine, harmonic_count: float
) -> Iterator[EnvelopeSpectra]:
    """Yield the spectra of the windows at `starts` in batches, with levels in the samples' unit."""
    for batch in make_batch_slices(len(starts), length):
        windows = sliding_window_view(samples, length)[starts[batch]]
        spectrum, deviation = compute_normalized_spectrum(windows)
        spectra = compute_envelope_spectra(spectrum, length, machine, harmonic_count, True)
        yield replace(spectra, levels=spectra.levels * deviation[:, None])


def compute_band_edges(machine: Machine) -> list[tuple[float, float]]:
    """Return half-overlapping octaves in Hz, widened to contain three harmonics of BPFI.

    The edges are fixed in Hz, so a higher sample rate adds bands and shifts none.
    """
    nyquist_hz = machine.rate / 2
    min_bandwidth_hz = 3.5 * machine.orders.bpfi * machine.rpm / 60
    edges = []
    low_hz = min(_MIN_BAND_HZ, nyquist_hz / 8)
    while low_hz + max(min_bandwidth_hz, low_hz / 4) <= nyquist_hz:
        edges.append((low_hz, min(low_hz + max(low_hz, min_bandwidth_hz), nyquist_hz)))
        low_hz *= 2**0.5
    return edges or [(nyquist_hz / 8, nyquist_hz)]


def compute_normalized_spectrum(windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's spectrum at zero mean and unit variance, and its standard deviation."""
    centered = np.array(windows, np.float64)
    centered -= centered.mean(axis=1, keepdims=True)
    deviation = np.sqrt(np.einsum("ni,ni->n", centered, centered) / centered.shape[1])
    centered *= 1 / np.where(deviation > 0, deviation, 1)[:, None]
    tapered = centered.astype(np.float32)
    # Without a taper, the discontinuity between a window's ends is an impulse in every band.
    taper_length = tapered.shape[1] // 50 + 1
    ramp = np.hanning(2 * taper_length)[:taper_length].astype(np.float32)
    tapered[:, :taper_length] *= ramp
    tapered[:, -taper_length:] *= ramp[::-1]
    return fft.rfft(tapered, norm="ortho"), deviation


def make_batch_slices(window_count: int, window_length: int) -> list[slice]:
    """Partition the windows into batches that fit in the CPU cache."""
    batch_size = max(1, _MAX_BATCH_SAMPLES // window_length)
    return [slice(start, start + batch_size) for start in range(0, window_count, batch_size)]


def _prewhiten_spectrum(spectrum: np.ndarray) -> np.ndarray:
    magnitude = np.abs(spectrum) + EPSILON
    block_starts = np.arange(0, magnitude.shape[1], _CLIP_BLOCK_BINS)
    block_lengths = np.diff(block_starts, append=magnitude.shape[1])
    log_sums = np.add.reduceat(np.log(magnitude), block_starts, axis=1)
    geometric_means = np.exp(log_sums / block_lengths.astype(np.float32))
    max_magnitude = np.repeat(_CLIP_RATIO * geometric_means, block_lengths, axis=1)
    result = np.empty((len(spectrum), len(PREWHITENING_METHODS), spectrum.shape[1]), np.complex64)
    np.multiply(spectrum, 1 / magnitude, out=result[:, 1])
    np.multiply(result[:, 1], np.minimum(magnitude, max_magnitude), out=result[:, 0])
    return result


def _suppress_edges(envelope: np.ndarray) -> np.ndarray:
    position = np.linspace(0, 1, envelope.shape[-1], dtype=np.float32)
    weights = np.clip(np.minimum(position, 1 - position) / _EDGE_FRACTION - 1, 0, 1)
    mean = (envelope @ weights / weights.sum())[..., None]
    return mean + weights * (envelope - mean)


def _interpolate_power(spectrum: np.ndarray) -> np.ndarray:
    """Return the power at half-bin spacing, which reduces scalloping loss."""
    power = np.empty((*spectrum.shape[:-1], 2 * spectrum.shape[-1] - 1), np.float32)
    power[..., ::2] = np.abs(spectrum) ** 2
    power[..., 1::2] = np.abs(np.diff(spectrum)) ** 2 / 2
    return power
