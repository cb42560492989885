"""Commands that act on a study directory."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from bearingbench.study.settings import Settings

Config = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=VALUE...", help="Override settings, as Snakemake's --config does."),
]
ConfigFile = Annotated[
    list[Path] | None, typer.Option(metavar="FILE", help="A YAML file of overrides.")
]
# Lets one --config take several assignments, as Snakemake's does.
MoreConfig = Annotated[list[str] | None, typer.Argument(hidden=True, metavar="KEY=VALUE")]


def _load_settings(
    config: list[str] | None, more: list[str] | None, files: list[Path] | None
) -> "Settings":
    from bearingbench.study.loading import load_with_options

    return load_with_options(files, [*(config or ()), *(more or ())])


def init_study(directory: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Make a study directory in which `snakemake` and `dvc repro` run. Overwrites nothing."""
    from bearingbench.study.template import create_study

    create_study(directory)
    typer.echo(f"Created {directory}. Run there: snakemake --cores all --config suite=demo")


def show_plan(
    more: MoreConfig = None, config: Config = None, configfile: ConfigFile = None
) -> None:
    """Show the runs done and to do, and the time, memory and disk space that they will take."""
    from bearingbench.cli.plan_table import print_plan
    from bearingbench.pipeline.migrate import prepare_plan
    from bearingbench.study.state import State

    state = State(prepare_plan(_load_settings(config, more, configfile)))
    state.check_input_files()
    print_plan(state)


def write_partial_report(
    more: MoreConfig = None, config: Config = None, configfile: ConfigFile = None
) -> None:
    """Build a report from the runs finished so far, during or after a long run."""
    from bearingbench.pipeline.migrate import prepare_plan
    from bearingbench.pipeline.partial import build_partial_report

    plan = prepare_plan(_load_settings(config, more, configfile))
    typer.echo(f"See {build_partial_report(plan)}")


def prune_study(
    more: MoreConfig = None,
    config: Config = None,
    configfile: ConfigFile = None,
    experiment: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Select this experiment's runs, to retrain it."),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Delete. Without it, only list.")] = False,
) -> None:
    """List, and with --yes delete, the runs and data that no current setting refers to."""
    from bearingbench.pipeline.workflow import acquire_lock, create_study_lock
    from bearingbench.storage.atomic import remove_directory
    from bearingbench.study import prune
    from bearingbench.study.plan import Plan

    settings, lock = _load_settings(config, more, configfile), create_study_lock()
    if yes:
        acquire_lock(lock)
    if experiment:
        plan = Plan(settings.model_copy(update={"only": experiment}))
        directories = prune.list_run_directories(plan)
    else:
        directories = prune.list_unreachable_directories(prune.list_reachable_plans(settings))
    amount = f"{len(directories)} directories, {prune.compute_disk_usage(directories) / 1e6:.1f} MB"
    for directory in directories:
        typer.echo(directory)
        if yes:
            remove_directory(directory)
    typer.echo(f"Deleted {amount}." if yes else f"Would delete {amount}. Add --yes to do so.")


def bundle_detector(
    output: Annotated[Path | None, typer.Option(help="Where to write it instead.")] = None,
) -> None:
    """Rebuild the detector that `diagnose` uses, from simulated machines."""
    from bearingbench.diagnosis.bundled import build_bundled
    from bearingbench.diagnosis.scorer import BUNDLED_MODEL

    build_bundled(output or BUNDLED_MODEL)
    typer.echo(f"Wrote {output or BUNDLED_MODEL}")
