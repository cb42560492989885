"""The one error type that users see without a traceback."""

import errno
from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """A problem that the user can fix. The message names the cause and the way out."""


def format_system_error(error: OSError | MemoryError) -> str:
    if isinstance(error, MemoryError):
        return "out of memory. Close other programs, or run fewer jobs at once."
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"{error}. Free some disk space (`bearingbench prune` helps) and rerun."
    return f"{error}."


def suggest_name(invalid_name: object, valid_names: Iterable[str]) -> str:
    """A sentence that points from a mistyped name to the nearest valid one."""
    names = list(valid_names)
    by_lower_case = {name.lower(): name for name in names}
    nearest = get_close_matches(str(invalid_name).lower(), by_lower_case, n=1, cutoff=0.5)
    if nearest:
        return f"Did you mean '{by_lower_case[nearest[0]]}'?"
    return f"Choose from: {', '.join(names)}." if names else "None is defined."
