"""The directories in which format version 1 (bearingbench 0.1) stored a plan's work.

Its keys hashed the package's own source. version1.json freezes each module's digest and imports.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from bearingbench.datasets.base import Dataset
from bearingbench.datasets.manifest import ManifestDataset
from bearingbench.datasets.registry import SIGNAL_STORE_REVISION
from bearingbench.models.registry import get_stable_name, list_built_ins
from bearingbench.storage.atomic import hash_file
from bearingbench.storage.models import VERSION_1_NAMES
from bearingbench.study import layout, user_code
from bearingbench.study.backups import has_any_run
from bearingbench.study.keys import REVISIONS, compute_cache_key
from bearingbench.study.plan import Plan
from bearingbench.study.recipes import format_run_prefix, get_explicit_fields
from bearingbench.study.stages import RunSet, Stage

_MAX_RUN_COUNT = 2000
_DYNAMIC_IMPORT = re.compile(rb"importlib|__import__|runpy|\bexec\(|addsitedir|sys\.path|from sys ")
_RECIPE_FIELDS = (
    *("kind", "options", "window", "per_location", "train_fraction"),
    *("batch_size", "learning_rate", "epochs", "precision"),
)
# Each built-in dataset's settings and modules.
_DATASETS = {
    "cwru": (["healthy"], ["datasets.cwru", "datasets.cwru_checksums"]),
    "simulated": (["seconds", "seed"], ["datasets.simulated"]),
}


@cache
def _load_module_summaries() -> dict[str, user_code.ModuleSummary]:
    return json.loads(Path(__file__).with_suffix(".json").read_bytes())


class Version1Layout:
    def __init__(self, plan: Plan) -> None:
        self._file_cache = plan.file_cache
        self._code: dict[tuple[str, ...], tuple[str, set[Path]]] = {}
        self._directories: dict[Stage | RunSet, Path] = {}

    def get_directory(self, node: Stage | RunSet) -> Path:
        """Stages of other rules than those below, such as `weights`, keep their key."""
        if node not in self._directories:
            is_stage = isinstance(node, Stage)
            name = self._compute_stage_key(node) if is_stage else self._compute_run_key(node)
            self._directories[node] = node.directory.with_name(name)
        return self._directories[node]

    def has_runs(self, run_set: RunSet) -> bool:
        return has_any_run(self.get_directory(run_set))

    def iter_split_directories(self, run_set: RunSet) -> Iterator[Path]:
        """The existing ones. Their keys included the number of splits, which may have changed."""
        root, code = layout.STAGE_ROOTS["split"], self._hash_package_code("protocols.manifests")
        existing = {path.name for path in root.glob("*")}
        inputs = [self.get_directory(run_set.signals).name]
        for count in range(1, _MAX_RUN_COUNT + 1):
            arguments = {"protocol": _get_protocol(run_set), "count": count}
            if (key := compute_cache_key("split", code, arguments, inputs)) in existing:
                yield root / key

    def has_same_revisions(self, run_set: RunSet) -> bool:
        """Whether today's code computes what version 1 did."""
        rules = [stage.rule for stage in run_set.inputs]
        rules += [run_set.recipe.kind] if run_set.recipe else []
        digests = run_set.dependencies.digests
        revisions = {
            *(SIGNAL_STORE_REVISION, run_set.splitter.revision),
            *(dataset.revision for dataset in run_set.signals.datasets),
            *(REVISIONS.get(rule, 1) for rule in rules),
            *(int(digests[label]) for label in digests if label.startswith("built-in")),
        }
        return revisions == {1}

    def find_unverifiable_input(self, run_set: RunSet, stored_time: float) -> Path | None:
        """A file that version 1's key did not cover, and that may differ from what a run used."""
        if not (recipe := run_set.recipe):
            return None
        _, hashed = self._hash_code(*map(_get_import_path, (recipe.model, recipe.representation)))
        dependencies = run_set.dependencies
        unhashed = (dependencies.sources.keys() - hashed) | dependencies.stamps.keys()
        modified = [path for path in unhashed if path.stat().st_mtime > stored_time]
        dynamic = [path for path in hashed if _DYNAMIC_IMPORT.search(path.read_bytes())]
        return min(modified + dynamic, default=None)

    def _hash_code(self, *import_paths: str) -> tuple[str, set[Path]]:
        """The digest, and the user's files that it covers."""
        files = set()

        def summarize(module: str) -> user_code.ModuleSummary | None:
            if path := user_code.find_module_file(module):
                files.add(path.resolve())
                return user_code.summarize_module(path, module, self._file_cache)
            return _load_module_summaries().get(module)

        if import_paths not in self._code:
            digests = user_code.follow_imports(import_paths, summarize)
            self._code[import_paths] = compute_cache_key(import_paths, digests), files
        return self._code[import_paths]

    def _hash_package_code(self, *modules: str) -> str:
        return self._hash_code(*(f"bearingbench.{module}" for module in modules))[0]

    def _describe_dataset(self, dataset: Dataset) -> dict[str, Any]:
        if isinstance(dataset, ManifestDataset):
            paths = dataset.list_files()
            digests = [self._file_cache.get_value(path, "bytes", hash_file) for path in paths]
            reads = compute_cache_key(self._hash_package_code("datasets.manifest"), digests)
            return {"kind": "manifest", "name": dataset.name, "reads": reads}
        names, modules = _DATASETS.get(dataset.name, ([], []))
        settings = {name: getattr(dataset, name) for name in names}
        return {"kind": dataset.name, **settings, "reads": self._hash_package_code(*modules)}

    def _compute_stage_key(self, stage: Any) -> str:
        arguments = stage.arguments
        match stage.rule:
            case "resample":
                pool = arguments["pool"]
                sources = list(map(self._describe_dataset, stage.datasets))
                arguments = {"sources": sources, "rate": pool.rate_key}
                channels = getattr(pool.datasets[0], "channels", None)
                if len(pool.training_datasets) > 1 or channels:
                    return stage.key  # Version 1 had neither setting, so none of its keys follows.
                modules = ["datasets.store", "datasets.transfer"][: len(sources)]
                code = self._hash_package_code(*modules)
            case "segment":
                code = self._hash_package_code("features.windows")
            case "features":
                path = _get_import_path(arguments["representation"])
                arguments = arguments | {"representation": path}
                code, _ = self._hash_code("bearingbench.features.compute", path)
            case "choose":
                trials = [self.get_directory(trial).name for trial in stage.run_sets]
                arguments = {"cells": arguments["candidates"], "trials": trials}
                code = self._hash_package_code("training.tuning")
            case _:
                return stage.key
        inputs = [self.get_directory(upstream).name for upstream in stage.inputs]
        return compute_cache_key(stage.rule, code, arguments, inputs)

    def _compute_run_key(self, run_set: Any) -> str:
        inputs = [self.get_directory(s).name for s in run_set.inputs if s is not run_set.splits]
        parts = [inputs, _get_protocol(run_set), self._hash_package_code("protocols.manifests")]
        if not (recipe := run_set.recipe):
            return f"external-{compute_cache_key(*parts, run_set.name)}"
        model, representation = map(_get_import_path, (recipe.model, recipe.representation))
        modules = ["training.job", f"training.{recipe.kind}s"]
        modules += ["evaluation.scores"] if run_set.is_tuning else []
        # A later field with another value than its default yields a key that version 1 never wrote.
        values = get_explicit_fields(recipe) | {key: getattr(recipe, key) for key in _RECIPE_FIELDS}
        parts.append(values | {"model": model, "representation": representation})
        parts += [self._hash_package_code(*modules), self._hash_code(model, representation)[0]]
        prefix = format_run_prefix(recipe.options.get("name", model), representation)
        return f"{prefix}-{compute_cache_key(*parts)}"


def _get_protocol(run_set: RunSet) -> dict[str, Any]:
    protocol = {"name": run_set.splitter.name, **asdict(run_set.splitter)}
    # Version 1 sampled independently. Any other value yields a key that it never wrote.
    return {name: value for name, value in protocol.items() if value != "independent"}


def _get_import_path(path: str) -> str:
    """Version 1's import path for a built-in. The user's own are unchanged."""
    kind = next((kind for kind, _, item in list_built_ins() if item.path == path), None)
    old_paths = {name: old for old, name in VERSION_1_NAMES.get(kind or "", {}).items()}
    return old_paths.get(get_stable_name(path), path)
