"""Expanding settings into keyed stages and runs. Equal work gets one key, and is done once."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from bearingbench import __version__
from bearingbench.datasets.base import Dataset
from bearingbench.datasets.manifest import ManifestDataset
from bearingbench.datasets.pool import Pool, list_names
from bearingbench.datasets.registry import SIGNAL_STORE_REVISION, create_dataset
from bearingbench.errors import UserError
from bearingbench.evaluation.experiment_runs import ExperimentRuns
from bearingbench.models.registry import (
    Factory,
    Pretrained,
    get_factory,
    get_stable_name,
    is_order_analysis,
)
from bearingbench.protocols.base import Splitter
from bearingbench.protocols.registry import create_splitter
from bearingbench.protocols.spec import FOLD_COUNT
from bearingbench.protocols.validation import FOLDS_PER_SPLIT, ValidationSplitter
from bearingbench.study import layout
from bearingbench.study.dependencies import Dependencies, find_dependencies
from bearingbench.study.keys import REVISIONS, FileCache, compute_cache_key, get_file_stamp
from bearingbench.study.recipes import (
    create_recipe,
    format_run_prefix,
    get_explicit_fields,
    list_candidates,
    list_training_paths,
)
from bearingbench.study.settings import Experiment, Settings
from bearingbench.study.stages import RunSet, Stage
from bearingbench.study.submissions import find_submission_directory
from bearingbench.study.suite import create_experiment_splitter, select_experiments
from bearingbench.training.config import Recipe

RANDOM_WEIGHTS = "none"
_STALE_PLAN_MESSAGE = "Code or data changed after this run was planned. Rerun the same command."


class Plan:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.selection = settings, select_experiments(settings)
        self.stages: dict[str, Stage] = {}
        self.run_sets: list[RunSet] = []
        self.file_cache = FileCache(layout.FILE_CACHE)
        self._fingerprints: dict[str, tuple[list[Any], dict[Path, Any]]] = {}
        self._dependencies: dict[str, Dependencies] = {}
        self.experiments = {
            name: self._add_experiment(name, experiment)
            for name, experiment in self.selection.experiments.items()
        }
        self.experiment_runs = [self._describe_experiment(name) for name in self.experiments]
        self.summary, self.report = self._add_summary_and_report()
        self.file_cache.save()

    def get_stage(self, key: str) -> Stage:
        if key not in self.stages:
            raise UserError(_STALE_PLAN_MESSAGE)
        return self.stages[key]

    def get_run_set(self, key: str) -> RunSet:
        """Experiments that differ only in name or number of splits share a key, and their runs."""
        matches = [run_set for run_set in self.run_sets if run_set.key == key]
        if not matches:
            raise UserError(_STALE_PLAN_MESSAGE)
        return max(matches, key=lambda run_set: run_set.run_count)

    def _add_stage(
        self,
        rule: str,
        key_parts: Any,
        arguments: dict[str, Any],
        *inputs: Stage,
        labels: Any = None,
        **attributes: Any,
    ) -> Stage:
        upstream = [stage.content_key for stage in inputs]
        content_key = compute_cache_key(rule, REVISIONS.get(rule), key_parts, upstream)
        key = compute_cache_key(content_key, labels) if labels else content_key
        directory = layout.STAGE_ROOTS[rule] / key
        stage = Stage(rule, directory, content_key, arguments, inputs, **attributes)
        return self.stages.setdefault(key, stage)

    def _find_dependencies(self, import_paths: list[str], options: Any = None) -> Dependencies:
        if (key := repr((import_paths, options))) not in self._dependencies:
            self._dependencies[key] = find_dependencies(import_paths, options, self.file_cache)
        return self._dependencies[key]

    def _create_dataset(self, name: str, channels: Sequence[str] = ()) -> Dataset:
        selection = {"channels": tuple(channels)} if channels else {}
        return create_dataset(name, self.settings.get_dataset_settings(name) | selection)

    def _add_signals(self, experiment: Experiment) -> Stage:
        training, test = (
            tuple(self._create_dataset(name, experiment.channels) for name in list_names(value))
            for value in (experiment.dataset, experiment.test_dataset)
        )
        pool = Pool(training, test, is_order_analysis(experiment.representation))
        files, contents = Dependencies(), []
        for dataset in pool.datasets:
            content, stamps = self._fingerprint_dataset(dataset)
            contents.append(content)
            files.stamps.update(stamps)
        key_parts = [SIGNAL_STORE_REVISION, contents, pool.rate_key]
        return self._add_stage(
            "resample",
            key_parts + ([len(training)] if len(training) > 1 else []),
            {"pool": pool},
            labels=[prefix[:-1] for prefix in pool.prefixes if prefix],
            dependencies=files,
        )

    def _fingerprint_dataset(self, dataset: Dataset) -> tuple[list[Any], dict[Path, Any]]:
        """Its part of a cache key, and the stamps of the files that this part covers."""
        if (key := repr(dataset)) not in self._fingerprints:
            files = Dependencies()
            if isinstance(dataset, ManifestDataset):
                manifest = Path(dataset.manifest).expanduser()
                files.stamps |= {manifest: get_file_stamp(manifest)} if manifest.is_file() else {}
            fingerprint = dataset.compute_fingerprint(
                partial(files.hash_data_file, cache=self.file_cache)
            )
            self._fingerprints[key] = [dataset.revision, fingerprint], files.stamps
        return self._fingerprints[key]

    def _add_splits(self, signals: Stage, splitter: Splitter, split_count: int) -> Stage:
        arguments = {"splitter": splitter, "split_count": split_count}
        return self._add_stage(
            "split", [_get_splitter_key(splitter), split_count], arguments, signals
        )

    def _add_weights(self, name: str, experiment: Experiment, factory: Factory) -> Stage | None:
        source: Path | Pretrained
        files = Dependencies()
        if experiment.weights == RANDOM_WEIGHTS:
            return None
        if experiment.weights:
            source = Path(experiment.weights).expanduser()
            if not source.is_file():
                raise UserError(
                    f"The `weights` of '{name}', {source}, do not exist. Name a .safetensors or "
                    f".pth file, or write `weights: {RANDOM_WEIGHTS}` for random initialization."
                )
            digest = files.hash_data_file(source, self.file_cache)
        elif factory.pretrained:
            digest, source = factory.pretrained.sha256, factory.pretrained
        else:
            return None
        # Some publishers give only 8 digits. The same file from any location gets the same key.
        key = compute_cache_key(digest[:8])
        stage = Stage("weights", layout.WEIGHTS / key, key, {"source": source}, dependencies=files)
        return self.stages.setdefault(key, stage)

    def _add_experiment(self, name: str, experiment: Experiment) -> RunSet:
        signals = self._add_signals(experiment)
        arguments = experiment.model_dump(include={"window", "overlap"})
        windows = self._add_stage("segment", arguments, arguments, signals)
        splitter = create_experiment_splitter(experiment)
        holdout_count = len(list_names(experiment.dataset)) + bool(experiment.test_dataset)
        run_count = splitter.get_run_count(experiment.splits, holdout_count)
        splits = self._add_splits(signals, splitter, run_count)
        settings = experiment.model_dump(include={"dataset", "test_dataset", "overlap", "channels"})
        run_set = RunSet(name, Path(), run_count, None, settings, signals, windows, splits)
        if experiment.external:
            return self._add_run_set(run_set)

        factory = get_factory(experiment.kind, experiment.network or experiment.estimator or "")
        recipe = create_recipe(name, experiment, factory, self.settings.precision)
        weights = self._add_weights(name, experiment, factory)
        run_set = replace(run_set, recipe=recipe, weights=weights)
        if recipe.kind == "estimator":
            features, *noisy = (
                self._add_features(run_set, recipe, snr) for snr in (None, *recipe.test_snr)
            )
            run_set = replace(run_set, features=features, noisy_features=tuple(noisy))
        if experiment.tune:
            run_set = self._add_tuning(run_set, recipe, experiment)
        return self._add_run_set(run_set)

    def _add_features(self, run_set: RunSet, recipe: Recipe, snr: float | None) -> Stage:
        dependencies = self._find_dependencies([recipe.representation])
        arguments = {"representation": recipe.representation, "window": recipe.window}
        noise = {} if snr is None else {"snr": snr}
        return self._add_stage(
            "features",
            [get_stable_name(recipe.representation), dependencies.digests, *noise.values()],
            arguments | noise,
            *(run_set.signals, run_set.windows),
            dependencies=dependencies,
        )

    def _add_tuning(self, run_set: RunSet, recipe: Recipe, experiment: Experiment) -> RunSet:
        """Trials omit the ablation settings, so that variants on the same folds share a search."""
        base = replace(recipe, per_location=False, train_fraction=1.0, test_snr=())
        candidates = list_candidates(run_set.name, recipe, experiment.grid, self.settings)
        arguments: dict[str, Any] = {"candidates": candidates}
        if experiment.tune == "paper":
            splitter, fold_count, labels = create_splitter("tuning"), FOLD_COUNT, None
        else:
            splitter = ValidationSplitter.from_outer(run_set.splitter)
            # The count only names the directory, so that more splits keep the finished runs.
            fold_count = labels = FOLDS_PER_SPLIT * run_set.run_count
            arguments["folds_per_split"] = FOLDS_PER_SPLIT
        splits = self._add_splits(run_set.signals, splitter, fold_count)
        folds = replace(run_set, run_count=fold_count, splits=splits, noisy_features=())
        trials = tuple(
            self._add_run_set(
                replace(
                    folds, name=f"{folds.name} (tuning {index})", recipe=replace(base, **values)
                )
            )
            for index, values in enumerate(candidates, start=1)
        )
        trial_keys = [trial.key[-16:] for trial in trials]
        tuning = self._add_stage("choose", trial_keys, arguments, labels=labels, run_sets=trials)
        if recipe.kind == "network":
            recipe = replace(recipe, batch_size=0, learning_rate=0.0, epochs=0)
        return replace(run_set, recipe=recipe, tuning=tuning)

    def _add_run_set(self, run_set: RunSet) -> RunSet:
        splitter = run_set.splitter
        upstream = [stage.content_key for stage in run_set.inputs if stage is not run_set.splits]
        key_parts: list[Any] = [upstream, _get_splitter_key(splitter)]
        if recipe := run_set.recipe:
            candidates = run_set.tuning.arguments["candidates"] if run_set.tuning else []
            import_paths = [recipe.model, recipe.representation]
            options = [recipe.options, candidates]
            inference = self._find_dependencies(import_paths, options)
            training = self._find_dependencies(import_paths + list_training_paths(recipe), options)
            training_labels = frozenset(training.digests.keys() - inference.digests.keys())
            dependencies = replace(training, training_labels=training_labels)
            recipe = recipe.use_stable_names()
            key_parts += [REVISIONS[recipe.kind], get_explicit_fields(recipe), dependencies.digests]
            key = compute_cache_key(*key_parts)
            prefix = format_run_prefix(
                recipe.options.get("name", recipe.model), recipe.representation
            )
            run_set = replace(
                run_set, directory=layout.RUNS / f"{prefix}-{key}", dependencies=dependencies
            )
        else:
            directory = find_submission_directory(compute_cache_key(*key_parts), run_set.name)
            run_set = replace(run_set, directory=directory)
        settings = run_set.settings | {"protocol": splitter.name, **asdict(splitter)}
        self.run_sets.append(replace(run_set, settings=settings))
        return self.run_sets[-1]

    def _describe_experiment(self, name: str) -> ExperimentRuns:
        run_set, experiment = self.experiments[name], self.selection.experiments[name]
        settings = experiment.model_dump() | asdict(run_set.splitter)
        if "cwru" in experiment.dataset_names:  # The report compares these with the paper's.
            settings |= self.settings.cwru.model_dump()
        datasets = [self._create_dataset(name) for name in experiment.dataset_names]
        return ExperimentRuns(
            name=name,
            settings=settings,
            protocol=run_set.splitter,
            runs=run_set.run_directories,
            planned=run_set.run_count,
            signals=run_set.signals.directory,
            splits=run_set.splits.directory,
            choice=run_set.tuning.directory if run_set.tuning else None,
            featured=name in self.selection.figures,
            machines=tuple(dataset.rig for dataset in datasets),
            credits={dataset.name: dataset.get_credit() for dataset in datasets},
            uses_order_analysis=is_order_analysis(experiment.representation),
        )

    def _add_summary_and_report(self) -> tuple[Stage, Stage]:
        """Both take seconds, so every release rebuilds them."""
        run_sets = tuple(self.experiments.values())
        inputs = dict.fromkeys(stage for item in run_sets for stage in (item.signals, item.splits))
        contents = [[item.name, item.key, item.run_count, item.signals.key] for item in run_sets]
        names = [[item.dataset_names, item.machines] for item in self.experiment_runs]
        key_parts: list[Any] = [__version__, contents, names, self.selection.figures]
        summary = self._add_stage("aggregate", key_parts, {}, *inputs, run_sets=run_sets)
        inputs |= dict.fromkeys(item.tuning for item in run_sets if item.tuning)
        settings = [[item.settings, item.credits] for item in self.experiment_runs]
        key_parts = [list(self.selection.tables.items()), settings]
        return summary, self._add_stage("report", key_parts, {}, summary, *inputs)


def _get_splitter_key(splitter: Splitter) -> list[Any]:
    return [splitter.name, splitter.revision, get_explicit_fields(splitter)]
