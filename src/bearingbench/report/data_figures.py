"""Figures of the dataset's labels and of its splits."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from bearingbench.datasets.table import get_fault_types, get_label_columns, qualify_names
from bearingbench.evaluation.design import load_design
from bearingbench.evaluation.experiment_runs import ExperimentRuns
from bearingbench.protocols.spec import BOTH, FOLD_COUNT, TEST, TRAIN, UNUSED
from bearingbench.protocols.splitters import PaperTuningSplitter
from bearingbench.report import paper
from bearingbench.report.results import format_datasets, format_setup
from bearingbench.report.style import (
    COLUMN_INCHES,
    GRAY,
    MAX_TICK_LABELS,
    PAGE_INCHES,
    ReportFigure,
    create_subplots,
    format_matrix_axes,
    get_color,
    set_category_labels,
)

_MAX_SPLITS = 60
_MAX_COLUMN_CELLS = 20
_LIGHT_GRAY = "#e3e6ea"


def plot_labels(experiment: ExperimentRuns) -> ReportFigure:
    signals, _ = load_design(experiment)
    faults, conditions = get_fault_types(signals), qualify_names(signals, "condition")
    labels = signals.groupby([conditions, "location"])[get_label_columns(faults)].max()
    labels = labels.set_axis(faults, axis=1).unstack().swaplevel(axis=1)
    locations = sorted(set(signals["location"]))
    labels = labels[[(location, fault) for location in locations for fault in faults]]
    width_inches = COLUMN_INCHES if len(labels) <= _MAX_COLUMN_CELLS else PAGE_INCHES
    figure, ((axes,),) = create_subplots(width_inches, _compute_height(labels.shape[1]))
    codes = labels.fillna(2).to_numpy().T
    colors = {"negative": _LIGHT_GRAY, "positive": get_color(0), "no sensor": "white"}
    _plot_categories(axes, codes, colors)
    set_category_labels(axes, "y", [" ".join(name) for name in labels.columns])
    counts = signals.groupby(conditions).size()
    set_category_labels(axes, "x", [f"{name} ({count})" for name, count in counts.items()])
    caption = (
        f"{len(signals)} signals in {len(counts)} conditions, by sensor and fault type, with each "
        "condition's signal count. A signal is positive only for faults in the bearing at its "
        "sensor's location."
    ) + paper.format_counterpart([experiment], "Figures 1 and 2")
    return ReportFigure(f"Dataset and labels: {format_datasets(experiment)}", caption, figure)


def plot_splits(experiment: ExperimentRuns) -> ReportFigure:
    (signals, all_splits), seeds = load_design(experiment), list(experiment.runs)[:_MAX_SPLITS]
    splits = dict(zip(map(str, seeds), all_splits, strict=False))
    distinct_count, x_label = len(set(map(tuple, splits.values()))), "Split"
    if experiment.settings["tune"] == "paper" or paper.find_reference(experiment):
        folds = PaperTuningSplitter().generate_splits(signals, FOLD_COUNT)
        splits |= dict(zip("ABC", folds, strict=True))
        x_label += " (A to C: tuning folds over all bearings)"
    subsets = pd.DataFrame(splits).groupby(qualify_names(signals, "condition")).agg(_merge_subsets)
    width_inches = COLUMN_INCHES if len(splits) <= _MAX_COLUMN_CELLS else PAGE_INCHES
    figure, ((axes,),) = create_subplots(width_inches, 0.3 + _compute_height(len(subsets)))
    colors = {TRAIN: _LIGHT_GRAY, TEST: get_color(0), BOTH: get_color(3), UNUSED: GRAY}
    _plot_categories(axes, subsets.map(list(colors).index).to_numpy(), colors)
    step = len(seeds) // 11 + 1
    ticks = [*range(0, len(seeds), step), *range(len(seeds), len(splits))]
    axes.set_xticks(np.add(ticks, 0.5), np.array(list(splits))[ticks])
    axes.set_xlabel(x_label)
    set_category_labels(axes, "y", list(subsets.index))
    caption = "The subset of each condition in each split."
    if distinct_count < len(seeds) and not experiment.protocol.leaky:
        caption += f" Only {distinct_count} distinct splits exist; they repeat with new seeds."
    caption += paper.format_counterpart([experiment], "Figure 3")
    return ReportFigure(f"Splits: {format_setup(experiment)}", caption, figure)


def _compute_height(row_count: int) -> float:
    return 0.5 + 0.125 * min(row_count, MAX_TICK_LABELS)


def _merge_subsets(subsets: pd.Series) -> str:
    used = set(subsets) - {UNUSED}
    return BOTH if len(used) > 1 else next(iter(used), UNUSED)


def _plot_categories(axes: Axes, codes: np.ndarray, colors: Mapping[str, Any]) -> None:
    """Draw a matrix of indices into `colors`, which maps legend labels to colors."""
    cmap = ListedColormap(list(colors.values()))
    gap = 0.8 if max(codes.shape) <= MAX_TICK_LABELS + FOLD_COUNT else 0
    axes.pcolormesh(codes, cmap=cmap, vmin=-0.5, vmax=cmap.N - 0.5, edgecolors="w", linewidth=gap)
    format_matrix_axes(axes)
    handles = [Patch(color=cmap(i), label=label) for i, label in enumerate(colors) if i in codes]
    axes.figure.legend(handles=handles, loc="outside lower center", ncols=4, columnspacing=1)
