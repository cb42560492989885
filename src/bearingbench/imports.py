"""Loading users' code from its `module:name` path, and locating errors in it."""

import inspect
import os
import pkgutil
import site
import sys
import sysconfig
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bearingbench.errors import UserError, suggest_name


def load_callable(path: str) -> Callable[..., Any]:
    """Modules in the study directory come first, as they would for a script there."""
    study_directory = str(Path.cwd())
    if not path.startswith("bearingbench.") and study_directory not in sys.path:
        sys.path.insert(0, study_directory)
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        if frames := format_user_frames(error):
            advice = f"\n{frames}"
        elif isinstance(error, AttributeError):
            advice = suggest_name(error.name, (name for name in dir(error.obj) if name[0] != "_"))
        else:
            advice = (
                "Write it as module:name, where the module is a file in the study directory or an "
                "installed package."
            )
        raise UserError(f"'{path}' cannot be imported: {error}. {advice}") from error


def load_user_function(setting: str, path: str, parameters: str) -> Callable[..., Any]:
    """The function that `setting` names. Its exceptions become a `UserError` that names both."""
    function = load_callable(path)
    if inspect.isclass(function) or not callable(function):
        raise UserError(
            f"`{setting}: {path}` must name a function f({parameters}). To use a class, assign an "
            "instance of it to a variable in your module, and name that variable."
        )

    def call_function(*arguments: Any) -> Any:
        try:
            return function(*arguments)
        except Exception as error:
            cause = format_user_exception(error)
            raise UserError(
                f"`{setting}: {path}` was called as f({parameters}), and failed with {cause}"
            ) from error

    return call_function


def get_library_directories() -> tuple[str, ...]:
    return (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())


def is_user_path(path: str) -> bool:
    """Whether the path is outside the libraries and bearingbench."""
    return not path.startswith((f"{Path(__file__).parent}{os.sep}", *get_library_directories()))


def format_user_frames(error: BaseException) -> str:
    """The part of a traceback that is in the user's files."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        # Compiled libraries give their frames relative names.
        if Path(frame.filename).is_absolute() and is_user_path(frame.filename)
    ]
    return "".join(traceback.format_list(frames)).rstrip()


def format_user_exception(error: BaseException) -> str:
    cause = f"{type(error).__name__}: {error}"
    if isinstance(error, SystemExit):
        cause = f"The code called sys.exit({error.code!r}) before it returned a result."
    return f"{cause}\n{format_user_frames(error)}".rstrip()
