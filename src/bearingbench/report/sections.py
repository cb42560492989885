"""Which tables and figures the report has, in order, each with the name of its files."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import batched

from bearingbench.evaluation.experiment_runs import ExperimentRuns
from bearingbench.report import (
    comparison_figures,
    data_figures,
    decisions,
    detail_figures,
    paper,
    score_tables,
    setup_tables,
)
from bearingbench.report.results import Results, format_datasets, group_experiments
from bearingbench.report.rigs import iter_rig_items
from bearingbench.report.style import ReportFigure
from bearingbench.report.table import Table

Items = Iterator[tuple[str, Table | ReportFigure]]


def list_sections(results: Results, suite_tables: Mapping[str, list[str]]) -> dict[str, Items]:
    featured = [experiment for experiment in results.experiments if experiment.featured]
    return {
        "Result": _iter_overview(results),
        "Tables": _iter_detector_tables(results, suite_tables),
        "Decisions, noise and cost": _iter_practical_measures(results),
        **{f"Details: {e.name}": _iter_details(results, e) for e in featured},
        "Uncertainty and leakage": _iter_checks(results),
        "Data and settings": _iter_setup(results),
    }


def _iter_overview(results: Results) -> Items:
    yield from iter_rig_items(results)
    yield "leaderboard", score_tables.build_leaderboard(results)
    if len(results.experiments) > 1:
        figure = comparison_figures.plot_ranking(results, "Macro AUROC", results.ranking)
        yield "leaderboard", figure
    lead = results.lead
    same_data = [e for e in results.ranking if e.dataset_names == lead.dataset_names]
    for candidates in (results.list_competitors(lead), results.sort_by_score(same_data)):
        if others := [experiment for experiment in candidates if experiment is not lead]:
            yield "roc", comparison_figures.plot_roc_overlay(results, lead, others)
            break


def _iter_detector_tables(results: Results, suite_tables: Mapping[str, list[str]]) -> Items:
    yield from _iter_tables_by_dataset(results, "scores", "", results.ranking)
    by_name = {experiment.name: experiment for experiment in results.experiments}
    for title, names in suite_tables.items():
        if experiments := [by_name[name] for name in names if name in by_name]:
            name = re.sub(r"\(.*?\)", "", title)
            # Titles in params.yaml name tables of the paper, whatever data they are run on.
            counterpart = rf" (compare \1 of {paper.AUTHORS})"
            is_quoted = any(map(paper.find_reference, experiments))
            title = re.sub(r" \(the paper's (.*?)\)", counterpart * is_quoted, title)
            yield from _iter_tables_by_dataset(results, name, title, experiments)
            if any(results.is_leaky(experiment) for experiment in experiments):
                ranking = results.sort_by_score(experiments)
                yield name, comparison_figures.plot_ranking(results, title, ranking)
    yield "detection", score_tables.build_detection_table(results)


def _iter_tables_by_dataset(
    results: Results, name: str, title: str, experiments: Sequence[ExperimentRuns]
) -> Items:
    """A table per combination of datasets, since each has its own detectors."""
    groups = group_experiments(experiments, lambda e: [format_datasets(e)])
    for datasets, group in groups.items():
        suffix = f": {datasets}" if len(groups) > 1 else ""
        table = score_tables.build_detector_table(results, group, title and title + suffix)
        yield name + suffix, table


def _iter_practical_measures(results: Results) -> Items:
    if experiments := [e for e in results.ranking if decisions.has_decisions(results, e)]:
        yield "decisions", decisions.build_decision_table(results, experiments)
    noisy_names = set(results.summary.noise["experiment"])
    if experiments := [e for e in results.ranking if e.name in noisy_names]:
        yield "noise", score_tables.build_noise_table(results, experiments)
    experiments.sort(key=lambda experiment: experiment is not results.lead)
    for group in group_experiments(experiments, lambda e: [e.dataset_names]).values():
        for batch in batched(group, comparison_figures.MAX_CURVES):
            yield "noise", comparison_figures.plot_noise_curves(results, batch)
    yield "cost", setup_tables.build_cost_table(results)


def _iter_details(results: Results, experiment: ExperimentRuns) -> Items:
    name = experiment.name
    yield f"scores-{name}", score_tables.build_detector_table(results, [experiment], averages=True)
    yield f"fpr-{name}", score_tables.build_operating_point_table(results, experiment)
    if decisions.has_decisions(results, experiment):
        yield f"decisions-{name}", decisions.build_threshold_table(results, experiment)
        yield f"confusion-{name}", decisions.build_confusion_table(results, experiment)
        yield f"confusion-{name}", decisions.plot_confusion(results, experiment)
    yield f"roc-{name}", detail_figures.plot_roc_curves(results, experiment)
    for figure in detail_figures.iter_logit_figures(results, experiment):
        yield f"logits-{name}", figure
    yield f"detection-{name}", detail_figures.plot_detection_roc(results, experiment)
    if experiment.settings["network"]:
        yield f"loss-{name}", detail_figures.plot_losses(results, experiment)


def _iter_checks(results: Results) -> Items:
    if len(results.summary.comparisons):
        yield "comparisons", score_tables.build_comparison_table(results)
    yield "audit", setup_tables.build_audit_table(results)
    yield "bearings", score_tables.build_influence_table(results)


def _iter_setup(results: Results) -> Items:
    yield "settings", setup_tables.build_settings_table(results)
    tuned = [experiment for experiment in results.experiments if experiment.choice]
    for experiment, *_ in group_experiments(tuned, lambda e: [e.choice]).values():
        yield f"tuning-{experiment.name}", detail_figures.plot_tuning_grid(results, experiment)
    for group in group_experiments(results.experiments, lambda e: [e.dataset_names]).values():
        yield "dataset", data_figures.plot_labels(group[0])
        yield "splits", data_figures.plot_splits(group[0])
