"""`dvc exp run` and `dvc checkout` delete runs that dvc.lock omits. Hard links preserve them."""

from pathlib import Path

from bearingbench.storage.atomic import copy_with_hard_links, verify_checksums
from bearingbench.study import layout
from bearingbench.study.dependencies import list_changes, read_dynamic_imports


def is_current(directory: Path, hash_all_files: bool = False) -> bool:
    """Whether a stage's or run's output is intact, and its dynamic imports are unchanged."""
    is_intact = verify_checksums(directory, hash_all_files)
    return is_intact and not list_changes(read_dynamic_imports(directory))


def get_backup_path(path: Path) -> Path:
    return layout.RUN_BACKUPS / path.relative_to(layout.RUNS)


def back_up_run(run_directory: Path) -> None:
    copy_with_hard_links(run_directory, get_backup_path(run_directory))


def has_any_run(directory: Path) -> bool:
    return any(any(root.glob("seed-*")) for root in (directory, get_backup_path(directory)))


def has_run(run_directory: Path) -> bool:
    """Restores the run from its backup if necessary."""
    if is_current(run_directory):
        return True
    if is_restorable := is_current(backup := get_backup_path(run_directory), hash_all_files=True):
        copy_with_hard_links(backup, run_directory)
    return is_restorable
