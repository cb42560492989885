"""A network's input features, resident on the training device."""

import math
from copy import copy
from typing import cast

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from bearingbench.datasets.table import get_machine
from bearingbench.errors import UserError
from bearingbench.features.augmentation import Augmentation
from bearingbench.features.compute import (
    Representation,
    compute_all_features,
    compute_features,
    merge_channels,
    takes_machine,
)
from bearingbench.features.windows import compute_window_lengths, get_window_offsets
from bearingbench.training.labeled_windows import LabeledWindows

CPU_CACHE_BYTES = 1_100_000_000
VALUES_PER_CHUNK = {"cpu": 1 << 18, "cuda": 1 << 24}


class FeatureLoader:
    """Features are computed once if they fit in memory, and per batch otherwise."""

    def __init__(
        self,
        windows: LabeledWindows,
        representation: Representation,
        device: torch.device,
        augmentation: Augmentation | None = None,
    ) -> None:
        self.device, self.augmentation, self._source = device, augmentation, windows
        self._labels = torch.from_numpy(windows.labels).to(device)
        self._representation = representation
        self._cache: Tensor | None = None
        store, index, window = windows.store, windows.index, windows.window
        self._windows = torch.from_numpy(store.samples).to(device).unfold(0, window, 1)
        self._offsets = torch.from_numpy(get_window_offsets(store.table, index)).to(device)
        if takes_machine(representation):
            computed = compute_all_features(representation, store, index, window)
            self._cache = add_channel_axis(torch.from_numpy(computed)).to(device)

        indices = torch.arange(len(index), device=device)
        self.shape = tuple(self.load_features(indices[:1]).shape[1:])
        value_count = math.prod(self.shape)
        on_gpu = device.type == "cuda"
        budget = torch.cuda.mem_get_info(device)[0] // 3 if on_gpu else CPU_CACHE_BYTES
        cache = self._cache
        if cache is None and 4 * value_count * len(index) <= budget:
            cache = torch.empty((len(index), *self.shape), device=device)
        moments = torch.empty((len(index), 2), device=device)
        for chunk in indices.split(max(VALUES_PER_CHUNK[device.type] // value_count, 1)):
            features = self.load_features(chunk)
            flat = features.flatten(1)
            mean = flat.mean(1, keepdim=True)
            moments[chunk] = torch.cat([mean, (flat - mean).square_().mean(1, keepdim=True)], 1)
            if cache is not None:
                cache.index_copy_(0, chunk, features)
        self._cache = cache
        self._means, self._variances = moments.cpu().double().numpy().T
        if not np.isfinite(self._variances).all():
            raise UserError(f"The representation {representation.__name__} gave NaN or infinity.")

    def load_features(self, indices: Tensor) -> Tensor:
        if self._cache is not None:
            return self._cache.index_select(0, indices)
        return self._compute_features(self._load_windows(indices))

    def load_batch(self, indices: Tensor) -> tuple[Tensor, Tensor]:
        """Training features and labels. `indices` has the shape (..., batch), which they keep."""
        flat = indices.flatten()
        if not self.augmentation:
            features = self.load_features(flat)
        elif takes_machine(self._representation):
            features = self._augment_each_window(flat, self.augmentation)
        else:
            batches = self._load_windows(flat).unflatten(0, (-1, indices.shape[-1]))
            features = self._compute_features(self.augmentation(batches).flatten(0, 1))
        labels = self._labels.index_select(0, flat)
        return features.unflatten(0, indices.shape), labels.unflatten(0, indices.shape)

    def fit_scaling(self, indices: np.ndarray) -> Tensor:
        """One mean and one standard deviation over all feature values of these windows."""
        means = self._means[indices]
        deviation = np.sqrt(self._variances[indices].mean() + means.var())
        return torch.tensor([means.mean(), deviation or 1], dtype=torch.float32, device=self.device)

    def _load_windows(self, indices: Tensor) -> Tensor:
        offsets = self._offsets[indices]
        return self._windows.index_select(0, offsets.flatten()).unflatten(0, offsets.shape)

    def _compute_features(self, windows: Tensor) -> Tensor:
        features = torch.as_tensor(self._representation(windows.flatten(0, -2)))
        if windows.dim() == 3:
            features = merge_channels(features, windows.shape[1])
        # A compiled step assumes one memory layout, and a representation may return any.
        return add_channel_axis(features.to(self.device, torch.float32)).contiguous()

    def _augment_each_window(self, indices: Tensor, augmentation: Augmentation) -> Tensor:
        """A batch's windows can differ in machine and length, so each takes its own call."""
        store, features = self._source.store, []
        signals = self._source.index["signal"].to_numpy()[indices.tolist()]
        lengths = compute_window_lengths(store.table, self._source.window)[signals]
        offsets = self._offsets[indices].cpu().numpy()
        for signal, offset, length in zip(signals, offsets, lengths, strict=True):
            samples = sliding_window_view(store.samples, length)[offset]
            window = augmentation(torch.tensor(samples)[None, None])
            machine = get_machine(store.table.iloc[signal])
            features.append(compute_features(self._representation, window[0].numpy(), machine))
        return add_channel_axis(torch.from_numpy(np.concatenate(features))).to(self.device)


class NoiseLoader(FeatureLoader):
    """Random features and labels, so that no recording takes part in choosing a backend."""

    def __init__(
        self, shape: tuple[int, ...], output_count: int, count: int, device: torch.device
    ) -> None:
        self.device, self.shape, self.augmentation = device, shape, None
        generator = torch.Generator(device).manual_seed(0)
        self._cache = torch.randn((count, *shape), generator=generator, device=device)
        self._labels = torch.rand((count, output_count), generator=generator, device=device).round()

    def perturb_features(self, magnitude: float) -> "NoiseLoader":
        """A copy with an independent error in each value. Batch norm would cancel a common one."""
        perturbed, features = copy(self), cast(Tensor, self._cache)
        perturbed._cache = features + magnitude * features.flatten().flip(0).view_as(features)
        return perturbed


def add_channel_axis(features: Tensor) -> Tensor:
    return features[:, None] if features.dim() == 2 else features
