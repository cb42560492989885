"""Copying the current keyed report to the fixed names in results/."""

import logging
from contextlib import suppress
from itertools import count
from pathlib import Path

from bearingbench.storage.atomic import has_content, remove_directory, write_if_changed
from bearingbench.study.layout import RESULTS, SUMMARIES
from bearingbench.study.stages import Stage

PARTIAL = RESULTS / "partial"
_EDITABLE_FILES = ("methods.md", "references.bib")
_FILES = ("report.html", "metrics.json", "runs.csv", *_EDITABLE_FILES)
_DIRECTORIES = ("plots", "tables", "figures")
# Distinguishes published files from the user's. It is in a DVC output, so DVC restores it too.
_FILE_LIST = RESULTS / "plots" / ".published"
_logger = logging.getLogger(__name__)


def publish_report(report: Stage) -> str:
    """Returns the headline. Identical files are not rewritten."""
    remove_stale_outputs(report)
    remove_directory(PARTIAL)
    names = _list_files(report.directory)
    write_if_changed(_FILE_LIST, "\n".join(names).encode())
    for name in names:
        write_if_changed(RESULTS / name, (report.directory / name).read_bytes())
    headline = (report.directory / "headline.txt").read_text("utf-8")
    return f"{headline}\nSee {RESULTS / 'report.html'}"


def remove_stale_outputs(report: Stage | None) -> None:
    """Remove each published file that is not this report's, so that none appears current."""
    for name in _EDITABLE_FILES:
        _back_up_if_edited(RESULTS / name)
    published = set(_FILES)
    with suppress(FileNotFoundError):
        published.update(_FILE_LIST.read_text().splitlines())
    for name in published.intersection(_list_files(RESULTS)):
        if not (report and has_content(report.directory / name, (RESULTS / name).read_bytes())):
            (RESULTS / name).unlink()


def _back_up_if_edited(path: Path) -> None:
    """Rename a file whose content no stored report has."""
    originals = SUMMARIES.glob(f"reports/*/{path.name}")
    if path.is_file() and not any(has_content(item, path.read_bytes()) for item in originals):
        backups = (path.with_stem(f"{path.stem}-edited-{number}") for number in count(1))
        backup = path.rename(next(item for item in backups if not item.exists()))
        _logger.warning("%s was edited, so it is kept as %s.", path, backup)


def _list_files(root: Path) -> list[str]:
    paths = [root / name for name in _FILES]
    paths += [path for name in _DIRECTORIES for path in root.glob(f"{name}/*")]
    return sorted(path.relative_to(root).as_posix() for path in paths if path.is_file())
