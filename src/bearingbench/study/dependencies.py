"""The files behind a cache key, and checking that a job really used those versions of them.

Import statements are followed when planning, and enter the key. Modules that a job reaches in any
other way (`sys.path`, `importlib`) are recorded beside its output, which is valid while they match.
"""

import inspect
import json
import os
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

from bearingbench import imports
from bearingbench.errors import UserError
from bearingbench.models.registry import list_built_ins
from bearingbench.storage.atomic import hash_file
from bearingbench.study import user_code
from bearingbench.study.keys import FileCache, get_file_stamp

_DYNAMIC_IMPORTS_FILE = "dynamic-imports.json"
_SOURCE_LABEL = "source file "
_source_cache = FileCache()


@dataclass
class Dependencies:
    digests: dict[str, str] = field(default_factory=dict)
    """By a label that is the same on every machine. These enter the key."""
    sources: dict[Path, str] = field(default_factory=dict)
    stamps: dict[Path, list[int]] = field(default_factory=dict)
    """Of the data files, taken before they were hashed."""
    user_packages: frozenset[str] = frozenset()
    training_labels: frozenset[str] = frozenset()
    """The labels of code that only training needs. A stored model does not depend on it."""

    def hash_data_file(self, path: Path, cache: FileCache) -> str:
        self.stamps[path] = get_file_stamp(path)
        return cache.get_value(path, "bytes", hash_file)


def find_dependencies(import_paths: list[str], options: Any, cache: FileCache) -> Dependencies:
    """The revisions of built-ins, the user's modules, and the files that `options` name."""
    found = Dependencies(user_packages=user_code.list_user_packages(import_paths))
    imported = set()

    def summarize(module: str) -> user_code.ModuleSummary | None:
        if not (path := user_code.find_module_file(module, found.user_packages)):
            return None
        digest, names = user_code.summarize_module(path, module, cache)
        found.sources[path.resolve()] = digest
        imported.update(names)
        return digest, names

    for module, digest in user_code.follow_imports(import_paths, summarize).items():
        found.digests[f"module {module}"] = digest
    for kind, name, built_in in list_built_ins():
        # Revision 1 is implicit for imports, so that a new built-in in a module changes no key.
        is_imported = built_in.revision > 1 and built_in.path.partition(":")[0] in imported
        if built_in.path in import_paths or is_imported:
            found.digests[f"built-in {kind} {name}"] = str(built_in.revision)
    for text in _iter_strings(options):
        if os.path.isfile(path := os.path.expanduser(text)):  # noqa: PTH111, PTH113
            found.digests[f"file {text}"] = found.hash_data_file(Path(path), cache)
    return found


def _iter_strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _iter_strings(item)


def read_dynamic_imports(directory: Path) -> dict[str, str]:
    path = directory / _DYNAMIC_IMPORTS_FILE
    return json.loads(path.read_bytes()) if path.exists() else {}


def list_changes(recorded: Mapping[str, str], current: Mapping[str, str] = {}) -> list[str]:
    """The labels in `recorded` whose digest now differs. Source files are hashed here."""

    def get_digest(label: str) -> str | None:
        path = Path(label.removeprefix(_SOURCE_LABEL))
        if label.startswith(_SOURCE_LABEL) and path.is_file():
            return user_code.summarize_module(path, "", _source_cache)[0]
        return current.get(label)

    return [label for label, digest in recorded.items() if get_digest(label) != digest]


class InputMonitor:
    """Observes which of the user's source files a job loads."""

    def __init__(self, planned: Dependencies, input_directories: Iterable[Path]) -> None:
        self._planned, self._input_directories = planned, list(input_directories)
        self._loaded: dict[Path, str] = {}

    def record_inputs(self, output_directory: Path) -> dict[str, str]:
        """Refuse the output if an input differs from the plan's. Returns a model's digests."""
        planned = self._planned
        # A copy, since runs are stored on other threads while training may still import.
        loaded = {path: digest for path, digest in self._loaded.copy().items() if digest}
        dynamic = {
            _SOURCE_LABEL + os.path.relpath(path): digest
            for path, digest in loaded.items()
            if path not in planned.sources
        }
        changed: list[Any] = list_changes(dynamic)
        for inherited in map(read_dynamic_imports, self._input_directories):
            changed += list_changes(inherited)
            dynamic |= inherited
        changed += [path for path in loaded if self._differs_from_plan(path)]
        changed += [path for path, stamp in planned.stamps.items() if get_file_stamp(path) != stamp]
        if changed:
            raise _create_change_error(changed[0])
        if dynamic:
            (output_directory / _DYNAMIC_IMPORTS_FILE).write_text(json.dumps(dynamic, indent=1))
        digests = planned.digests | dynamic
        return {label: digests[label] for label in digests if label not in planned.training_labels}

    def observe_read(self, path: Path) -> None:
        is_bytecode = path.suffix == ".pyc"
        try:
            source = Path(source_from_cache(path)) if is_bytecode else path
        except ValueError:  # Not in a cache directory, so it has no source file.
            return
        if not (self._is_user_file(source) and source.is_file()):
            return
        source = source.resolve()
        if source not in self._planned.sources and not self._is_called_by_user():
            return  # Libraries such as torch.compile generate and import files of their own.
        if is_bytecode:
            # Python then compiles the source. Its own check misses an edit within one second.
            raise FileNotFoundError(path)
        if source not in self._loaded:
            self._loaded[source] = ""  # The next line opens the file, and so calls this method.
            self._loaded[source] = user_code.parse_module(source)[0]
            if self._differs_from_plan(source):
                raise _create_change_error(source)

    def _differs_from_plan(self, path: Path) -> bool:
        return self._planned.sources.get(path, self._loaded[path]) != self._loaded[path]

    def _is_user_file(self, path: Path) -> bool:
        return user_code.is_user_file(path, self._planned.user_packages)

    def _is_called_by_user(self) -> bool:
        for frame, _ in traceback.walk_stack(inspect.currentframe()):
            module = frame.f_globals.get("__name__", "")
            if frame.f_code.co_filename == __file__:
                continue
            if module.partition(".")[0] not in sys.stdlib_module_names:
                caller = Path(frame.f_code.co_filename).absolute()
                return module == imports.__name__ or self._is_user_file(caller)
        return False


_active_monitors: list[InputMonitor] = []


@contextmanager
def monitor_inputs(
    planned: Dependencies, input_directories: Iterable[Path]
) -> Iterator[InputMonitor]:
    monitor = InputMonitor(planned, input_directories)
    if not planned.sources:
        yield monitor
        return
    _install_audit_hook()
    _active_monitors.append(monitor)
    try:
        yield monitor
    finally:
        _active_monitors.remove(monitor)


@cache
def _install_audit_hook() -> None:
    def handle_event(event: str, arguments: tuple[Any, ...]) -> None:
        is_read = event == "open" and _active_monitors and arguments[1] in ("r", "rb")
        if is_read and (name := str(arguments[0])).endswith((".py", ".pyc")):
            _active_monitors[-1].observe_read(Path(name).absolute())

    sys.addaudithook(handle_event)


def _create_change_error(name: object) -> UserError:
    return UserError(
        f"{name} changed after this job was planned, so its output was not stored. "
        "Rerun the same command."
    )
