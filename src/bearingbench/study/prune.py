"""Finding the stored work that no current setting refers to."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from bearingbench.datasets.pool import InvalidPoolError
from bearingbench.errors import UserError
from bearingbench.storage.atomic import TEMPORARY_PREFIX
from bearingbench.study import layout
from bearingbench.study.loading import load_last_settings
from bearingbench.study.plan import Plan
from bearingbench.study.settings import Settings
from bearingbench.study.submissions import SUBMISSION_PREFIX
from bearingbench.study.suite import list_experiment_names
from bearingbench.study.version1 import Version1Layout

_RUN_ROOTS = (layout.RUNS, layout.RUN_BACKUPS, layout.CHECKPOINTS)
_CACHE_ROOTS = (*_RUN_ROOTS, *layout.STAGE_ROOTS.values())


def list_reachable_plans(settings: Settings) -> list[Plan]:
    """These settings, the last run's, and under each: every suite, experiment and variant."""
    plans, bases = [Plan(settings)], list(filter(None, (settings, load_last_settings())))
    if settings.sampling != "balanced":  # The user may yet choose the runs of release 0.1.
        bases.append(settings.use_version_1_defaults())
    for base in bases:
        selections = [base]
        for suite in base.suites:
            whole = base.model_copy(update={"suite": suite, "only": []})
            selections.append(whole)
            if names := list_experiment_names(whole):
                selections.append(whole.model_copy(update={"only": names}))
        for selection in selections:
            # Such as the suite `rigs` in a study of one rig, which can have no runs.
            with suppress(InvalidPoolError):
                plans.append(Plan(selection))
    return plans


def list_unreachable_directories(plans: Iterable[Plan]) -> list[Path]:
    """Submitted logits are always kept, since the pipeline cannot recompute them."""
    keys: set[str] = set()
    for plan in plans:
        version1 = Version1Layout(plan)
        keys |= plan.stages.keys()
        for run_set in plan.run_sets:
            keys.add(run_set.key)
            if version1.has_runs(run_set):
                keys.add(version1.get_directory(run_set).name)
                keys |= {version1.get_directory(stage).name for stage in run_set.inputs}
                keys |= {path.name for path in version1.iter_split_directories(run_set)}
    directories = [path for root in _CACHE_ROOTS for path in root.glob("*/")]
    unreachable = {
        path
        for path in directories
        if layout.KEYED_NAME.fullmatch(path.name)
        and path.name not in keys
        and not path.name.startswith(SUBMISSION_PREFIX)
    }
    parents = {*_CACHE_ROOTS, *directories} - unreachable
    temporary = {path for parent in parents for path in parent.glob(f"{TEMPORARY_PREFIX}*/")}
    return sorted(unreachable | temporary)


def list_run_directories(plan: Plan) -> list[Path]:
    """Includes the runs of format version 1, which would otherwise be migrated again."""
    version1, keys = Version1Layout(plan), set()
    for run_set in plan.experiments.values():
        if run_set.recipe is None:
            raise UserError(
                f"The logits of '{run_set.name}' were submitted, and the pipeline cannot recompute "
                "them. Submit new ones to replace them."
            )
        keys |= {run_set.key, version1.get_directory(run_set).name}
    return sorted(root / key for root in _RUN_ROOTS for key in keys if (root / key).exists())


def compute_disk_usage(directories: Iterable[Path]) -> int:
    """In bytes, counting hard-linked files once."""
    paths = (path for directory in directories for path in directory.rglob("*"))
    statuses = (path.stat() for path in paths if path.is_file())
    return sum({status.st_ino: status.st_size for status in statuses}.values())
