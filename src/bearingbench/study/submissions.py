"""The submitted logits of external experiments.

A submission is a run directory, `external-<data key>-<name hash>-<sequence number>`. Its runs are
never overwritten, and an experiment's latest submission is scored. So restoring older files, as
DVC does, changes nothing, and an interrupted resubmission is never completed by an earlier model.
"""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from bearingbench.errors import UserError
from bearingbench.storage.atomic import (
    copy_with_hard_links,
    create_directory_atomically,
    write_if_changed,
)
from bearingbench.study import layout
from bearingbench.study.backups import back_up_run, get_backup_path, has_run
from bearingbench.study.keys import compute_cache_key

SUBMISSION_PREFIX = "external-"
FIRST_SEQUENCE_NUMBER = "0" * 16
"""That of a submission that was migrated or renamed."""
# Written beside the runs: the experiment's name, and the submission that was renamed to this one.
_NAME_FILE, _ORIGIN_FILE = "experiment.txt", "origin.txt"
_logger = logging.getLogger(__name__)


def find_submission_directory(data_key: str, name: str) -> Path:
    """The latest submission, or sequence number 0 if there is none."""
    stem = f"{SUBMISSION_PREFIX}{data_key}-{compute_cache_key(name)[:8]}"
    return find_latest_submission(layout.RUNS / f"{stem}-{FIRST_SEQUENCE_NUMBER}")


def find_latest_submission(submission: Path) -> Path:
    return max([submission, *list_submissions(submission)])


def list_submissions(submission: Path, any_name: bool = False) -> list[Path]:
    """Those of the same experiment, or with `any_name` on the same data. The latest is last."""
    stem = submission.name.rsplit("-", 2 if any_name else 1)[0]
    roots = (layout.RUNS, layout.RUN_BACKUPS)
    runs = (path for root in roots for path in root.glob(f"{stem}-*/seed-*"))
    return sorted({layout.RUNS / run.parent.name for run in runs})


@contextmanager
def add_run(planned_run: Path, name: str, keep_others: bool) -> Iterator[Path]:
    """Yield the directory for a split's run, in the latest submission if that lacks the split."""
    # Several processes may submit one split each.
    with FileLock(layout.LOCKS / "submissions.lock"):
        submission = latest = find_latest_submission(planned_run.parent)
        is_repeated = has_run(latest / planned_run.name)
        if is_repeated or not list_submissions(latest):
            stem, _, number = latest.name.rpartition("-")
            submission = latest.with_name(f"{stem}-{max(time.time_ns(), int(number, 16) + 1):016x}")
        write_experiment_name(submission, name)
        with create_directory_atomically(submission / planned_run.name) as directory:
            yield directory
        back_up_run(submission / planned_run.name)
        if is_repeated and keep_others:
            _copy_missing_runs(latest, submission)


def write_experiment_name(submission: Path, name: str) -> None:
    _write_text(submission / _NAME_FILE, name)


def _copy_missing_runs(source: Path, target: Path) -> None:
    names = {run.name for root in (source, get_backup_path(source)) for run in root.glob("seed-*")}
    for name in names:
        if has_run(source / name) and not has_run(target / name):
            copy_with_hard_links(source / name, target / name)
            back_up_run(target / name)


def adopt_renamed_submission(
    submission: Path, name: str, is_defined: Callable[[str], bool]
) -> None:
    """Give an experiment without logits those of an equal experiment that no longer exists."""
    others = list_submissions(submission, any_name=True)
    origins = {_read_text(other / _ORIGIN_FILE) for other in others}
    latest = {_read_text(other / _NAME_FILE): other for other in others}
    orphans = {
        old_name: other
        for old_name, other in latest.items()
        if old_name and not is_defined(old_name) and other.name not in origins
    }
    if len(orphans) > 1:
        raise UserError(
            f"The external experiment '{name}' has no logits, and those submitted as "
            f"{sorted(orphans)} all fit it. Restore those names and rename one experiment per run, "
            "or submit logits under the new name."
        )
    for old_name, origin in orphans.items():
        _copy_missing_runs(origin, submission)
        _write_text(submission / _ORIGIN_FILE, origin.name)
        _logger.warning(
            "The external experiment '%s' is taken to be '%s' renamed, and gets its logits. "
            "If it is another model, submit that model's logits.",
            *(name, old_name),
        )


def _read_text(path: Path) -> str | None:
    copies = (copy for copy in (path, get_backup_path(path)) if copy.is_file())
    return next((copy.read_text("utf-8") for copy in copies), None)


def _write_text(path: Path, text: str) -> None:
    for copy in (path, get_backup_path(path)):
        write_if_changed(copy, text.encode())
