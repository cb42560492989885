"""A trained model as one safetensors file: arrays, and a card that says how to use them."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from bearingbench.errors import UserError

FORMAT_VERSION = 2
MODEL_FILE = "model.safetensors"

# Format version 1 stored the import paths of built-ins in place of their names.
VERSION_1_NAMES = {
    "network": {
        "bearingbench.models.wdcnn:wdcnn": "wdcnn",
        "bearingbench.models.vision:cnn7": "cnn7",
        "bearingbench.models.vision:cnn9": "cnn9",
        "bearingbench.models.vision:torchvision_network": "torchvision",
    },
    "estimator": {"bearingbench.models.orders:OrdersDetector": "orders"},
    "representation": {
        "bearingbench.features.representations:time": "time",
        "bearingbench.features.representations:spectrum": "spectrum",
        "bearingbench.features.representations:cepstrum": "cepstrum",
        "bearingbench.features.representations:spectrogram": "spectrogram",
        "bearingbench.features.orders:order_features": "orders",
    },
}


@dataclass(frozen=True)
class ModelSpec:
    """What constructs a model and its input."""

    kind: Literal["network", "estimator"]
    model: str
    """The factory: an import path, or in a stored file a built-in's name."""
    options: dict[str, Any]
    representation: str
    """The function that turns windows into the model's input, named likewise."""
    window: int


@dataclass(frozen=True)
class ModelCard(ModelSpec):
    rate: float
    faults: list[str]
    thresholds: list[float]
    """Per fault type, the logit above which it is reported."""
    trained_on: str
    dependencies: dict[str, str] | None = None
    """The digests of the code and files used in training. Format version 1 has none."""
    accepts_any_rate: bool = False
    """Whether a recording keeps its own rate, in windows of `window / rate` seconds."""
    channels: Sequence[str] = ()
    """The setting `channels`."""


def save_model(path: Path, card: ModelCard, arrays: dict[str, np.ndarray]) -> None:
    # Without `channels`, release 0.2 can open the file.
    values = {name: value for name, value in asdict(card).items() if name != "channels" or value}
    header = json.dumps({"format": FORMAT_VERSION, "card": values})
    contiguous = {name: np.array(array, order="C") for name, array in arrays.items()}
    path.write_bytes(save(contiguous, metadata={"bearingbench": header}))


def load_model(path: Path) -> tuple[ModelCard, dict[str, np.ndarray]]:
    try:
        with safe_open(path, "np") as stored:
            header = json.loads(stored.metadata()["bearingbench"])
            if header["format"] > FORMAT_VERSION:
                raise UserError(f"{path} comes from a newer bearingbench. Upgrade to open it.")
            card, names = header["card"], stored.keys()
            if len(card.get("channels", ())) > 1:
                raise UserError(
                    f"{path} takes the channels {card['channels']} together, but `diagnose` scores "
                    "one channel at a time. Use a model that was trained on one channel."
                )
            for field, kind in (("model", card["kind"]), ("representation", "representation")):
                card[field] = VERSION_1_NAMES[kind].get(card[field], card[field])
            return ModelCard(**card), {name: stored.get_tensor(name) for name in names}
    except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise UserError(
            f"{path} cannot be opened as a bearingbench model ({error}). "
            "Name the model.safetensors in a run's directory."
        ) from error
