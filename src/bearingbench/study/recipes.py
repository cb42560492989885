"""From an experiment's settings to its recipe, and to the candidates that tuning compares."""

import re
from dataclasses import asdict, fields
from itertools import product
from math import prod
from typing import Any

from bearingbench.errors import UserError
from bearingbench.models.registry import Factory, get_import_path
from bearingbench.study.settings import NETWORK_TRAINING_KEYS, Experiment, Settings
from bearingbench.study.user_code import is_importable
from bearingbench.training.config import Recipe

MAX_CANDIDATE_COUNT = 1000


def create_recipe(name: str, experiment: Experiment, factory: Factory, precision: str) -> Recipe:
    assert experiment.representation and experiment.window
    representation = get_import_path("representation", experiment.representation)
    values = experiment.model_dump(include={"window", "per_location", "train_fraction", "seed"})
    values["test_snr"] = tuple(sorted(set(experiment.test_snr), reverse=True))
    if experiment.network:
        values |= experiment.model_dump(include=NETWORK_TRAINING_KEYS) | {"precision": precision}
    options = factory.options | experiment.options
    recipe = Recipe(experiment.kind, factory.path, options, representation, **values)
    for path in (factory.path, representation, *list_training_paths(recipe)):
        if not is_importable(path):
            raise UserError(
                f"The experiment '{name}' names '{path}', but that module is neither a file "
                "in the study directory nor an installed package. Write it as module:name."
            )
    return recipe


def list_training_paths(recipe: Recipe) -> list[str]:
    """The import paths of the user's loss and augmentation, which inference does not need."""
    return [path for path in (recipe.loss, recipe.augment) if isinstance(path, str) and ":" in path]


def list_candidates(
    name: str, recipe: Recipe, grid: dict[str, list], settings: Settings
) -> list[dict]:
    if recipe.kind == "network":
        tuning = settings.tuning
        epochs = min(settings.epochs or tuning.epochs, tuning.epochs)
        return [
            {"batch_size": batch_size, "learning_rate": learning_rate, "epochs": epochs}
            for batch_size, learning_rate in product(tuning.batch_sizes, tuning.learning_rates)
        ]
    if prod(map(len, grid.values())) > MAX_CANDIDATE_COUNT:
        raise UserError(f"The `grid` of '{name}' has over {MAX_CANDIDATE_COUNT} candidates.")
    option_names = sorted(grid)
    return [
        {"options": recipe.options | dict(zip(option_names, values, strict=True))}
        for values in product(*(grid[option] for option in option_names))
    ]


def format_run_prefix(*names: object) -> str:
    words = "-".join(str(name).rpartition(":")[2] for name in names)
    return re.sub("[^a-z0-9]+", "-", words.lower())[:60]


def get_explicit_fields(instance: Any) -> dict[str, Any]:
    """The fields that differ from their defaults, so that a new field changes no existing key."""
    values = asdict(instance)
    return {f.name: values[f.name] for f in fields(instance) if values[f.name] != f.default}
