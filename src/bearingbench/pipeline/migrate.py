"""Finding stored work that is under another key: from format version 1, or a renamed experiment.

Runs are hard-linked to their current key and the originals stay, so migration can be repeated
after `dvc checkout` or in a clone.
"""

import logging
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from filelock import FileLock

from bearingbench.datasets.base import DEFAULT_RATE
from bearingbench.datasets.manifest import ManifestDataset
from bearingbench.errors import UserError
from bearingbench.pipeline.build import ensure_built
from bearingbench.storage.atomic import (
    CHECKSUM_FILE,
    copy_with_hard_links,
    create_directory_atomically,
    verify_checksums,
)
from bearingbench.storage.models import MODEL_FILE, load_model, save_model
from bearingbench.study import layout, submissions
from bearingbench.study.backups import back_up_run, has_any_run, has_run, is_current
from bearingbench.study.plan import Plan
from bearingbench.study.settings import Settings
from bearingbench.study.stages import RunSet, Stage
from bearingbench.study.suite import is_experiment_defined
from bearingbench.study.version1 import Version1Layout

_SAMPLE_STRIDE = 61
_logger = logging.getLogger(__name__)


def prepare_plan(settings: Settings, adopt_renamed: bool = True) -> Plan:
    """The plan, with all reusable work linked to its keys."""
    plan = Plan(settings)
    if not (layout.RUNS.exists() or layout.RUN_BACKUPS.exists()):
        return plan
    _check_sampling(plan)
    version1 = Version1Layout(plan)
    with FileLock(layout.LOCKS / "submissions.lock"):
        for run_set in plan.experiments.values():
            if run_set.recipe:
                _migrate_experiment(plan, version1, run_set)
                continue
            if run_set.directory.name.endswith(submissions.FIRST_SEQUENCE_NUMBER):
                _migrate_runs(plan, version1, run_set)
            if adopt_renamed and not has_any_run(run_set.directory):
                is_defined = partial(is_experiment_defined, settings=settings)
                submissions.adopt_renamed_submission(run_set.directory, run_set.name, is_defined)
            if has_any_run(run_set.directory):
                submissions.write_experiment_name(run_set.directory, run_set.name)
    _warn_about_native_rates(plan)
    plan.file_cache.save()
    return plan


def _warn_about_native_rates(plan: Plan) -> None:
    """Name the setting that keeps order-analysis runs that were stored at the default rate."""
    names = [
        name
        for name, run_set in plan.experiments.items()
        if None in run_set.signals.arguments["pool"].rates and not has_any_run(run_set.directory)
    ]
    if not names:
        return
    datasets = {
        name: item.model_copy(update={"rate": DEFAULT_RATE})
        for name, item in plan.settings.datasets.items()
        if item.rate is None
    }
    changes = {"only": names, "datasets": plan.settings.datasets | datasets}
    stored = set()
    for sampling in {plan.settings.sampling, "independent"}:
        old_plan = Plan(plan.settings.model_copy(update=changes | {"sampling": sampling}))
        stored.update(_list_stored_experiments(old_plan))
    if names := [name for name in names if name in stored]:
        _logger.warning(
            "%s: the stored runs are at 12000 Hz, and are not reused, because order analysis now "
            "uses each rig's own sample rate. To keep them, add `rate: 12000` to each dataset.",
            ", ".join(names),
        )


def _list_stored_experiments(plan: Plan) -> list[str]:
    version1 = Version1Layout(plan)
    return [
        name
        for name, run_set in plan.experiments.items()
        if has_any_run(run_set.directory) or version1.has_runs(run_set)
    ]


def _check_sampling(plan: Plan) -> None:
    """Do not silently redo, on balanced splits, the work that is stored for independent ones."""
    names = [
        name
        for name, run_set in plan.experiments.items()
        if plan.selection.experiments[name].sampling is None
        and run_set.splitter.balanced
        and not has_any_run(run_set.directory)
    ]
    if not names:
        return
    old_plan = Plan(plan.settings.use_version_1_defaults().model_copy(update={"only": names}))
    if names := _list_stored_experiments(old_plan):
        is_tuned = any(old_plan.experiments[name].tuning for name in names)
        raise UserError(
            f"{', '.join(names)}: the stored runs use the splits of bearingbench 0.1, and the "
            "default is now `sampling: balanced`. Add the line `sampling: independent` to "
            "params.yaml (or pass `--config sampling=independent`) to keep those runs, or "
            "`sampling: balanced` to retrain or resubmit on the new splits. Nothing was changed."
            + " To keep tuned runs, also change `tune: true` to `tune: paper`."
            * is_tuned
        )


def _migrate_experiment(plan: Plan, version1: Version1Layout, run_set: RunSet) -> None:
    if tuning := run_set.tuning:
        if not is_current(tuning.directory):
            if not all([_migrate_runs(plan, version1, trial) for trial in tuning.run_sets]):  # noqa: C419
                return
            if all(map(version1.has_same_revisions, (run_set, *tuning.run_sets))):
                _migrate_stage(version1, tuning)
        # The runs are valid only for the hyperparameters that version 1 selected.
        selections = (tuning.directory, version1.get_directory(tuning))
        if not all(map(is_current, selections)):
            return
        if len({(directory / CHECKSUM_FILE).read_bytes() for directory in selections}) > 1:
            return
    _migrate_runs(plan, version1, run_set)


def _migrate_stage(version1: Version1Layout, stage: Stage) -> None:
    source = version1.get_directory(stage)
    if not is_current(stage.directory) and verify_checksums(source, hash_all_files=True):
        copy_with_hard_links(source, stage.directory)


def _migrate_runs(plan: Plan, version1: Version1Layout, run_set: RunSet) -> bool:
    """Returns False if version 1 has runs that cannot be shown to match today's inputs."""
    sources = {
        seed: source
        for seed, run in run_set.run_directories.items()
        if not has_run(run) and has_run(source := version1.get_directory(run_set) / run.name)
        if verify_checksums(source, hash_all_files=True)
    }
    if not sources:
        return True
    if reason := _find_mismatch(plan, version1, run_set, sources):
        _logger.warning("%s: runs of bearingbench 0.1 are not reused: %s.", run_set.name, reason)
        return False
    for seed, source in sources.items():
        _copy_run(source, run_set.get_run_directory(seed), run_set)
    _logger.warning("%s: reusing %d runs of bearingbench 0.1.", run_set.name, len(sources))
    return True


def _find_mismatch(
    plan: Plan, version1: Version1Layout, run_set: RunSet, sources: dict[int, Path]
) -> str | None:
    from bearingbench.pipeline.train import load_labeled_windows
    from bearingbench.protocols.split_files import get_split_path, read_split
    from bearingbench.storage.runs import read_logits

    if not version1.has_same_revisions(run_set):
        return "this release computes them differently"
    stored_time = min((source / CHECKSUM_FILE).stat().st_mtime for source in sources.values())
    if path := version1.find_unverifiable_input(run_set, stored_time):
        return f"{path} imports code dynamically, or changed after training"
    # A manifest is parsed again, since its labels may now be read differently. Built-in
    # datasets are not, since a clone lacks their downloads.
    if not any(isinstance(dataset, ManifestDataset) for dataset in run_set.signals.datasets):
        _migrate_stage(version1, run_set.signals)
    ensure_built(plan, run_set.windows)
    ensure_built(plan, run_set.splits)
    windows = load_labeled_windows(run_set)
    old_file = version1.get_directory(run_set.signals) / "samples.npy"
    if old_file.exists() and not _has_same_samples(old_file, windows.store.samples):
        return "the recordings are now read differently"
    old_splits = [path for path in version1.iter_split_directories(run_set) if is_current(path)]
    for seed, source in sources.items():
        split = read_split(run_set.splits.directory, seed)
        for directory in old_splits:
            has_seed = get_split_path(directory, seed).exists()
            if has_seed and not np.array_equal(split, read_split(directory, seed)):
                return f"split {seed} differs"
        if not run_set.is_tuning:
            rows = windows.select_split(split, seed).test
            expected = windows.build_logits_table(rows, np.zeros((len(rows), len(windows.faults))))
            expected = expected.drop(columns=[*windows.faults, "rig"], errors="ignore")
            stored = read_logits(source).reindex(columns=expected.columns)
            if not np.array_equal(stored, expected):
                return f"the test windows or labels of split {seed} differ"
    return None


def _has_same_samples(path: Path, samples: np.ndarray) -> bool:
    """Up to rounding, which differs between SciPy versions. A sample of the values suffices."""
    stored = np.load(path, mmap_mode="r")
    old, new = stored[::_SAMPLE_STRIDE], samples[::_SAMPLE_STRIDE]
    return stored.shape == samples.shape and np.allclose(old, new, atol=1e-5 * new.std())


def _copy_run(source: Path, target: Path, run_set: RunSet) -> None:
    if run_set.dependencies.sources and (source / MODEL_FILE).exists():
        # The matching key proves which version of the user's code trained the model.
        card, arrays = load_model(source / MODEL_FILE)
        with create_directory_atomically(target) as directory:
            ignore = shutil.ignore_patterns(CHECKSUM_FILE, MODEL_FILE)
            shutil.copytree(source, directory, ignore=ignore, dirs_exist_ok=True)
            card = replace(card, dependencies=run_set.dependencies.digests)
            save_model(directory / MODEL_FILE, card, arrays)
    else:
        copy_with_hard_links(source, target)
    back_up_run(target)
