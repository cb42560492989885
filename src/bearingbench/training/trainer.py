"""The trainer interface."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from bearingbench.training.labeled_windows import SplitIndices
from bearingbench.training.results import FitResult, Scorer


class Trainer(Protocol):
    """The model interface, for networks and estimators alike."""

    group_size: int

    def fit(
        self,
        splits: Sequence[SplitIndices],
        label: str,
        checkpoint: Path,
        scorer: Scorer | None = None,
    ) -> list[FitResult]:
        """Fit a model on each split's training windows, and predict its test windows."""

    def predict_logits(
        self, models: Sequence[Any], indices: Sequence[np.ndarray], snr: float | None = None
    ) -> list[np.ndarray]:
        """Each model's logits for its windows, with test noise at `snr` dB if that is given."""

    def measure_cost(self, model: Any) -> dict[str, float]:
        """`latency_ms` and, for a network, `parameter_count` and `flops_per_window`."""
