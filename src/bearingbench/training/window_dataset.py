"""Windows as a torch `Dataset`."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset


class WindowDataset(Dataset[tuple[Tensor, Tensor]]):
    def __init__(
        self,
        load_arrays: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
        indices: np.ndarray,
    ) -> None:
        self._load_arrays, self._indices = load_arrays, indices

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, position: int) -> tuple[Tensor, Tensor]:
        return self.__getitems__([position])[0]

    def __getitems__(self, positions: Sequence[int]) -> list[tuple[Tensor, Tensor]]:
        """A `DataLoader` calls this once per batch."""
        inputs, labels = map(torch.from_numpy, self._load_arrays(self._indices[list(positions)]))
        return list(zip(inputs, labels, strict=True))
