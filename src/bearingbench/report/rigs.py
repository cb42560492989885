"""The model-by-rig table and heat map."""

import json
from collections.abc import Iterator

import numpy as np
import pandas as pd

from bearingbench.evaluation.experiment_runs import ExperimentRuns
from bearingbench.report.results import (
    Results,
    format_interval,
    format_percent,
    select_rows,
)
from bearingbench.report.style import ReportFigure, create_heat_map
from bearingbench.report.table import Score, Table

_TITLE = "Macro AUROC by model and rig"
_NOT_RUN = "not run"
_MEAN = "All rigs"
# The settings in which the experiments of one model differ.
_DATA_KEYS = {"dataset", "test_dataset", "protocol", "splits", "sampling", "healthy"}
_MAX_FIGURE_COLUMNS = 9
_BOLD_NOTE = "Bold: the best score of a column, leaky and optimistic scores excepted."
_NOTE = (
    "Within-rig: trained on the rig's other bearings. Cross-rig: trained only on other rigs. "
    "Pooled: trained on both. In parentheses is the 95% interval over bearings. It holds for "
    f"these rigs, and not for a new one. '{_MEAN}' weighs every rig alike."
)


def iter_rig_items(results: Results) -> Iterator[tuple[str, Table | ReportFigure]]:
    """Nothing, unless a model was scored on several rigs."""
    cells = pd.DataFrame([cell for e in results.ranking for cell in _iter_cells(results, e)])
    cells = cells[cells.groupby("model")["rig"].transform("nunique") > 1]
    if cells.empty:
        return
    # Pools with different members are different columns.
    is_ambiguous = cells.groupby(["rig", "kind"])["pool"].transform("nunique") > 1
    cells["kind"] = cells["kind"].mask(is_ambiguous, cells["kind"] + " (" + cells["pool"] + ")")
    cells["column"] = cells["rig"] + " " + cells["kind"]
    cells = cells.drop_duplicates(["model", "column"])
    rigs = list(cells["rig"].unique())
    by_rig = cells.sort_values("kind", ascending=False).sort_values(
        "rig", key=lambda names: names.map(rigs.index), kind="stable"
    )
    models = cells.drop_duplicates("model")
    order = {"index": models["model"], "columns": by_rig["column"].unique()}
    values, intervals, marks, eligible = (
        cells.pivot(index="model", columns="column", values=name)
        .reindex(**order)
        .set_axis(models["label"])
        for name in ("auroc", "interval", "mark", "may_be_best")
    )
    scores = values.map(format_percent) + marks.fillna("")
    texts = (scores + " (" + intervals + ")").fillna(_NOT_RUN)
    rows = [
        {"Model": label}
        | {name: Score(text) if is_eligible[name] else text for name, text in row.items()}
        for (label, row), (_, is_eligible) in zip(
            texts.iterrows(), (eligible.eq(True) & (len(models) > 1)).iterrows(), strict=True
        )
    ]
    caption = "Macro AUROC in percent by model and rig"
    yield "rigs", Table(_TITLE, rows, _NOTE + f" {_BOLD_NOTE}" * (len(models) > 1), caption)

    bounds = intervals.map(lambda text: str(text).replace(" to ", "-"))
    annotations = scores.map(lambda text: text.replace(" ", "\n")) + "\n" + bounds
    caption = _NOTE.replace("In parentheses", "Below a score")
    figure_count = -(-values.shape[1] // _MAX_FIGURE_COLUMNS)
    for names in map(list, np.array_split(values.columns.to_numpy(), figure_count)):
        shades, labels = values[names].to_numpy(), annotations[names].to_numpy()
        figure, _ = create_heat_map(shades, labels, list(values.index), names, (0.5, 1))
        yield "rigs", ReportFigure(_TITLE, caption, figure)


def _iter_cells(results: Results, experiment: ExperimentRuns) -> Iterator[dict[str, object]]:
    protocol, names = experiment.protocol, experiment.dataset_names
    kind = "cross-rig" if protocol.holds_out_rigs else protocol.name
    if protocol.name == "bearing-wise":
        kind = "pooled" if len(names) > 1 else "within-rig"
    settings = {key: value for key, value in experiment.settings.items() if key not in _DATA_KEYS}
    variants = [name for name in experiment.name.split("+")[1:] if name not in names]
    label = results.format_label(experiment)
    rows = select_rows(results.summary.rigs, experiment).to_dict("records")
    if len(rows) > 1:
        rows.insert(0, results.get_metrics(experiment) | {"rig": _MEAN})
    for row in rows:
        yield {
            "model": json.dumps(settings, default=str),
            "label": "+".join([experiment.name.split("+")[0], *variants])
            + " (given speed and geometry)" * experiment.uses_order_analysis,
            "mark": "".join(
                f" {mark}"
                for mark in ("simulated", "LEAKY", "optimistic", "partial")
                if mark in label.removeprefix(experiment.name)
            ),
            "may_be_best": results.may_be_best(experiment),
            "rig": row["rig"],
            "kind": kind,
            "pool": ", ".join(experiment.training_names),
            "auroc": row["macro_auroc"],
            "interval": format_interval(row["macro_low"], row["macro_high"]),
        }
