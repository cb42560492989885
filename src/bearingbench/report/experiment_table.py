"""Tables with a row per experiment, in which the best comparable score is bold."""

import math
from collections.abc import Callable, Sequence

from bearingbench.evaluation.experiment_runs import ExperimentRuns
from bearingbench.report import paper
from bearingbench.report.results import (
    Results,
    format_percent,
    format_scope,
    format_setup,
    format_statements,
    group_experiments,
)
from bearingbench.report.table import Score, Table

FormatCells = Callable[[ExperimentRuns], dict[str, str]]
BOLD_NOTE = "Bold: the best score on the same splits, leaky and optimistic scores excepted."


def format_score(value: float, deviation: float = math.nan) -> Score:
    return Score(format_percent(value, deviation))


def build_experiment_table(
    results: Results,
    experiments: Sequence[ExperimentRuns],
    format_cells: FormatCells,
    *,
    title: str,
    caption: str,
    note: str,
    format_reference: FormatCells | None = None,
    quotes_paper: bool = False,
) -> Table:
    """Experiments with the same splits are adjacent. `format_reference` adds a row below one."""
    rows: list[dict[str, str]] = []
    groups, reference_rows, score_count = {}, set(), 0
    for group in group_experiments(experiments, lambda e: [e.contest]).values():
        groups[len(rows)] = format_setup(group[0])
        for experiment in group:
            cells = format_cells(experiment)
            if len(experiments) == 1 or not results.may_be_best(experiment):
                cells = {column: str(cell) for column, cell in cells.items()}
            score_count += any(isinstance(cell, Score) for cell in cells.values())
            rows.append({"Experiment": results.format_label(experiment)} | cells)
            if format_reference and (reference := format_reference(experiment)):
                reference_rows.add(len(rows))
                rows.append({key: reference[key] for key in rows[-1] if key in reference})
    if score_count:
        note += f" {BOLD_NOTE}"
    deviations = ""
    if reference_rows or quotes_paper:
        note += f" Reference scores were published by {paper.CITATION}."
        deviations = format_statements(experiments, paper.iter_deviations)
    return Table(
        title,
        rows,
        note,
        caption=caption + format_scope(experiments),
        file_note=deviations and f"Deviations from that paper: {deviations}",
        groups=groups,
        reference_rows=reference_rows,
    )
