"""Tables and figures of yes-or-no decisions: F1, precision, recall and the confusion matrix."""

import shlex
from collections.abc import Iterator, Sequence

import pandas as pd

from bearingbench.evaluation.decisions import DECISION_SCORES, HEALTHY
from bearingbench.evaluation.experiment_runs import ExperimentRuns
from bearingbench.evaluation.summary import DECISION_METRICS
from bearingbench.report.experiment_table import build_experiment_table, format_score
from bearingbench.report.results import (
    Results,
    format_percent,
    format_statements,
    select_rows,
)
from bearingbench.report.style import ReportFigure, create_heat_map
from bearingbench.report.table import Table

_OTHER = "other sets"
_CONFUSION_NOTE = (
    "In percent of each actual class's test windows, over all runs. A class is the set of faults "
    "at the sensor's location."
)


def has_decisions(results: Results, experiment: ExperimentRuns) -> bool:
    return not results.get_metrics(experiment)["f1_note"]


def iter_missing_f1_notes(results: Results, experiment: ExperimentRuns) -> Iterator[str]:
    """Without the experiment's name, so that equal notes are shown once."""
    if note := results.get_metrics(experiment)["f1_note"]:
        yield note.replace(f"--experiment {shlex.quote(experiment.name)} ", "--experiment NAME ")


def describe_thresholds(results: Results) -> str:
    def iter_methods(experiment: ExperimentRuns) -> Iterator[str]:
        if method := results.get_metrics(experiment)["threshold_method"]:
            yield f"Thresholds, per run and fault type: {method}"

    return format_statements(results.experiments, iter_methods)


def build_decision_table(results: Results, experiments: Sequence[ExperimentRuns]) -> Table:
    columns = ("Macro F1", "Precision", "Recall", "Exact match")

    def format_cells(experiment: ExperimentRuns) -> dict[str, str]:
        scores = map(results.get_metrics(experiment).__getitem__, DECISION_METRICS)
        return dict(zip(columns, map(format_score, scores), strict=True))

    return build_experiment_table(
        results,
        experiments,
        format_cells,
        title="Decisions",
        caption="F1, precision, recall and exact match in percent",
        note="Means over runs, detectors and rigs. A window matches exactly if every fault type "
        f"is decided correctly. {describe_thresholds(results)}",
    )


def build_threshold_table(results: Results, experiment: ExperimentRuns) -> Table:
    decisions, rows = select_rows(results.summary.decisions, experiment), []
    for key, runs in decisions.groupby(["score_group", "fault"], sort=False):
        row = {"Detector": " ".join(key), "Threshold": f"{runs['threshold'].median():.2f}"}
        for name in DECISION_SCORES:
            row[name.capitalize()] = format_percent(runs[name].mean(), runs[name].std())
        rows.append(row)
    note = (
        "Scores are in percent, and ± is the standard deviation over runs. Each run has its own "
        "threshold on the logit; the median is shown."
    )
    return Table(f"Decisions per detector: {results.format_label(experiment)}", rows, note)


def build_confusion_table(results: Results, experiment: ExperimentRuns) -> Table:
    matrix = _build_confusion_matrix(results, experiment)
    rows = [
        {"Actual \\ predicted": str(actual)} | row.map(format_percent).to_dict()
        for actual, row in matrix.iterrows()
    ]
    return Table(f"Confusion matrix: {results.format_label(experiment)}", rows, _CONFUSION_NOTE)


def plot_confusion(results: Results, experiment: ExperimentRuns) -> ReportFigure:
    matrix, caption = _build_confusion_matrix(results, experiment), _CONFUSION_NOTE
    if len(others := matrix.columns.difference([HEALTHY, *matrix.index])) > 1:
        matrix = matrix.drop(columns=others).assign(**{_OTHER: matrix[others].sum(axis=1)})
        caption += f" '{_OTHER}' sums the predicted sets that no test window has."
    texts = matrix.map(format_percent).to_numpy()
    columns = [name.replace("+", " +") for name in matrix.columns]  # Allows line breaks.
    figure, axes = create_heat_map(matrix.to_numpy(), texts, list(matrix.index), columns, (0, 1))
    axes.set(xlabel="Predicted", ylabel="Actual")
    return ReportFigure(
        f"Confusion matrix (%): {results.format_label(experiment)}", caption, figure
    )


def _build_confusion_matrix(results: Results, experiment: ExperimentRuns) -> pd.DataFrame:
    """Fractions by actual and predicted class. The actual classes are the first columns too."""
    rows = select_rows(results.summary.confusion, experiment)
    matrix = rows.pivot(index="actual", columns="predicted", values="fraction")
    actual, others = (
        sorted(names, key=lambda name: (name != HEALTHY, name.count("+"), name))
        for names in (matrix.index, matrix.columns.difference(matrix.index))
    )
    return matrix.reindex(index=actual, columns=actual + others).fillna(0)
