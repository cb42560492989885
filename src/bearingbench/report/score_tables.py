"""The tables of AUROC scores and of their comparisons."""

import math
from collections.abc import Sequence

import numpy as np

from bearingbench.evaluation.experiment_runs import ExperimentRuns
from bearingbench.evaluation.summary import AVERAGE
from bearingbench.evaluation.uncertainty import CONFIDENCE
from bearingbench.report import paper
from bearingbench.report.experiment_table import build_experiment_table, format_score
from bearingbench.report.results import (
    Results,
    format_detection,
    format_interval,
    format_percent,
    format_scope,
    select_rows,
)
from bearingbench.report.table import Score, Table

TARGET_TPR = 0.9
HIGHEST = "highest"
DETECTOR_TITLE = "Scores per detector"
SHARED_NOISE_NOTE = "Models with the same channels and sample rate get the same noise."


def build_leaderboard(results: Results) -> Table:
    def format_cells(experiment: ExperimentRuns) -> dict[str, str]:
        metrics, published = results.get_metrics(experiment), paper.find_reference(experiment)
        return {
            "Macro AUROC": format_score(metrics["macro_auroc"]),
            "95% interval": format_interval(metrics["macro_low"], metrics["macro_high"]),
            "Reference": f"{published['macro']:.1f}" if published else "",
            "Against the best": compare_with_best(results, experiment),
            "Per recording": format_score(metrics["recording_auroc"]),
            "Fault detection": Score(format_detection(metrics)),
            "Runs": str(metrics["runs"]),
            "Seconds per run": format_seconds(metrics["seconds"]),
        }

    return build_experiment_table(
        results,
        results.ranking,
        format_cells,
        title="Leaderboard",
        caption="Macro AUROC in percent, with 95% intervals over bearings",
        note="Scores are comparable only under the same data and split. The interval allows for "
        "new test and training bearings; a perfect score gets a lower bound. Per recording, a "
        "signal is scored by its mean logit.",
        quotes_paper=any(map(paper.find_reference, results.experiments)),
    )


def format_seconds(seconds: float) -> str:
    return "" if math.isnan(seconds) else f"{seconds:.{1 if seconds >= 1 else 2}f}"


def compare_with_best(results: Results, experiment: ExperimentRuns) -> str:
    """Compare with the best experiment that has identical splits; empty if there is no other."""
    best, *others = results.list_competitors(experiment)
    if best is experiment:
        return HIGHEST if others else ""
    pairs = select_rows(results.summary.comparisons, best)
    return _format_verdict(
        *pairs.set_index("other").loc[experiment.name, ["p_value", "difference"]]
    )


def _format_verdict(p_value: float, difference: float) -> str:
    if math.isnan(p_value):
        return "too few bearings tested; more splits may help"
    direction = "lower" if difference > 0 else "higher"
    return direction if p_value < 1 - CONFIDENCE else "no significant difference"


def build_detector_table(
    results: Results,
    experiments: Sequence[ExperimentRuns],
    title: str = "",
    averages: bool = False,
) -> Table:
    """`title` is that of a suite's table. `averages` adds each fault's mean over locations."""

    def format_cells(experiment: ExperimentRuns) -> dict[str, str]:
        metrics = results.get_metrics(experiment)
        scores = select_rows(results.summary.scores, experiment, detection=False)
        aurocs = scores.groupby(["score_group", "fault"], sort=False)["auroc"]
        means, deviations = aurocs.mean(), aurocs.std()
        cells = {"Runs": str(metrics["runs"])}
        cells["Macro"] = format_score(metrics["macro_auroc"], metrics["detector_spread"])
        for key, mean, deviation in zip(means.index, means, deviations, strict=True):
            cells[" ".join(key)] = format_score(mean, deviation)
        if averages and scores["location"].nunique() > 1 == scores["rig"].nunique():
            for fault, by_location in means.groupby("fault", sort=False):
                cells[f"Average {fault}"] = format_score(by_location.mean(), by_location.std())
        return cells

    return build_experiment_table(
        results,
        experiments,
        format_cells,
        title=title or DETECTOR_TITLE + format_scope(experiments),
        caption=f"{title}: " * bool(title) + "AUROC in percent per sensor location and fault type",
        note="AUROC is taken over windows. For a detector, ± is the standard deviation over runs; "
        "for the macro score it is the standard deviation of the detectors' means.",
        format_reference=_format_published_cells,
    )


def _format_published_cells(experiment: ExperimentRuns) -> dict[str, str]:
    published = paper.find_reference(experiment)
    cells = {
        key.replace("macro", "Macro"): f"{mean:.1f} ± {published[f'{key} sd']:.1f}"
        for key, mean in published.items()
        if f"{key} sd" in published
    }
    label = f"{experiment.name}, published reference"
    return cells and {"Experiment": label, "Runs": str(paper.SPLIT_COUNT)} | cells


def build_operating_point_table(results: Results, experiment: ExperimentRuns) -> Table:
    curves = select_rows(results.summary.curves, experiment)
    points = curves[np.isclose(curves["tpr"], TARGET_TPR)]
    rows = [
        {"Location": str(location)}
        | {point.fault: format_percent(point.fpr, point.spread) for point in group.itertuples()}
        for location, group in points.groupby("score_group", sort=False)
        if location != AVERAGE or points["score_group"].nunique() > 2
    ]
    title = f"False positive rate at {TARGET_TPR:.0%} true positive rate"
    note = "In percent, from the averaged ROC curves; ± is the standard deviation over runs."
    return Table(f"{title}: {results.format_label(experiment)}", rows, note)


def build_detection_table(results: Results) -> Table:
    has_same_data = len({e.dataset_names for e in results.experiments}) == 1
    references = {
        experiment.name: {"Reference": f"{score:.1f}"}
        for experiment in results.experiments
        if not math.isnan(score := paper.find_reference(experiment).get("detection", math.nan))
    }

    def format_cells(experiment: ExperimentRuns) -> dict[str, str]:
        metrics = results.get_metrics(experiment)
        cells = {
            "AUROC": Score(format_detection(metrics)),
            "95% interval": format_interval(metrics["detection_low"], metrics["detection_high"]),
        }
        scores = select_rows(results.summary.scores, experiment, detection=True)
        for location, aurocs in scores.groupby("score_group")["auroc"] if has_same_data else ():
            cells[f"{location} AUROC"] = format_score(aurocs.mean(), aurocs.std())
        return cells | references.get(experiment.name, {})

    return build_experiment_table(
        results,
        results.ranking,
        format_cells,
        title="Fault detection",
        caption="AUROC in percent for the detection of any fault",
        note="Detection of any fault at a location, from the mean of the fault probabilities.",
        quotes_paper=bool(references),
    )


def build_noise_table(results: Results, experiments: Sequence[ExperimentRuns]) -> Table:
    levels = sorted(set(results.summary.noise["snr"]), reverse=True)

    def format_cells(experiment: ExperimentRuns) -> dict[str, str]:
        scores = select_rows(results.summary.noise, experiment).set_index("snr")["macro_auroc"]
        clean = format_score(results.get_metrics(experiment)["macro_auroc"])
        cells: dict[str, str] = {"No noise": clean}
        for snr in levels:
            cells[f"SNR {snr:g} dB"] = format_score(scores.get(snr, math.nan))
        return cells

    return build_experiment_table(
        results,
        experiments,
        format_cells,
        title="Robustness to noise",
        caption="Macro AUROC in percent by signal-to-noise ratio of the test signals",
        note=f"White noise is added to the test signals only. {SHARED_NOISE_NOTE}",
    )


def build_comparison_table(results: Results) -> Table:
    labels = {
        experiment.name: results.format_label(experiment) for experiment in results.experiments
    }
    rows = []
    for pair in results.summary.comparisons.itertuples():
        p_value = "< 0.001" if pair.p_value < 0.001 else f"{pair.p_value:.3f}"
        # With few bearings the t interval exceeds the range of a difference of two AUROCs.
        bounds = max(pair.difference - pair.margin, -1), min(pair.difference + pair.margin, 1)
        row = {
            "Experiment": labels[pair.experiment],
            "Compared with it": labels[pair.other],
            "Difference": format_percent(pair.difference),
            "95% interval": format_interval(*bounds),
            "p": "n/a" if math.isnan(pair.p_value) else p_value,
            "Verdict": _format_verdict(pair.p_value, pair.difference),
        }
        rows.append(row)
    note = (
        "Differences in macro AUROC on identical splits. Intervals and p values treat the bearing "
        "as the sampling unit, and are Bonferroni-corrected for all pairs that share those splits."
    )
    if results.summary.rigs["experiment"].duplicated().any():
        note += " A rig with a single bearing in a class is left out of them."
    caption = "Pairwise differences in macro AUROC, in percentage points"
    caption += format_scope(results.experiments)
    return Table("Pairwise comparisons", rows, note, caption, key_column_count=2)


def build_influence_table(results: Results) -> Table:
    columns = ("First", "Second", "Third")

    def format_cells(experiment: ExperimentRuns) -> dict[str, str]:
        top = select_rows(results.summary.costs, experiment).nlargest(len(columns), "cost")
        cells = [f"{r.bearing} ({100 * r.cost:.1f})" for r in top.itertuples() if r.cost >= 5e-4]
        return {columns[0]: "none"} | dict(zip(columns, cells, strict=False))

    return build_experiment_table(
        results,
        results.ranking,
        format_cells,
        title="Bearings that lower the score most",
        caption="Test bearings that lower the macro AUROC most",
        note="In parentheses: the increase in macro AUROC if that bearing is not tested.",
    )
