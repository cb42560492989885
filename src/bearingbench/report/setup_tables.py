"""The tables of how scores were obtained: the splits' overlap, the settings and the cost."""

import math

from bearingbench.evaluation.design import load_design
from bearingbench.evaluation.experiment_runs import ExperimentRuns
from bearingbench.protocols.audit import audit_split
from bearingbench.report import paper
from bearingbench.report.experiment_table import build_experiment_table, format_score
from bearingbench.report.results import Results, format_options, format_setup
from bearingbench.report.score_tables import format_seconds
from bearingbench.report.table import Table

COST_NOTE = (
    "Latency is the median time from one window's samples to its logits, on the training device. "
    "FLOPs are those of the network's forward pass, without the representation. Seconds per run "
    "are for one split, without start-up."
)
_ORIGINS = {
    False: "fixed in advance",
    True: "tuning per split; the most frequent selection is shown",
    "paper": "tuning on all bearings",
}
_OPTIONAL_KEYS = ("weights", "channels", "seed", "per_location")


def build_audit_table(results: Results) -> Table:
    rows = []
    for experiment in {format_setup(e): e for e in results.ranking}.values():
        signals, splits = load_design(experiment)
        findings = audit_split(signals, splits[0])
        cells = {finding.kind.capitalize(): str(len(finding.shared)) for finding in findings}
        cells["Samples"] = "none" if cells["Samples"] == "0" else "shared"
        rows.append({"Data and split": format_setup(experiment)} | cells)
    note = "The numbers that both subsets of each protocol's first split contain."
    if any(row["Healthy bearings"] != "0" == row["Faulty bearings"] for row in rows):
        note += (
            " A shared healthy bearing is mounted beside faulty ones of both subsets; the protocol"
            " side-disjoint shares none."
        )
    return Table("Overlap between the training and test sets", rows, note)


def build_settings_table(results: Results) -> Table:
    rows = []
    for experiment in results.experiments:
        settings = paper.resolve_settings(experiment)
        values = [f"{settings[k]:g}" if settings["network"] else "" for k in paper.HYPERPARAMETERS]
        others = paper.get_changed_training_settings(settings)
        others |= {key: settings[key] for key in _OPTIONAL_KEYS if settings.get(key)}
        if settings["train_fraction"] < 1:
            others["train_fraction"] = settings["train_fraction"]
        row = {
            "Experiment": results.format_label(experiment),
            "Model": settings["network"] or settings["estimator"] or "external",
            "Input": f"{settings['representation'] or 'windows'}, {settings['window']} samples",
            **dict(zip(("Batch", "Learning rate", "Epochs"), values, strict=True)),
            "Options": format_options(settings["options"]),
            "Other settings": format_options(others),
            "Chosen by": _ORIGINS[settings["tune"]],
        }
        rows.append(row)
    note = ""
    if any(experiment.settings["network"] for experiment in results.experiments):
        note = (
            "Unless stated otherwise, a network is trained with Adam at a constant learning rate "
            "on the binary cross-entropy, without weight decay or augmentation."
        )
    return Table("Settings used", rows, note, "Models and their training settings")


def build_cost_table(results: Results) -> Table:
    def format_cells(experiment: ExperimentRuns) -> dict[str, str]:
        metrics = results.get_metrics(experiment)
        return {
            "Macro AUROC": format_score(metrics["macro_auroc"]),
            "Parameters": _format_known(metrics["parameter_count"], ",.0f"),
            "FLOPs per window": _format_known(metrics["flops_per_window"], ",.0f"),
            "Latency (ms)": _format_known(metrics["latency_ms"], ",.2f"),
            "Seconds per run": format_seconds(metrics["seconds"]),
            "Trained on": metrics["devices"],
        }

    return build_experiment_table(
        results,
        results.ranking,
        format_cells,
        title="Cost",
        caption="Macro AUROC in percent, and computational cost",
        note=f"{COST_NOTE} An empty cell was not measured.",
    )


def _format_known(value: float, specification: str) -> str:
    return "" if math.isnan(value) else format(value, specification)
