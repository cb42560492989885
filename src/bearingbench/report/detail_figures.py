"""Figures of one experiment: ROC curves, logits, training loss and the tuning grid."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bearingbench.evaluation.experiment_runs import ExperimentRuns
from bearingbench.evaluation.summary import AVERAGE
from bearingbench.report import paper
from bearingbench.report.results import (
    Results,
    format_options,
    format_percent,
    select_rows,
)
from bearingbench.report.score_tables import TARGET_TPR
from bearingbench.report.style import (
    COLUMN_INCHES,
    GRAY,
    MAX_TICK_LABELS,
    PAGE_INCHES,
    ReportFigure,
    create_heat_map,
    create_subplots,
    get_color,
    get_line_style,
    set_category_labels,
    shorten_text,
)
from bearingbench.training.tuning import read_tuning_result

_ROC_NOTE = (
    "Curves are averaged horizontally over runs; the band is one standard deviation. "
    f"The dotted line marks a true positive rate of {TARGET_TPR:.0%}."
)
_MAX_TUNING_ROWS = 30


def plot_roc_curves(results: Results, experiment: ExperimentRuns) -> ReportFigure:
    curves = select_rows(results.summary.curves, experiment, detection=False)
    scores = select_rows(results.summary.scores, experiment, detection=False)
    locations, faults = list(curves["score_group"].unique()), list(curves["fault"].unique())
    locations = locations if len(locations) > 2 else locations[:1]  # One location is its average.
    column_count = min(len(locations), 3)
    row_count = -(-len(locations) // column_count)
    width_inches = COLUMN_INCHES if column_count == 1 else PAGE_INCHES
    figure, grid = create_subplots(width_inches, 0.4 + 2.1 * row_count, row_count, column_count)
    for axes, location in zip(grid.flat, locations, strict=False):
        rows = scores if location == AVERAGE else scores[scores["score_group"] == location]
        aurocs = rows.groupby("fault", sort=False)["auroc"].mean()
        by_fault = curves[curves["score_group"] == location].groupby("fault")
        _plot_roc_panel(axes, dict(list(by_fault)), aurocs, faults)
        axes.set_title("Average" if location == AVERAGE else shorten_text(location, 35))
        if axes not in grid[:, 0]:
            axes.set(ylabel="", yticks=[])
    for unused_axes in grid.flat[len(locations) :]:
        unused_axes.remove()
    caption = _ROC_NOTE + paper.format_counterpart([experiment], "Figure 4")
    return ReportFigure(f"ROC curves: {results.format_label(experiment)}", caption, figure)


def plot_detection_roc(results: Results, experiment: ExperimentRuns) -> ReportFigure:
    curves = select_rows(results.summary.curves, experiment, detection=True)
    scores = select_rows(results.summary.scores, experiment, detection=True)
    figure, ((axes,),) = create_subplots(COLUMN_INCHES, 2.5)
    aurocs = scores.groupby("score_group")["auroc"].mean()
    _plot_roc_panel(axes, dict(list(curves.groupby("score_group"))), aurocs, list(aurocs.index))
    caption = _ROC_NOTE + paper.format_counterpart([experiment], "Figure 6")
    return ReportFigure(f"Fault detection: {results.format_label(experiment)}", caption, figure)


def _plot_roc_panel(
    axes: Axes, curves: dict[str, pd.DataFrame], aurocs: pd.Series, style_order: Sequence[str]
) -> None:
    """A curve per name in the index of `aurocs`."""
    lines, labels = [], []
    for name, auroc in aurocs.items():
        fpr, deviation, tpr = curves[name][["fpr", "spread", "tpr"]].to_numpy().T
        style = get_line_style(style_order.index(name))
        band = np.clip([fpr - deviation, fpr + deviation], 0, 1)
        axes.fill_betweenx(tpr, *band, color=style["color"], alpha=0.15, linewidth=0)
        lines += axes.plot([*fpr, 1], [*tpr, 1], **style)
        labels.append(f"{shorten_text(name, 19)} ({format_percent(auroc)})")
    format_roc_axes(axes)
    axes.axhline(TARGET_TPR, color="black", linestyle=":", linewidth=0.6)
    if lines:
        style = {"frameon": True, "edgecolor": "none", "labelspacing": 0.2}
        legend = axes.legend(lines, labels, loc="lower right", title="AUROC (%)", **style)
        legend.set_in_layout(False)


def format_roc_axes(axes: Axes) -> None:
    axes.plot([0, 1], [0, 1], color=GRAY, linewidth=0.6)
    axes.set(xlabel="False positive rate", xlim=(-0.02, 1), xticks=[0, 0.25, 0.5, 0.75, 1])
    axes.set(ylabel="True positive rate", ylim=(0, 1.02), yticks=[0, 0.25, 0.5, 0.75, 1])


def iter_logit_figures(results: Results, experiment: ExperimentRuns) -> Iterator[ReportFigure]:
    """Score groups share a figure as long as all their conditions can be labelled."""
    boxes = select_rows(results.summary.boxes, experiment)
    parts: list[dict[str, int]] = []
    for name, count in boxes.groupby("score_group", sort=False)["condition"].nunique().items():
        if not parts or sum(parts[-1].values()) + count > MAX_TICK_LABELS:
            parts.append({})
        parts[-1][name] = count
    caption = (
        "A box summarizes one condition's windows over all runs that tested it; whiskers span the "
        "minimum and maximum. Colored boxes are positives for the detector's fault, and should "
        "lie above the gray ones."
    ) + paper.format_counterpart([experiment], "Figure 5")
    for part in parts:
        rows = boxes[boxes["score_group"].isin(list(part))]
        title = f"Logits by condition: {results.format_label(experiment)}"
        yield ReportFigure(title, caption, _plot_logit_boxes(rows))


def _plot_logit_boxes(boxes: pd.DataFrame) -> Figure:
    keys, faults = ["score_group", "condition"], list(boxes["fault"].unique())
    boxes = boxes.assign(x=boxes.groupby(keys).ngroup())
    columns = boxes.drop_duplicates("x").sort_values("x")
    width_inches = COLUMN_INCHES if len(columns) <= MAX_TICK_LABELS / 3 else PAGE_INCHES
    figure, grid = create_subplots(width_inches, 0.3 + 1.05 * len(faults), len(faults), 1)
    slot_points = 72 * (width_inches - 0.6) / len(columns)
    box_width, spans = min(0.65 * slot_points, 12), columns.groupby("score_group")["x"]
    for index, (axes, fault) in enumerate(zip(grid[:, 0], faults, strict=True)):
        rows = boxes[boxes["fault"] == fault]
        x, colors = rows["x"], np.where(rows["positive"], get_color(index), GRAY)
        # Three collections render many times faster than a boxplot's seven artists per box.
        axes.vlines(x, rows["whislo"], rows["whishi"], colors=colors, linewidth=0.8)
        axes.vlines(x, rows["q1"], rows["q3"], colors=colors, linewidth=box_width)
        axes.plot(x, rows["med"], "_", color="black", markersize=box_width, markeredgewidth=0.9)
        for start in spans.min().iloc[1:]:
            axes.axvline(start - 0.5, color="black", linewidth=0.5)
        axes.set(ylabel=f"Logit of\n{shorten_text(fault, 15)}", xlim=(-0.6, len(columns) - 0.4))
        axes.set_xticks([])
        axes.yaxis.set_major_locator(MaxNLocator(4))
    for name, x in spans:
        label = shorten_text(name, max(int(len(x) * slot_points / 3.8), 5))
        transform = grid[0, 0].get_xaxis_transform()
        grid[0, 0].text(x.mean(), 1.04, label, ha="center", transform=transform)
    set_category_labels(grid[-1, 0], "x", list(columns["condition"]), offset=0)
    return figure


def plot_losses(results: Results, experiment: ExperimentRuns) -> ReportFigure:
    by_epoch = select_rows(results.summary.losses, experiment).groupby("epoch")["loss"]
    figure, ((axes,),) = create_subplots(COLUMN_INCHES, 2.5)
    median, color = by_epoch.median(), get_color(0)
    axes.fill_between(median.index, by_epoch.min(), by_epoch.max(), color=color, alpha=0.2, lw=0)
    axes.plot(median, "o-", color=color)
    axes.set(xlabel="Epoch", ylabel="Training loss", ylim=(min(by_epoch.min().min(), 0), None))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    caption = "The median and the range over runs."
    return ReportFigure(f"Training loss: {results.format_label(experiment)}", caption, figure)


def plot_tuning_grid(results: Results, experiment: ExperimentRuns) -> ReportFigure:
    assert experiment.choice
    tuning_result, rows = read_tuning_result(experiment.choice), []
    for trial in tuning_result["trials"]:
        candidate, scores = trial["cell"], trial["scores"]
        text = format_percent(max(scores)) if scores else "diverged"
        if "options" in candidate:
            position = (format_options(candidate["options"]), "")
        else:
            position = (str(candidate["batch_size"]), f"{candidate['learning_rate']:g}")
            text += f"\nepoch {np.argmax(scores) + 1}" if scores else ""
        rows.append((*position, 100 * max(scores, default=0.5), text))
    trials = pd.DataFrame(rows, columns=["row", "column", "score", "text"])
    best_rows = trials.groupby("row")["score"].max().nlargest(_MAX_TUNING_ROWS).index
    shown = trials[trials["row"].isin(best_rows)].drop_duplicates(["row", "column"])
    index, columns = list(shown["row"].unique()), list(shown["column"].unique())
    grid = shown.set_index(["row", "column"])
    values, texts = (
        grid[name].unstack().reindex(index=index, columns=columns).to_numpy()
        for name in ("score", "text")
    )
    figure, axes = create_heat_map(values, texts, index, columns, (shown["score"].min() - 1, 100))
    if experiment.settings["network"]:
        axes.set(xlabel="Learning rate", ylabel="Batch size")
    chosen = tuning_result["chosen"]
    is_per_split = "splits" in tuning_result
    caption = (
        "The best mean macro AUROC over the tuning folds. "
        + ("Each split selects on its own folds; most often" if is_per_split else "Selected")
        + f": {format_options(chosen.get('options', chosen))}."
        + f" Only the best {len(index)} rows are shown." * (len(index) < trials["row"].nunique())
    )
    return ReportFigure(f"Tuning: {results.format_label(experiment)}", caption, figure)
