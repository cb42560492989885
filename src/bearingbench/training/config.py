"""The configuration of a training job. Imports nothing heavy, so that planning can build it."""

from dataclasses import dataclass, replace
from typing import Self

from bearingbench.models.registry import get_stable_name
from bearingbench.storage.models import ModelSpec

# Small networks train in groups of consecutive seeds, so jobs are split at multiples of these.
SEEDS_PER_GROUP = {"cpu": 5, "cuda": 30}


@dataclass(frozen=True)
class Recipe(ModelSpec):
    """Everything about the model and its fitting that changes a run."""

    per_location: bool = False
    train_fraction: float = 1.0
    batch_size: int = 0
    learning_rate: float = 0.0
    epochs: int = 0
    precision: str = "float32"
    optimizer: str = "adam"
    weight_decay: float = 0.0
    schedule: str = "constant"
    loss: str = "bce"
    """`bce`, `focal`, or the user's `module:function`."""
    seed: int = 0
    """Varies initial weights, shuffling, dropout and augmentation, but not the splits."""
    augment: dict[str, tuple[float, float]] | str | None = None
    """The ranges of `snr` in dB and of `gain`, or the user's `module:function`."""
    test_snr: tuple[float, ...] = ()
    """The trained model is also scored with white noise at each of these levels, in dB."""

    def use_stable_names(self) -> Self:
        """The form in keys and stored files, which name built-ins and not their import paths."""
        model, representation = map(get_stable_name, (self.model, self.representation))
        return replace(self, model=model, representation=representation)
