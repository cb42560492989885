"""Scoring a recording with a model that the pipeline trained."""

import logging
import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bearingbench.bearings.geometry import Machine
from bearingbench.datasets.resample import compute_ratio, resample_range
from bearingbench.errors import UserError
from bearingbench.features.compute import compute_features
from bearingbench.imports import load_callable
from bearingbench.models.registry import get_import_path, get_stable_name
from bearingbench.storage.models import MODEL_FILE, ModelCard, load_model
from bearingbench.study.dependencies import find_dependencies, list_changes
from bearingbench.study.keys import FileCache
from bearingbench.study.user_code import get_top_level_name

_WINDOWS_PER_BATCH = 32

_logger = logging.getLogger(__name__)


class TrainedDetector:
    """A recording's score is the mean logit of its half-overlapping windows."""

    def __init__(self, path: Path) -> None:
        path = path / MODEL_FILE if path.is_dir() else path
        card, arrays = load_model(path)
        self._card = replace(
            card,
            model=get_import_path(card.kind, card.model),
            representation=get_import_path("representation", card.representation),
        )
        import_paths = (self._card.model, self._card.representation)
        user_paths = [name for name in import_paths if get_stable_name(name) == name]
        for import_path in user_paths:
            _check_is_local(import_path, path)
        _check_dependencies(self._card, path)  # Before any of the code is imported.
        for import_path in user_paths:
            package = load_callable(import_path).__module__.partition(".")[0]
            if package != get_top_level_name(import_path):
                raise UserError(
                    f"{path} names {import_path}, which that module imports but does not define."
                )
        self.faults, self.thresholds = self._card.faults, np.array(self._card.thresholds)
        self._representation = load_callable(self._card.representation)
        restore = _restore_network if self._card.kind == "network" else _restore_estimator
        try:
            self._predict_logits = restore(self._card, arrays)
        except (RuntimeError, KeyError, TypeError) as error:
            raise UserError(
                f"{path} does not fit {self._card.model} as it is now: {str(error)[:200]}. "
                "Restore that code, or train the model again."
            ) from error

    def score(self, samples: np.ndarray, machine: Machine) -> np.ndarray:
        card = self._card
        rate = machine.rate if card.accepts_any_rate else card.rate
        ratio, mean = compute_ratio(machine.rate, rate), samples.mean(dtype=np.float64)
        window = round(card.window * rate / card.rate)
        starts = range(0, math.ceil(len(samples) * ratio) - window + 1, window // 2)
        if not starts:
            raise UserError(
                f"The signal lasts {len(samples) / machine.rate:.2f} s, and this model needs "
                f"{card.window / card.rate:.2f} s. Record for longer."
            )
        resampled, logits = Machine(rate, machine.rpm, machine.orders), []
        for batch in np.array_split(starts, -(-len(starts) // _WINDOWS_PER_BATCH)):
            block = resample_range(samples, mean, ratio, range(batch[0], batch[-1] + window))
            windows = sliding_window_view(block, window)[batch - batch[0]]
            features = compute_features(self._representation, windows, resampled)
            logits.append(self._predict_logits(features))
        return np.concatenate(logits).mean(axis=0)


def _check_dependencies(card: ModelCard, model_file: Path) -> None:
    """Changed code would load the same weights, and silently score differently."""
    current = find_dependencies([card.model, card.representation], card.options, FileCache())
    recorded = card.dependencies
    if recorded is None:
        recorded = {label: "1" for label in current.digests if label.startswith("built-in")}
        if current.sources:
            _logger.warning(
                "%s is from bearingbench 0.1, which did not record your code, so later edits to it "
                "go undetected. Run the pipeline, and use the run that results/runs.csv names.",
                model_file,
            )
    if changes := list_changes(recorded, current.digests):
        raise UserError(
            f"{model_file} was trained with another version of: {', '.join(changes)}. "
            "Run the command in the study directory with that version, or retrain the model."
        )


def _check_is_local(import_path: str, model_file: Path) -> None:
    """A model file may come from anyone, so it cannot name an arbitrary function to call."""
    module, _, name = import_path.partition(":")
    parts = module.split(".")
    is_local = Path(f"{Path(*parts)}.py").is_file() or Path(*parts, "__init__.py").is_file()
    if not (is_local and all(part.isidentifier() for part in (*parts, name))):
        raise UserError(
            f"{model_file} was made with {import_path}, which is neither built in nor a file in "
            "this directory. Run the command in the study directory that contains that code."
        )


def _restore_estimator(card: ModelCard, arrays: dict[str, np.ndarray]) -> Callable[..., np.ndarray]:
    model = load_callable(card.model)(faults=card.faults, **card.options)
    model.load_arrays(arrays)
    return model.decision_function


def _restore_network(card: ModelCard, arrays: dict[str, np.ndarray]) -> Callable[..., np.ndarray]:
    import torch

    from bearingbench.models.factory import build_network
    from bearingbench.training.feature_loader import add_channel_axis
    from bearingbench.training.step import compute_logits

    scaling = torch.from_numpy(arrays.pop("scaling")).float()
    shape = tuple(arrays.pop("shape").tolist())
    network = build_network(card.model, shape, len(card.faults), card.options).eval()
    network.load_state_dict(
        {name.partition("/")[2]: torch.from_numpy(array) for name, array in arrays.items()}
    )

    @torch.no_grad()
    def predict_logits(features: np.ndarray) -> np.ndarray:
        batch = add_channel_axis(torch.from_numpy(features))
        return compute_logits(network, batch, scaling).numpy()

    return predict_logits
