"""Building a stage's output directory. Each rule imports only what it needs, to start quickly."""

from collections.abc import Callable, Iterable
from pathlib import Path

from bearingbench.storage.atomic import create_directory_atomically
from bearingbench.study import layout
from bearingbench.study.backups import is_current
from bearingbench.study.dependencies import monitor_inputs
from bearingbench.study.plan import Plan
from bearingbench.study.stages import Stage
from bearingbench.study.state import INPUT_DIGEST_FILE, compute_input_digest


def build_stage(plan: Plan, stage: Stage, threads: int = 1) -> None:
    inputs = [upstream.directory for upstream in stage.inputs]
    inputs += [run for run_set in stage.run_sets for run in run_set.run_directories.values()]
    with (
        monitor_inputs(stage.dependencies, inputs) as monitor,
        create_directory_atomically(stage.directory) as directory,
    ):
        _BUILDERS[stage.rule](plan, stage, directory, threads)
        monitor.record_inputs(directory)


def ensure_built(plan: Plan, stage: Stage) -> None:
    """Build a data stage and its inputs without Snakemake."""
    for upstream in stage.inputs:
        ensure_built(plan, upstream)
    if not is_current(stage.directory):
        download_datasets([stage])
        build_stage(plan, stage)


def download_datasets(stages: Iterable[Stage]) -> None:
    datasets = {dataset.name: dataset for stage in stages for dataset in stage.datasets}
    for name, dataset in datasets.items():
        dataset.download_files(layout.RAW_DATA / name)


def _write_signals(plan: Plan, stage: Stage, directory: Path, threads: int) -> None:
    from bearingbench.datasets.store import write_signal_store

    write_signal_store(stage.arguments["pool"], layout.RAW_DATA, directory)


def _write_windows(plan: Plan, stage: Stage, directory: Path, threads: int) -> None:
    from bearingbench.datasets.store import load_table
    from bearingbench.features.windows import build_window_index, save_index

    signals = load_table(stage.inputs[0].directory)
    save_index(build_window_index(signals, **stage.arguments), directory)


def _write_splits(plan: Plan, stage: Stage, directory: Path, threads: int) -> None:
    from bearingbench.datasets.store import load_table
    from bearingbench.protocols.split_files import write_split_files

    write_split_files(load_table(stage.inputs[0].directory), directory=directory, **stage.arguments)


def _write_features(plan: Plan, stage: Stage, directory: Path, threads: int) -> None:
    from bearingbench.datasets.store import SignalStore
    from bearingbench.features.compute import compute_all_features, write_features
    from bearingbench.features.noise import add_white_noise
    from bearingbench.features.windows import load_index
    from bearingbench.imports import load_callable
    from bearingbench.pipeline.footprint import check_feature_stage

    (signals, windows), window = stage.inputs, stage.arguments["window"]
    representation = load_callable(stage.arguments["representation"])
    store, index = SignalStore.load(signals.directory), load_index(windows.directory)
    value_count = compute_all_features(representation, store, index[:1], window).size
    check_feature_stage(plan, stage, value_count)
    if "snr" in stage.arguments:
        store = add_white_noise(store, stage.arguments["snr"])
    write_features(representation, store, index, window, directory, threads)


def _write_weights(plan: Plan, stage: Stage, directory: Path, threads: int) -> None:
    from bearingbench.models.weights import fetch_weights

    fetch_weights(stage.arguments["source"], directory)


def _write_tuning_result(plan: Plan, stage: Stage, directory: Path, threads: int) -> None:
    from bearingbench.training.tuning import select_hyperparameters

    folds = [list(trial.run_directories.values()) for trial in stage.run_sets]
    select_hyperparameters(folds=folds, directory=directory, **stage.arguments)


def _write_summary(plan: Plan, stage: Stage, directory: Path, threads: int) -> None:
    from bearingbench.evaluation.summary import summarize_runs

    summarize_runs(plan.experiment_runs, threads).save(directory)
    (directory / INPUT_DIGEST_FILE).write_text(compute_input_digest(plan))


def _write_report(plan: Plan, stage: Stage, directory: Path, threads: int) -> None:
    from bearingbench.evaluation.summary import Summary
    from bearingbench.report.build import build_report

    summary = Summary.load(plan.summary.directory)
    build_report(plan.experiment_runs, summary, plan.selection.tables, directory)
    (directory / INPUT_DIGEST_FILE).write_text(
        (plan.summary.directory / INPUT_DIGEST_FILE).read_text()
    )


_BUILDERS: dict[str, Callable[[Plan, Stage, Path, int], None]] = {
    "resample": _write_signals,
    "segment": _write_windows,
    "split": _write_splits,
    "features": _write_features,
    "weights": _write_weights,
    "choose": _write_tuning_result,
    "aggregate": _write_summary,
    "report": _write_report,
}
