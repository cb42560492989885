"""A training job: several seeds of one recipe, each stored as its own run when it finishes."""

import logging
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, dataclass, fields, replace
from itertools import batched, chain, groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bearingbench.datasets.pool import list_names
from bearingbench.errors import UserError
from bearingbench.features.windows import compute_window_lengths
from bearingbench.protocols.split_files import read_split
from bearingbench.storage.atomic import create_directory_atomically, remove_directory
from bearingbench.storage.models import MODEL_FILE, ModelCard, ModelSpec, save_model
from bearingbench.storage.runs import replace_nonfinite, write_noisy_logits, write_run
from bearingbench.training.config import Recipe
from bearingbench.training.labeled_windows import LabeledWindows, SplitIndices
from bearingbench.training.results import FitResult
from bearingbench.training.threshold_selection import set_thresholds
from bearingbench.training.trainer import Trainer

# Larger models are stored for the first split only.
_ALWAYS_STORED_BYTES = 5_000_000
_WRITER_COUNT = 4
_logger = logging.getLogger(__name__)

LocationFits = list[tuple[SplitIndices, FitResult]]
"""A seed's one model or, with `per_location`, its model for each location."""


@dataclass(frozen=True)
class Job:
    name: str
    recipe: Recipe
    splits: Path
    runs: Mapping[int, Path]
    """The output directory of each seed."""
    checkpoints: Path
    settings: dict[str, Any]
    """The data and protocol settings for each run's record."""
    record_inputs: Callable[[Path], dict[str, str]]
    """Called with a run's directory before it is stored. Returns the model's dependencies."""
    on_stored: Callable[[Path], None]
    tuning_score: Callable[[pd.DataFrame], float] | None = None
    """If given, a run stores this score after each epoch, and no logits."""
    holds_out_rigs: bool = False
    """If so, an estimator's thresholds are selected on held-out training rigs, not bearings."""


def run_job(job: Job, windows: LabeledWindows, trainer: Trainer) -> None:
    diverged_seeds: list[int] = []
    writes: list[Future[None]] = []
    # Runs are written on other threads, so that a GPU starts on the next seeds at once.
    with ThreadPoolExecutor(_WRITER_COUNT) as writers:
        for _, group in groupby(sorted(job.runs), lambda seed: seed // trainer.group_size):
            seeds, started = list(group), time.monotonic()
            fits_by_seed = _fit_group(job, windows, trainer, seeds)
            fitted = time.monotonic()
            if not job.tuning_score:
                _evaluate_models(job, windows, trainer, list(chain(*fits_by_seed.values())))
            timing = {
                "seconds": round((fitted - started) / len(seeds), 2),
                "evaluation_seconds": round((time.monotonic() - fitted) / len(seeds), 2),
                # The first fit of a process also imports libraries and compiles kernels.
                "includes_warm_up": seeds[0] == min(job.runs),
            }
            for write in writes:
                write.result()
            for seed, fits in fits_by_seed.items():
                if job.tuning_score or all(result.logits is not None for _, result in fits):
                    writes.append(writers.submit(_store_run, job, windows, fits, timing))
                else:
                    diverged_seeds.append(seed)
                    remove_directory(job.checkpoints / str(seed))
    for write in writes:
        write.result()
    if diverged_seeds:
        raise UserError(
            f"{job.name} diverged on the seeds {diverged_seeds}: its loss or scores are not "
            "finite, so no run was stored for them. Lower its `learning_rate`, or check the model."
        )


def _fit_group(
    job: Job, windows: LabeledWindows, trainer: Trainer, seeds: list[int]
) -> dict[int, LocationFits]:
    def score_logits(indices: np.ndarray, logits: np.ndarray) -> float:
        assert job.tuning_score
        return job.tuning_score(windows.build_logits_table(indices, logits))

    recipe, scorer = job.recipe, score_logits if job.tuning_score else None
    locations = sorted(set(windows.store.table["location"])) if recipe.per_location else [None]
    label = f"{job.name}, seed {seeds[0]}" + (f"-{seeds[-1]}" if len(seeds) > 1 else "")
    assignments = {seed: read_split(job.splits, seed) for seed in seeds}
    fits: dict[int, LocationFits] = {seed: [] for seed in seeds}
    for index, location in enumerate(locations):
        splits = [
            windows.select_split(assignment, seed, recipe.train_fraction, location)
            for seed, assignment in assignments.items()
        ]
        results = trainer.fit(splits, label, job.checkpoints / str(seeds[0]) / str(index), scorer)
        for split, result in zip(splits, results, strict=True):
            fits[split.seed].append((split, result))
    return fits


def _evaluate_models(
    job: Job,
    windows: LabeledWindows,
    trainer: Trainer,
    fits: list[tuple[SplitIndices, FitResult]],
) -> None:
    """Add thresholds, noisy logits and cost to each result, and release its model."""
    fits = [(split, result) for split, result in fits if result.logits is not None]
    # A network is not retrained for its thresholds. An estimator may memorize its training set.
    cross_validate = job.recipe.kind == "estimator"
    for split, result in fits:
        set_thresholds(result, split, windows, trainer, cross_validate, job.holds_out_rigs)
        if split.seed == 0:
            result.cost = trainer.measure_cost(result.model)
    for snr in job.recipe.test_snr:
        for batch in batched(fits, trainer.group_size):
            models, tests = (
                [result.model for _, result in batch],
                [split.test for split, _ in batch],
            )
            for (_, result), logits in zip(
                batch, trainer.predict_logits(models, tests, snr), strict=True
            ):
                if not np.isfinite(logits).all():
                    raise UserError(
                        f"{job.name} gave NaN or infinite scores at an SNR of {snr:g} dB. Remove "
                        "that level from `test_snr`, or check the model."
                    )
                result.noisy_logits[snr] = logits
    for _, result in fits:
        result.model = None


def _store_run(
    job: Job, windows: LabeledWindows, fits: LocationFits, timing: dict[str, float]
) -> None:
    split, first = fits[0]
    record = {
        "seed": split.seed,
        "settings": asdict(job.recipe.use_stable_names()) | job.settings,
        "device": first.device,
        "method": first.method,
        "backend_failures": first.backend_failures,
        **timing,
        "training_windows": sum(len(part.train) for part, _ in fits),
        "losses": [replace_nonfinite(result.losses) for _, result in fits],
    }
    with create_directory_atomically(job.runs[split.seed]) as directory:
        dependencies = job.record_inputs(directory)
        if job.tuning_score:
            per_epoch = zip(*(result.scores for _, result in fits), strict=False)
            write_run(directory, record | {"scores": [float(np.mean(s)) for s in per_epoch]}, None)
        else:
            _write_predictions(directory, record, windows, fits)
            if len(fits) == 1 and first.arrays is not None:
                size = sum(array.nbytes for array in first.arrays.values())
                if size <= _ALWAYS_STORED_BYTES or split.seed == 0:
                    card = _build_model_card(job, windows, split, first.thresholds, dependencies)
                    save_model(directory / MODEL_FILE, card, first.arrays)
    job.on_stored(job.runs[split.seed])
    remove_directory(job.checkpoints / str(split.seed))
    _logger.info("%s, seed %d: done in %.1f s", job.name, split.seed, timing["seconds"])


def _write_predictions(
    directory: Path, record: dict[str, Any], windows: LabeledWindows, fits: LocationFits
) -> None:
    splits, results = zip(*fits, strict=True)
    locations = windows.store.table["location"].to_numpy()[windows.index["signal"]]
    record["thresholds"] = {
        location: dict(zip(windows.faults, result.thresholds, strict=True))
        for split, result in fits
        for location in pd.unique(locations[split.test])
    }
    record["threshold_methods"] = sorted(set().union(*(item.threshold_methods for item in results)))
    record |= {"cost": results[0].cost} if results[0].cost else {}
    indices = np.concatenate([split.test for split in splits])
    order = np.argsort(indices)
    logits = np.concatenate([result.logits for result in results])
    write_run(directory, record, windows.build_logits_table(indices[order], logits[order]))
    noisy = {
        snr: np.concatenate([result.noisy_logits[snr] for result in results])[order]
        for snr in results[0].noisy_logits
    }
    if noisy:
        write_noisy_logits(directory, noisy, windows.faults)


def _build_model_card(
    job: Job,
    windows: LabeledWindows,
    split: SplitIndices,
    thresholds: list[float],
    dependencies: dict[str, str],
) -> ModelCard:
    table = windows.store.table
    trained = table.iloc[np.unique(windows.index["signal"].to_numpy()[split.train])]
    window = int(compute_window_lengths(trained, job.recipe.window)[0])
    recipe = replace(job.recipe.use_stable_names(), window=window)
    datasets = list_names(job.settings["dataset"])
    names = ", ".join(datasets[rig] for rig in trained["rig"].unique())
    return ModelCard(
        **{field.name: getattr(recipe, field.name) for field in fields(ModelSpec)},
        dependencies=dependencies,
        rate=float(trained["rate"].iloc[0]),
        accepts_any_rate=table["rate"].nunique() > 1,
        faults=windows.faults,
        thresholds=thresholds,
        channels=job.settings.get("channels", ()),
        trained_on=f"{names}, {job.settings['protocol']} split {split.seed}",
    )
