"""Creating a study directory that runs the installed workflow."""

import shutil
import subprocess
from pathlib import Path

from bearingbench.errors import UserError

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the repository's own files; an editable install finds them in place.
ROOT = _PACKAGE / "template" if (_PACKAGE / "template").is_dir() else _PACKAGE.parents[1]
SNAKEFILE = ROOT / "Snakefile"

_COPIED = (
    "params.yaml",
    "dvc.yaml",
    ".dvcignore",
    ".gitignore",
    ".dvc/config",
    ".dvc/.gitignore",
    "profiles/default/config.yaml",
    "workflow/profiles/slurm/config.yaml",
)
_STUDY_SNAKEFILE = """\
# The workflow comes from the installed bearingbench. Settings are in params.yaml.
from bearingbench.study.template import SNAKEFILE


include: SNAKEFILE


workflow.default_target = "all"
"""


def create_study(directory: Path) -> None:
    files = {name: (ROOT / name).read_bytes() for name in _COPIED}
    files["Snakefile"] = _STUDY_SNAKEFILE.encode()
    if present := [
        name for name in files if (directory / name).is_symlink() or (directory / name).exists()
    ]:
        raise UserError(f"{directory} already holds {', '.join(present)}. Choose a new directory.")
    if not shutil.which("git"):
        files[".dvc/config"] += b"    no_scm = true\n"
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)
    if shutil.which("git") and not (directory / ".git").exists():
        subprocess.run(["git", "init", "--quiet"], cwd=directory, check=True)  # DVC needs it.
