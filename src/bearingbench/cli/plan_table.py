"""The output of `bearingbench plan`."""

import logging
from collections import ChainMap
from collections.abc import Iterable

import typer
from rich.console import Console
from rich.table import Column, Table

from bearingbench.pipeline.estimate import RunSetEstimate, estimate_remaining_work
from bearingbench.pipeline.footprint import format_bytes, get_free_disk_bytes
from bearingbench.progress import format_duration
from bearingbench.study.state import State

_logger = logging.getLogger(__name__)


def print_plan(state: State) -> None:
    by_size = sorted(state.list_pending_run_sets(), key=lambda run_set: run_set.run_count)
    pending = {run_set.key: run_set for run_set in by_size}
    estimates = {key: estimate_remaining_work(run_set, state) for key, run_set in pending.items()}
    columns = (
        Column(name, justify="right") for name in ("Done", "To do", "Time", "Memory", "Disk")
    )
    table = Table(Column("Experiment", overflow="fold"), *columns, box=None)
    for name, run_set in state.plan.experiments.items():
        trials = run_set.tuning.run_sets if run_set.tuning else ()
        for title, group in ((f"{name} (tuning)", trials), (name, (run_set,))):
            if group:
                unfinished = [item for item in group if item.key in pending]
                missing = sum(len(state.missing[item]) for item in unfinished)
                done = sum(item.run_count for item in group) - missing
                totals = _format_totals([estimates[item.key] for item in unfinished])
                table.add_row(title, str(done), str(missing), *totals)
    Console(markup=False, highlight=False, emoji=False).print(table)
    missing = sum(len(state.missing[run_set]) for run_set in pending.values())
    duration, memory, disk = _format_totals(list(estimates.values()))
    typer.echo(f"To do: {missing} runs, roughly {duration} on this machine.")
    if missing:
        typer.echo(f"They need about {memory} of memory per job, and {disk} of disk space.")
    if any(estimate.is_assumed for estimate in estimates.values()):
        typer.echo("Public data that is not prepared yet is assumed to be the size of CWRU.")
    for problem in filter(None, (estimate.problem for estimate in estimates.values())):
        _logger.warning("%s", problem)
    if _sum_disk_bytes(estimates.values()) > (free := get_free_disk_bytes()):
        _logger.warning(
            "Only %s of disk space are free. Lower the `overlap` of the largest experiments, or "
            "run `bearingbench prune`.",
            format_bytes(free),
        )


def _format_totals(estimates: list[RunSetEstimate]) -> tuple[str, str, str]:
    """The time, the memory of the largest job, and the disk space."""
    return (
        format_duration(sum(estimate.seconds for estimate in estimates)),
        format_bytes(max((estimate.memory_bytes for estimate in estimates), default=0)),
        format_bytes(_sum_disk_bytes(estimates)),
    )


def _sum_disk_bytes(estimates: Iterable[RunSetEstimate]) -> float:
    return sum(ChainMap(*(estimate.disk_bytes for estimate in estimates)).values())
