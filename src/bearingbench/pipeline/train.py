"""Training some seeds of a run set."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from filelock import FileLock

from bearingbench.datasets.store import SignalStore
from bearingbench.evaluation.scores import compute_macro_auroc
from bearingbench.features.compute import load_features
from bearingbench.features.windows import load_index
from bearingbench.models.weights import WEIGHTS_FILE
from bearingbench.pipeline.footprint import reserve_memory
from bearingbench.study import layout
from bearingbench.study.backups import back_up_run, has_run
from bearingbench.study.dependencies import InputMonitor, monitor_inputs
from bearingbench.study.stages import RunSet
from bearingbench.training.config import Recipe
from bearingbench.training.job import Job, run_job
from bearingbench.training.labeled_windows import LabeledWindows
from bearingbench.training.trainer import Trainer
from bearingbench.training.tuning import read_tuning_result


def load_labeled_windows(run_set: RunSet) -> LabeledWindows:
    store, index = (
        SignalStore.load(run_set.signals.directory),
        load_index(run_set.windows.directory),
    )
    return LabeledWindows(store, index, run_set.windows.arguments["window"])


def resolve_recipe(run_set: RunSet, seed: int) -> Recipe:
    assert run_set.recipe
    if not run_set.tuning:
        return run_set.recipe
    result = read_tuning_result(run_set.tuning.directory)
    result = result["splits"][seed] if "splits" in result else result
    # Options come from the plan, since JSON turns their integer keys into text.
    candidate = run_set.tuning.arguments["candidates"][result["cell"]]
    return replace(run_set.recipe, **(candidate if "options" in candidate else result["chosen"]))


def train_seeds(run_set: RunSet, seeds: list[int]) -> None:
    """Nested tuning can give each seed its own recipe. Seeds with equal recipes train together."""
    recipes = {seed: resolve_recipe(run_set, seed) for seed in seeds}
    # One monitor for all recipes, since a module is imported only once per process.
    inputs = [stage.directory for stage in run_set.inputs]
    with monitor_inputs(run_set.dependencies, inputs) as monitor:
        for recipe in {repr(recipe): recipe for recipe in recipes.values()}.values():
            group = [seed for seed in seeds if recipes[seed] == recipe]
            _train_recipe(run_set, recipe, group, monitor)


def _train_recipe(run_set: RunSet, recipe: Recipe, seeds: list[int], monitor: InputMonitor) -> None:
    with ExitStack() as stack:
        # A job can outlive a killed Snakemake. Its successor waits, then skips what it finished.
        for seed in seeds:
            stack.enter_context(FileLock(layout.LOCKS / f"{run_set.key}-{seed}.lock"))
        directories = {
            seed: run_set.get_run_directory(seed)
            for seed in seeds
            if not has_run(run_set.get_run_directory(seed))
        }
        if not directories:
            return
        labeled_windows = load_labeled_windows(run_set)
        job = Job(
            name=run_set.name,
            recipe=recipe,
            splits=run_set.splits.directory,
            runs=directories,
            checkpoints=layout.CHECKPOINTS / run_set.key,
            settings=run_set.settings,
            record_inputs=monitor.record_inputs,
            on_stored=back_up_run,
            holds_out_rigs=run_set.splitter.holds_out_rigs,
            tuning_score=compute_macro_auroc if run_set.is_tuning else None,
        )
        run_job(
            job,
            labeled_windows,
            stack.enter_context(_create_trainer(run_set, recipe, labeled_windows)),
        )


@contextmanager
def _create_trainer(
    run_set: RunSet, recipe: Recipe, labeled_windows: LabeledWindows
) -> Iterator[Trainer]:
    if run_set.features:
        from bearingbench.training.estimators import EstimatorTrainer

        value_count = load_features(run_set.features.directory)[0].size
        noisy = {stage.arguments["snr"]: stage.directory for stage in run_set.noisy_features}
        with reserve_memory(run_set, value_count):
            features = load_features(run_set.features.directory)
            yield EstimatorTrainer(recipe, labeled_windows, features, noisy)
        return
    from bearingbench.training.devices import acquire_device
    from bearingbench.training.networks import NetworkTrainer

    weights = run_set.weights.directory / WEIGHTS_FILE if run_set.weights else None
    with acquire_device(run_set.name, recipe.precision) as device:
        yield NetworkTrainer(recipe, labeled_windows, device, weights, run_set.run_count)
