"""The paper's published results, and each experiment's deviations from the paper's method."""

from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from bearingbench.datasets.cwru.catalogue import PAPER_HEALTHY
from bearingbench.evaluation.experiment_runs import ExperimentRuns
from bearingbench.models.registry import REPRESENTATIONS
from bearingbench.training.tuning import read_tuning_result

CITATION = "Rosa, Braga and Silva, arXiv:2407.14625"
AUTHORS = "Rosa et al."
SPLIT_COUNT = 30
HYPERPARAMETERS = ("batch_size", "learning_rate", "epochs")
_OVERLAP = 0.97
_MODEL_KEYS = ("network", "representation")
_VARIANT_KEYS = ("protocol", "ratio", "per_location", "train_fraction")
# With any of these, the model or its test data is not the paper's.
_EXCLUDING_KEYS = ("test_dataset", "options", "channels", "external")
_TRAINING = {
    "optimizer": "adam",
    "weight_decay": 0,
    "schedule": "constant",
    "loss": "bce",
    "augment": None,
}


@cache
def _load_published_rows() -> list[dict[str, Any]]:
    path = Path(__file__).parent / "assets" / "paper.csv"
    return pd.read_csv(path, comment="#", converters={"learning_rate": float}).to_dict("records")


def _find_row(settings: dict[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    matches = (row for row in _load_published_rows() if all(row[k] == settings[k] for k in keys))
    return next(matches, {})


def find_reference(experiment: ExperimentRuns) -> dict[str, Any]:
    """Return the paper's scores in percent for this very model and protocol on CWRU, or {}."""
    settings = experiment.settings
    if settings["dataset"] != "cwru" or any(map(settings.get, _EXCLUDING_KEYS)):
        return {}
    return _find_row(settings, _MODEL_KEYS + _VARIANT_KEYS)


def format_counterpart(experiments: Iterable[ExperimentRuns], item: str) -> str:
    """A sentence that names the paper's `item`, if the paper has any of `experiments`."""
    return f" Compare {item} of {AUTHORS}" if any(map(find_reference, experiments)) else ""


def resolve_settings(experiment: ExperimentRuns) -> dict[str, Any]:
    """Return the settings, with the values that tuning selected."""
    selected = read_tuning_result(experiment.choice)["chosen"] if experiment.choice else {}
    return experiment.settings | selected


def get_changed_training_settings(settings: dict[str, Any]) -> dict[str, Any]:
    return {k: settings[k] for k, value in _TRAINING.items() if settings.get(k, value) != value}


def iter_data_deviations(experiment: ExperimentRuns) -> Iterator[str]:
    if tuple(healthy := experiment.settings.get("healthy", PAPER_HEALTHY)) != PAPER_HEALTHY:
        yield f"The healthy recordings are {healthy}, not {list(PAPER_HEALTHY)}."


def iter_deviations(experiment: ExperimentRuns) -> Iterator[str]:
    """How `experiment` differs from the one whose scores `find_reference` returns, if any."""
    if not (published := find_reference(experiment)):
        return
    settings = resolve_settings(experiment)
    yield from iter_data_deviations(experiment)
    if settings["splits"] != SPLIT_COUNT:
        yield f"The number of splits is {settings['splits']}, not {SPLIT_COUNT}."
    if settings["overlap"] != _OVERLAP:
        yield f"Windows overlap by {settings['overlap']:.1%}, not {_OVERLAP:.0%}."
    if experiment.protocol.balanced:
        yield "Splits use sampling='balanced', not the paper's 'independent'."
    expected = {key: published[key] for key in HYPERPARAMETERS}
    expected["window"] = REPRESENTATIONS[settings["representation"]].window
    for key, value in expected.items():
        if settings[key] != value:
            is_tuned = experiment.choice and key in HYPERPARAMETERS
            origin = " (selected by tuning)" if is_tuned else ""
            yield f"{key} is {settings[key]:g}{origin}, not the paper's {value:g}."
    for key, value in get_changed_training_settings(settings).items():
        yield f"{key} is {value}, not the paper's {str(_TRAINING[key]).lower()}."
    if settings["weights"]:
        source = "are random" if settings["weights"] == "none" else "come from a local file"
        yield f"The initial weights {source}, instead of the published ImageNet weights."
