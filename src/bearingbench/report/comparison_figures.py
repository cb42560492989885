"""Figures that compare experiments: their ranking, ROC curves and robustness to noise."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.lines import Line2D

from bearingbench.evaluation.experiment_runs import ExperimentRuns
from bearingbench.report import paper
from bearingbench.report.detail_figures import format_roc_axes
from bearingbench.report.results import (
    Results,
    format_percent,
    format_scope,
    select_rows,
)
from bearingbench.report.style import (
    COLUMN_INCHES,
    LINE_INCHES,
    PAGE_INCHES,
    PALETTE,
    ReportFigure,
    add_legend_below,
    count_lines,
    create_subplots,
    get_color,
    get_line_style,
    wrap_text,
)

MAX_CURVES = len(PALETTE)
_MAX_COLUMN_ROWS = 12
_DIAMOND: dict[str, Any] = {"marker": "D", "color": "black", "fillstyle": "none", "linestyle": ""}


def plot_ranking(results: Results, title: str, ranking: Sequence[ExperimentRuns]) -> ReportFigure:
    width_inches = COLUMN_INCHES if len(ranking) <= _MAX_COLUMN_ROWS else PAGE_INCHES
    labels = [wrap_text(results.format_label(e), width_inches / 2) for e in ranking]
    heights = np.array([count_lines([label]) + 0.4 for label in labels])
    centers = heights.cumsum() - heights / 2
    figure, ((axes,),) = create_subplots(width_inches, 0.55 + LINE_INCHES * heights.sum())
    for row, experiment in zip(centers, ranking, strict=True):
        metrics = results.get_metrics(experiment)
        score, low, high = (100 * metrics[f"macro_{name}"] for name in ("auroc", "low", "high"))
        color = get_color(3 if results.is_leaky(experiment) else 0)
        axes.plot([low, score, high], [row] * 3, "o-", markevery=[1], color=color, clip_on=False)
        axes.text(1.04, row, f"{score:.1f}", transform=axes.get_yaxis_transform(), va="center")
        if published := paper.find_reference(experiment):
            axes.plot(published["macro"], row, zorder=4, **_DIAMOND)
    axes.set_yticks(centers, labels)
    axes.set(xlabel="Macro AUROC (%), 95% interval", ylim=(heights.sum(), 0))
    axes.set_xlim(min(axes.get_xlim()[0], 95), 100)
    axes.grid(axis="x", linewidth=0.3)
    caption = "Dots are scores, and lines their 95% intervals over bearings."
    if any(map(paper.find_reference, ranking)):
        label = f"reference, published by {paper.AUTHORS}"
        add_legend_below(figure, [Line2D([], [], **_DIAMOND)], [label])
    if any(results.is_leaky(experiment) for experiment in ranking):
        caption += " Orange marks a leaky split, whose score is inflated."
    return ReportFigure(title + format_scope(ranking), caption, figure)


def plot_roc_overlay(
    results: Results, featured: ExperimentRuns, others: Sequence[ExperimentRuns]
) -> ReportFigure:
    """`others` are in descending order of score."""
    experiments = [featured, *others[: MAX_CURVES - 1]]
    figure, ((axes,),) = create_subplots(COLUMN_INCHES, 2.7)
    lines, labels = [], []
    for index, experiment in enumerate(experiments):
        curve = results.compute_macro_roc(experiment)
        lines += axes.plot([*curve["fpr"], 1], [*curve["tpr"], 1], **get_line_style(index))
        score = format_percent(results.get_metrics(experiment)["macro_auroc"])
        labels.append(f"{results.format_label(experiment)}: {score}")
    lines[0].set(linewidth=1.6, zorder=3)
    format_roc_axes(axes)
    add_legend_below(figure, lines, labels)
    caption = (
        "Each curve is averaged horizontally over runs, detectors and rigs. The legend gives its "
        "area, the macro AUROC in percent."
    )
    if len(others) >= MAX_CURVES:
        caption += f" Of {len(others)} other experiments, the best {MAX_CURVES - 1} are shown."
    return ReportFigure(f"ROC curves by model{format_scope(experiments)}", caption, figure)


def plot_noise_curves(results: Results, experiments: Sequence[ExperimentRuns]) -> ReportFigure:
    tables = [select_rows(results.summary.noise, experiment) for experiment in experiments]
    levels = sorted({snr for table in tables for snr in table["snr"]}, reverse=True)
    figure, ((axes,),) = create_subplots(COLUMN_INCHES, 2.2)
    lines = []
    for index, (experiment, table) in enumerate(zip(experiments, tables, strict=True)):
        noisy = table.sort_values("snr", ascending=False).to_dict("records")
        positions = [0, *(levels.index(row["snr"]) + 1 for row in noisy)]
        scores, low, high = (
            [100 * row[f"macro_{name}"] for row in (results.get_metrics(experiment), *noisy)]
            for name in ("auroc", "low", "high")
        )
        lines += axes.plot(positions, scores, marker="o", clip_on=False, **get_line_style(index))
        if index == 0:
            axes.fill_between(positions, low, high, color=get_color(0), alpha=0.12, linewidth=0)
    labels, step = ["no noise", *(f"{snr:g}" for snr in levels)], len(levels) // 8 + 1
    axes.set_xticks(range(0, len(labels), step), labels[::step])
    axes.set(xlabel="Signal-to-noise ratio (dB)", ylabel="Macro AUROC (%)", ylim=(None, 100))
    axes.grid(axis="y", linewidth=0.3)
    add_legend_below(figure, lines, list(map(results.format_label, experiments)))
    caption = (
        "White noise is added to the test signals only. The band is the first experiment's 95% "
        "interval over bearings."
    )
    return ReportFigure(f"Robustness to noise{format_scope(experiments)}", caption, figure)
