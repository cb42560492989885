"""A report from the runs that have finished so far."""

from dataclasses import replace
from pathlib import Path

from bearingbench.errors import UserError
from bearingbench.evaluation.experiment_runs import ExperimentRuns
from bearingbench.evaluation.summary import summarize_runs
from bearingbench.pipeline.build import ensure_built
from bearingbench.pipeline.publish import PARTIAL
from bearingbench.pipeline.scheduling import count_usable_cores
from bearingbench.storage.atomic import create_directory_atomically
from bearingbench.study.plan import Plan
from bearingbench.study.state import State


def build_partial_report(plan: Plan) -> Path:
    from bearingbench.report.build import build_report  # Imports Matplotlib, which takes seconds.

    experiments, unfinished = list_finished_runs(State(plan))
    with create_directory_atomically(PARTIAL) as directory:
        summary = summarize_runs(experiments, count_usable_cores())
        build_report(experiments, summary, plan.selection.tables, directory, unfinished)
    return PARTIAL / "report.html"


def list_finished_runs(state: State) -> tuple[list[ExperimentRuns], list[str]]:
    """The experiments with their finished runs only, and a description of each unfinished one."""
    plan, experiments, unfinished = state.plan, [], []
    for experiment in plan.experiment_runs:
        run_set = plan.experiments[experiment.name]
        missing = state.missing[run_set]
        finished = {seed: run for seed, run in experiment.runs.items() if seed not in missing}
        if finished and (run_set.tuning is None or run_set.tuning in state.done):
            ensure_built(plan, run_set.splits)
            experiments.append(replace(experiment, runs=finished))
        if missing:
            unfinished.append(f"{run_set.name} ({len(finished)} of {run_set.run_count} runs)")
    if not experiments:
        raise UserError(
            "No run of these experiments has finished. Give the same --config and --configfile "
            "as to Snakemake; `bearingbench plan` shows what is to do."
        )
    return experiments, unfinished
