"""Finding and hashing the user's Python modules without importing them."""

import ast
import site
import sys
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import partial
from importlib.machinery import PathFinder
from importlib.metadata import Distribution
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from bearingbench.errors import UserError
from bearingbench.imports import get_library_directories, is_user_path
from bearingbench.study.keys import FileCache, compute_cache_key

PACKAGE_NAME = "bearingbench"
_KNOWN_LIBRARIES = {PACKAGE_NAME, "numpy", "pandas", "scipy", "sklearn", "torch", "torchvision"}

ModuleSummary = tuple[str, list[str]]
"""The digest of a module's syntax, and the names that it imports."""


def get_top_level_name(import_path: str) -> str:
    return import_path.partition(":")[0].partition(".")[0]


def is_importable(import_path: str) -> bool:
    name = get_top_level_name(import_path)
    return name.isidentifier() and bool(
        PathFinder.find_spec(name, [str(Path.cwd())]) or find_spec(name)
    )


def list_user_packages(import_paths: Iterable[str]) -> frozenset[str]:
    """Top-level names that count as the user's code even in site-packages.

    They are those in `import_paths`, and those installed from a path or URL, not from an index.
    """
    names = set(map(get_top_level_name, import_paths))
    for directory in _get_site_directories():
        for path in directory.glob("*.dist-info/direct_url.json"):
            distribution = Distribution.at(path.parent)
            if "conda" not in (distribution.read_text("INSTALLER") or ""):
                names |= {file.parts[0].removesuffix(".py") for file in distribution.files or ()}
    return frozenset(names - _KNOWN_LIBRARIES)


def is_user_file(path: Path, user_packages: Collection[str]) -> bool:
    return is_user_path(str(path)) or any(
        path.relative_to(directory).parts[0].removesuffix(".py") in user_packages
        for directory in _get_site_directories()
        if path.is_relative_to(directory)
    )


def find_module_file(module: str, user_packages: Collection[str] = ()) -> Path | None:
    """The source of a user's module, or None for a library or a name that is no module."""
    name, *submodules = module.split(".")
    if not name or name == PACKAGE_NAME:
        return None
    libraries = get_library_directories()
    roots = [Path.cwd(), *(Path(root) for root in sys.path if not root.startswith(libraries))]
    locations = [root / name for root in roots]
    with suppress(ValueError):  # `__main__` has no spec.
        if name in user_packages and (spec := find_spec(name)):
            origin = (spec.origin or "").removesuffix(".py")
            locations += map(Path, spec.submodule_search_locations or [origin])
    for location in locations:
        stem = location.joinpath(*submodules)
        for path in (stem / "__init__.py", Path(f"{stem}.py")):
            if path.is_file():
                return path
    return None


def follow_imports(
    import_paths: Iterable[str], summarize: Callable[[str], ModuleSummary | None]
) -> dict[str, str]:
    """The digest of each module that `summarize` knows and that the import statements reach."""
    digests: dict[str, str] = {}
    pending, visited = [path.partition(":")[0] for path in import_paths], set()
    while pending:
        if (module := pending.pop()) not in visited:
            visited.add(module)
            if summary := summarize(module):
                digests[module], imported = summary
                pending += [*imported, module.rpartition(".")[0]]
    return digests


def summarize_module(path: Path, module: str, cache: FileCache) -> ModuleSummary:
    return cache.get_value(path, module, partial(parse_module, module=module))


def parse_module(path: Path, module: str = "") -> ModuleSummary:
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError as error:
        raise UserError(f"{path}, line {error.lineno}: {error.msg}. Fix the file.") from error
    package = module.split(".")[: None if path.stem == "__init__" else -1]
    imported = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parents = package[: len(package) - node.level + 1] if node.level else []
            origin = ".".join([*parents, *filter(None, [node.module])])
            imported += [origin, *(f"{origin}.{alias.name}" for alias in node.names)]
    return compute_cache_key(_normalize_syntax(tree)), imported


def _normalize_syntax(node: Any) -> Any:
    """The tree without docstrings or empty fields, which differ between Python versions."""
    if isinstance(node, list):
        return [_normalize_syntax(item) for item in node if not _is_docstring(item)]
    if isinstance(node, ast.JoinedStr):
        return [_normalize_syntax(part) for part in node.values if getattr(part, "value", 0) != ""]
    if isinstance(node, ast.AST):
        fields = {
            name: _normalize_syntax(value)
            for name, value in ast.iter_fields(node)
            if value not in (None, [])
        }
        return [type(node).__name__, fields]
    return ascii(node)


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _get_site_directories() -> list[Path]:
    return [Path(name) for name in (site.getusersitepackages(), *site.getsitepackages())]
