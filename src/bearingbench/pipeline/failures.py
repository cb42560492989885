"""The causes of failed jobs, kept so that the workflow's last lines can repeat them."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from bearingbench.errors import UserError, format_system_error
from bearingbench.imports import format_user_exception, format_user_frames
from bearingbench.study import layout

_FAILURE_DIRECTORY = layout.SENTINELS / "failures"


@contextmanager
def record_failure(job_id: str, subject: str) -> Iterator[None]:
    """An error in the user's code becomes a `UserError` that shows only the user's frames."""
    path = _FAILURE_DIRECTORY / job_id
    path.parent.mkdir(parents=True, exist_ok=True)
    # Written first: a killed job cannot write, and overwriting it needs no free disk space.
    path.write_text(
        f"{subject}: the process ended without a result. It was killed (for example, for lack of "
        "memory), crashed, or called os._exit.",
        "utf-8",
    )
    try:
        yield
    except (Exception, SystemExit) as error:
        is_expected = isinstance(error, UserError | OSError | MemoryError | SystemExit)
        has_user_frames = bool(format_user_frames(error))
        if isinstance(error, UserError):
            cause = str(error)
        elif isinstance(error, OSError | MemoryError):
            cause = f"{format_system_error(error)}\n{format_user_frames(error)}".rstrip()
        else:
            cause = format_user_exception(error)
        message = cause if cause.startswith(subject) else f"{subject}: {cause}"
        with suppress(OSError), path.open("r+", encoding="utf-8") as file:
            file.write(message)
            file.truncate()
        if is_expected or has_user_frames:
            raise UserError(message) from error
        raise  # A bug in bearingbench or a library keeps its traceback, in the job's log.
    path.unlink(missing_ok=True)


def format_failure_summary() -> str:
    messages = {path.read_text("utf-8", "replace") for path in _FAILURE_DIRECTORY.glob("*")}
    causes = sorted(messages - {""}) or [
        "no job could record a cause. The disk or quota may be full: "
        f"{shutil.disk_usage('.').free / 1e6:.0f} MB are free. See also logs/."
    ]
    advice = (
        "Completed runs are preserved. Fix the error and rerun the same command to resume; "
        "`bearingbench report` shows them now."
    )
    return "\n\n".join(["", *(f"Failed: {cause}" for cause in causes), advice])
