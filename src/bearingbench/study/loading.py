"""Reading settings from YAML, with error messages that name the setting."""

import re
from collections.abc import Iterable, Mapping, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML, YAMLError

from bearingbench.errors import UserError, suggest_name
from bearingbench.storage.atomic import has_content
from bearingbench.study import layout
from bearingbench.study.keys import compute_cache_key
from bearingbench.study.settings import Experiment, Settings

PARAMS = Path("params.yaml")
MAX_FILE_BYTES = 1_000_000


def load_settings(*overrides: Mapping[str, Any]) -> Settings:
    """params.yaml in the working directory, with each override merged into it in turn."""
    if not PARAMS.is_file():
        raise UserError(
            f"There is no {PARAMS} in {Path.cwd()}. "
            "Go to a study directory, or make one with `bearingbench init DIR`."
        )
    values = read_yaml(PARAMS)
    for override in overrides:
        values = _merge_mappings(values, override)
    try:
        # A top-level key with nothing after it keeps its default.
        return Settings.model_validate(
            {key: value for key, value in values.items() if value is not None}
        )
    except ValidationError as error:
        problems = "\n".join(f"  {_format_problem(problem)}" for problem in error.errors())
        raise UserError(f"The settings ({PARAMS}, --config) are not valid:\n{problems}") from error


def load_with_options(configfiles: Iterable[Path] | None, config: Iterable[str] | None) -> Settings:
    """The settings under --configfile and --config. Snakemake's own reading makes 1e-3 text."""
    files = [read_yaml(Path(path)) for path in configfiles or ()]
    return load_settings(*files, parse_assignments(config or ()))


def serialize_settings(settings: Settings) -> bytes:
    writer, stream = YAML(typ="safe"), BytesIO()
    writer.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    writer.dump(settings.model_dump(exclude_unset=True), stream)
    return stream.getvalue()


def get_snapshot_path(snapshot: bytes) -> Path:
    return layout.SETTINGS / f"{compute_cache_key(snapshot)}.yaml"


def load_last_settings() -> Settings | None:
    """The last run's settings, unless their snapshot is missing or damaged."""
    path = layout.LAST_SETTINGS
    is_intact = path.is_file() and has_content(get_snapshot_path(data := path.read_bytes()), data)
    return load_snapshot(path) if is_intact else None


def load_snapshot(path: Path) -> Settings:
    return Settings.model_validate(read_yaml(path))


def read_yaml(path: Path) -> dict[str, Any]:
    if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"{path} should be a settings file of at most {MAX_FILE_BYTES} bytes.")
    values = _parse_yaml(path.read_bytes(), str(path))
    if not isinstance(values, dict):
        raise UserError(f"{path} should hold lines of `key: value`.")
    return values


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Snakemake's `--config KEY=VALUE`."""
    values = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise UserError(f"--config takes KEY=VALUE, such as suite=demo, not '{assignment}'.")
        values[key] = _parse_yaml(text, f"--config {key}")
    return values


def _parse_yaml(text: bytes | str, origin: str) -> Any:
    # YAML 1.2, as DVC reads it: 1e-5 is a number, 1:2 is text, and a repeated key is an error.
    try:
        return YAML(typ="safe").load(text)
    except YAMLError as error:
        reason = str(error).split("\n\nTo suppress")[0].replace("<byte string>", origin)
        raise UserError(
            f"{origin} is not valid YAML. Save it as UTF-8, indented with spaces.\n{reason}"
        ) from error


def _merge_mappings(base: Mapping[str, Any], override: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in override.items():
        is_nested = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = _merge_mappings(merged[key], value) if is_nested else value
    return merged


def _format_problem(problem: Any) -> str:
    key_path, value = ".".join(map(str, problem["loc"])), problem["input"]
    if problem["type"] == "extra_forbidden":
        *parents, key = problem["loc"]
        if not parents and key in Experiment.model_fields:
            return (
                f"{key_path} belongs to an experiment. Put it under experiments.NAME, or under "
                "suites.NAME.set for a whole suite."
            )
        suggestion = suggest_name(key, _get_section_type(parents).model_fields)
        return f"{key_path} is not a setting. {suggestion}"
    if problem["type"] == "missing":
        return f"{key_path} is missing."
    if problem["type"] == "literal_error":
        valid = re.findall(r"'([^']*)'", problem["ctx"]["expected"])
        return f"{key_path} cannot be '{value}'. {suggest_name(value, valid)}"
    reason = re.sub(r"^(Input|Value error,) ", "", problem["msg"])
    reason = re.sub(r"a valid dictionary.*", "lines of `key: value`", reason)
    hint = " Write decimals with a point." if re.fullmatch(r"\d+,\d.*", str(value)) else ""
    ending = "" if reason.endswith(("?", ".")) else "."
    return f"{key_path} is {str(value)[:60]!r}, but {reason}{ending}{hint}"


def _get_section_type(location: Sequence[Any]) -> type[BaseModel]:
    section: Any = Settings
    for part in location:
        is_mapping = bool(get_args(section))
        section = get_args(section)[1] if is_mapping else section.model_fields[part].annotation
    return section
