"""The machine-readable results: metrics.json, runs.csv, and the data of `dvc plots`."""

import json
import math
from pathlib import Path

from bearingbench.evaluation.scores import ANY_FAULT
from bearingbench.report.results import Results, select_rows
from bearingbench.storage.spreadsheet import write_csv

_METRICS = ("macro_auroc", "macro_low", "macro_high", "detection_auroc", "detection_low",
            "detection_high", "recording_auroc", "detector_spread", "run_spread")  # fmt: skip


def write_exports(results: Results, directory: Path) -> None:
    records = {}
    for experiment in results.experiments:
        metrics = results.get_metrics(experiment)
        rigs = select_rows(results.summary.rigs, experiment)
        records[experiment.name] = {
            **{name: None if math.isnan(metrics[name]) else metrics[name] for name in _METRICS},
            **results.summary.get_extra_metrics(experiment.name),
            "auroc_by_rig": dict(zip(rigs["rig"], rigs["macro_auroc"], strict=True)),
            "runs": metrics["runs"],
            "protocol": experiment.protocol.name,
            "leaky": results.is_leaky(experiment),
            "simulated": experiment.simulated,
        }
    (directory / "metrics.json").write_text(json.dumps(records, indent=1) + "\n")

    scores = results.summary.scores
    runs = scores[scores["fault"] != ANY_FAULT].drop(columns=["recording_auroc", "score_group"])
    if len({name for e in results.experiments for name in e.dataset_names}) == 1:
        runs = runs.drop(columns="rig")
    for flag in ("leaky", "simulated"):
        runs[flag] = [records[name][flag] for name in runs["experiment"]]
    write_csv(runs, directory / "runs.csv")

    (directory / "plots").mkdir()
    labels = {
        experiment.name: results.format_label(experiment) for experiment in results.experiments
    }
    featured = next((e for e in results.experiments if e.featured), results.experiments[0])
    roc = results.compute_macro_roc(featured)
    macro_scores = results.summary.overall[["experiment", "macro_auroc"]]
    for name, table in (("roc", roc), ("scores", macro_scores)):
        labeled = table.assign(experiment=table["experiment"].map(labels))
        write_csv(labeled, directory / "plots" / f"{name}.csv")
