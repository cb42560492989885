"""The result of fitting a network or an estimator."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

Scorer = Callable[[np.ndarray, np.ndarray], float]
"""Turns test rows and their logits into one score. Only tuning passes one."""


@dataclass
class FitResult:
    device: str
    method: str
    logits: np.ndarray | None = None
    """None if training diverged."""
    losses: list[float] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    """The validation score after each epoch."""
    backend_failures: list[str] = field(default_factory=list)
    """Why each faster backend was not used."""
    arrays: dict[str, np.ndarray] | None = None
    """The model, if it can be stored without pickle."""
    model: Any = None
    """What the trainer's `predict_logits` and `measure_cost` take."""
    thresholds: list[float] = field(default_factory=list)
    threshold_methods: set[str] = field(default_factory=set)
    noisy_logits: dict[float, np.ndarray] = field(default_factory=dict)
    cost: dict[str, float] = field(default_factory=dict)
