"""Limits of an experiment's data and splits, which the report states beside its scores."""

from collections.abc import Iterator

from bearingbench.evaluation.design import load_design
from bearingbench.evaluation.experiment_runs import ExperimentRuns
from bearingbench.report import paper
from bearingbench.report.results import Results

_MAX_LISTED_BEARINGS = 8


def iter_caveats(results: Results, experiment: ExperimentRuns) -> Iterator[str]:
    metrics = results.get_metrics(experiment)
    if experiment.protocol.leaky:
        yield "LEAKY: the split is intentionally leaky. Its two subsets share faulty bearings."
    elif shared := metrics["shared_bearings"].splitlines():
        names = ", ".join(shared[:_MAX_LISTED_BEARINGS])
        advice = " If these are different machines, give each dataset its own `rig`."
        yield (
            f"LEAKY: {len(shared)} bearings are in both the training and test sets ({names})."
            + (advice if experiment.settings["test_dataset"] else "")
        )
    if experiment.settings["tune"] == "paper":
        yield "The score is optimistic: `tune: paper` selects on folds that hold the test bearings."
    if len(experiment.runs) < experiment.planned:
        yield f"Only {len(experiment.runs)} of {experiment.planned} runs have finished."
    if experiment.settings["external"]:
        yield "The logits were submitted externally, so their training could not be checked."
    if not paper.find_reference(experiment):  # Otherwise these are among its deviations.
        yield from (f"CWRU: {text}" for text in paper.iter_data_deviations(experiment))
    if metrics["lacks_healthy_training"]:
        yield "No healthy signal is trained on, so the fault detection score may be near chance."
    signals, _ = load_design(experiment)
    for rate, rows in signals[signals["original_rate"] > signals["rate"]].groupby("rate"):
        removed = rows["removed_power"]
        yield (
            f"{len(rows)} of {len(signals)} signals are resampled to {rate:g} Hz, from up to "
            f"{rows['original_rate'].max():g} Hz. That removes {removed.mean():.1%} "
            f"of their power on average, and up to {removed.max():.1%}."
        )
