"""The paper's representations. Each maps a batch of windows to (batch, 1, ...) on its device."""

from functools import cache

import torch
from torch import Tensor

_FRAME, _FRAME_HOP, _DFT_POINTS, _IMAGE_SIDE = 104, 50, 452, 224
_POWER_FLOOR = 1e-16


def time(windows: Tensor) -> Tensor:
    return windows[:, None]


def spectrum(windows: Tensor) -> Tensor:
    return _compute_amplitudes(windows - windows.mean(-1, keepdim=True))[:, None]


def cepstrum(windows: Tensor) -> Tensor:
    decibels = 10 * _compute_amplitudes(windows).square().clamp(min=_POWER_FLOOR).log10()
    return _compute_amplitudes(_remove_trend(decibels))[:, None]


def spectrogram(windows: Tensor) -> Tensor:
    """Frequency by time, cropped to the lowest 224 bins and the first 224 frames."""
    frames = windows.unfold(-1, _FRAME, _FRAME_HOP)[:, :_IMAGE_SIDE]
    real, imaginary = (_build_frame_transform(windows.device) @ frames.mT).chunk(2, dim=1)
    return torch.addcmul(real.square(), imaginary, imaginary).sqrt_()[:, None]


def _compute_amplitudes(values: Tensor) -> Tensor:
    """The one-sided amplitude spectrum, without the Nyquist bin."""
    length = values.shape[-1]
    bins = torch.fft.rfft(values)[:, : length // 2]
    # Several times faster on a CPU than the complex abs(), which guards against overflow.
    amplitudes = torch.addcmul(bins.real.square(), bins.imag, bins.imag).sqrt_().mul_(2 / length)
    amplitudes[:, 0] /= 2
    return amplitudes


def _remove_trend(values: Tensor) -> Tensor:
    ramp = torch.linspace(-1, 1, values.shape[-1], device=values.device)
    centered = values - values.mean(-1, keepdim=True)
    return centered - (centered @ ramp / (ramp @ ramp))[:, None] * ramp


@cache
def _build_frame_transform(device: torch.device) -> Tensor:
    """Mean removal, taper and the zero-padded DFT of a frame, as one real matrix."""
    taper = torch.hann_window(_FRAME, periodic=False, dtype=torch.float64)
    dft = torch.fft.rfft(torch.diag(taper / taper.sum()), n=_DFT_POINTS, dim=0)[:_IMAGE_SIDE]
    dft = dft - dft.mean(1, keepdim=True)
    return torch.cat([dft.real, dft.imag]).to(device, torch.float32)
