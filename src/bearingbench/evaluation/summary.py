"""Aggregation of runs into the tables that the report reads."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from itertools import chain, combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bearingbench.datasets.table import get_label_columns
from bearingbench.evaluation.bearing_statistics import (
    DetectorRuns,
    compute_leave_one_out_aurocs,
)
from bearingbench.evaluation.decisions import Row, average_decisions, sum_confusion
from bearingbench.evaluation.design import audit_design
from bearingbench.evaluation.experiment_runs import ExperimentRuns
from bearingbench.evaluation.rig_average import estimate_rig_average
from bearingbench.evaluation.run_records import COST_COLUMNS, summarize_records
from bearingbench.evaluation.run_scorer import RunScorer
from bearingbench.evaluation.scores import ANY_FAULT, TPR_GRID
from bearingbench.evaluation.uncertainty import (
    Estimate,
    compare_estimates,
    compute_interval,
    estimate_score,
)

AVERAGE = "average"
DECISION_METRICS = ("macro_f1", "macro_precision", "macro_recall", "exact_match")
EXTRA_METRICS = (*DECISION_METRICS, *COST_COLUMNS)


@dataclass(frozen=True)
class Summary:
    """Each table has an `experiment` column, and an empty one has no other.

    Fault detection is the fault named `ANY_FAULT`.
    """

    overall: pd.DataFrame
    """A row per experiment. Each of `EXTRA_METRICS` is NaN if unknown. `threshold_method` says how
    thresholds were selected; if it is empty, `f1_note` says why there are none and what to do."""
    scores: pd.DataFrame
    """A row per run and detector. `score_group` labels its location, and in a pool its rig."""
    rigs: pd.DataFrame
    """The macro AUROC of each tested rig."""
    curves: pd.DataFrame
    """Horizontally averaged ROC curves, per score group and for their `AVERAGE`."""
    boxes: pd.DataFrame
    """Quartiles of the logits per detector and condition, for featured experiments."""
    losses: pd.DataFrame
    costs: pd.DataFrame
    """The increase in macro AUROC when a bearing is removed from all test sets."""
    comparisons: pd.DataFrame
    decisions: pd.DataFrame
    """As `scores`, with `threshold`, `f1`, `precision` and `recall`. No rows without thresholds."""
    confusion: pd.DataFrame
    """`window_count` over all runs per `actual` and `predicted` class, such as `healthy` or
    `inner+ball`, and its `fraction` of the actual class. Pairs that never occur have no row."""
    noise: pd.DataFrame
    """A row per `snr` of `test_snr`, with `macro_auroc`, `macro_low` and `macro_high`."""

    def get_extra_metrics(self, experiment_name: str) -> dict[str, Any]:
        """The entries of metrics.json on decisions, cost and noise. Unknown values are None."""
        row = self.overall.set_index("experiment").loc[experiment_name]
        metrics: Row = {name: None if np.isnan(row[name]) else row[name] for name in EXTRA_METRICS}
        for name in ("parameter_count", "flops_per_window"):
            metrics[name] = metrics[name] and int(metrics[name])
        noise = self.noise[self.noise["experiment"] == experiment_name].to_dict("records")
        return metrics | {"auroc_by_snr": {f"{r['snr']:g}": r["macro_auroc"] for r in noise}}

    def save(self, directory: Path) -> None:
        for table in fields(self):
            getattr(self, table.name).to_parquet(directory / f"{table.name}.parquet")

    @classmethod
    def load(cls, directory: Path) -> "Summary":
        return cls(*(pd.read_parquet(directory / f"{table.name}.parquet") for table in fields(cls)))


def summarize_runs(experiments: Sequence[ExperimentRuns], threads: int = 1) -> Summary:
    with ThreadPoolExecutor(threads) as pool:
        results = list(pool.map(_summarize_experiment, experiments))
    tables: dict[str, list[Row]] = {table.name: [] for table in fields(Summary)}
    comparison_groups = defaultdict(list)
    for experiment, (experiment_tables, estimate) in zip(experiments, results, strict=True):
        for name, rows in experiment_tables.items():
            tables[name] += [{"experiment": experiment.name} | row for row in rows]
        score = experiment_tables["overall"][0]["macro_auroc"]
        comparison_groups[experiment.contest].append((score, experiment.name, estimate))
    for group in comparison_groups.values():
        tables["comparisons"] += _iter_comparison_rows(group)
    return Summary(*(pd.DataFrame(rows or {"experiment": []}) for rows in tables.values()))


def _summarize_experiment(experiment: ExperimentRuns) -> tuple[dict[str, list[Row]], Estimate]:
    """Its rows of each table, and the estimate by which it is compared with other experiments."""
    scorer = RunScorer(experiment)
    for seed, directory in experiment.runs.items():
        scorer.add_run(seed, directory)
    tables, diagnosis = scorer.tables, scorer.group_by_rig()
    detection = scorer.group_by_rig(detection=True)
    macro = estimate_rig_average(list(diagnosis.values()))
    detection_score = estimate_rig_average(list(detection.values())) if detection else None
    comparable_rigs = []
    for rig, detectors in diagnosis.items():
        estimate = estimate_score(detectors)
        tables["rigs"].append({"rig": rig} | _get_score_columns("macro", estimate))
        # One bearing in a class gives no variance, and would leave the other rigs without a test.
        comparable_rigs += [] if estimate.singleton_weight else [detectors]
    tables["curves"] += _iter_curve_rows(scorer.rocs)
    tables["costs"] += _iter_cost_rows(list(diagnosis.values()), macro.value, scorer.bearing_names)
    if scorer.featured_logits:
        tables["boxes"] += _iter_box_rows(pd.concat(scorer.featured_logits), scorer.signals)
    for snr in filter(lambda snr: snr is not None, scorer.statistics):
        noisy = estimate_rig_average(list(scorer.group_by_rig(snr).values()))
        tables["noise"].append({"snr": snr} | _get_score_columns("macro", noisy))
    overall = (
        _get_score_columns("macro", macro)
        | _get_score_columns("detection", detection_score)
        | _compute_run_columns(pd.DataFrame(tables["scores"]))
        | audit_design(experiment)
        | summarize_records(experiment, scorer.records)
        | dict.fromkeys(DECISION_METRICS, np.nan)
    )
    decisions, confusion = tables.pop("decisions", []), pd.DataFrame(tables.pop("confusion", []))
    if not overall["f1_note"]:
        overall |= average_decisions(pd.DataFrame(decisions), confusion)
        tables |= {"decisions": decisions, "confusion": sum_confusion(confusion)}
    tables["overall"].append(overall)
    return tables, estimate_rig_average(comparable_rigs) if comparable_rigs else macro


def _iter_curve_rows(rocs: dict[tuple[str, str], list[np.ndarray]]) -> Iterator[Row]:
    all_locations: dict[tuple[str, str], list[np.ndarray]] = defaultdict(list)
    for (_, fault), curves in rocs.items():
        all_locations[AVERAGE, fault] += curves
    for (location, fault), curves in (rocs | all_locations).items():
        points = zip(TPR_GRID, np.mean(curves, axis=0), np.std(curves, axis=0), strict=True)
        for tpr, fpr, spread in points:
            yield {
                "score_group": location,
                "fault": fault,
                "tpr": tpr,
                "fpr": fpr,
                "spread": spread,
            }


def _iter_cost_rows(
    rigs: Sequence[Sequence[DetectorRuns]], macro_auroc: float, bearing_names: np.ndarray
) -> Iterator[Row]:
    by_rig = [np.mean(list(map(compute_leave_one_out_aurocs, rig)), axis=0) for rig in rigs]
    costs, detectors = np.mean(by_rig, axis=0) - macro_auroc, chain(*rigs)
    is_tested = np.any([run.pair_fractions for runs in detectors for run in runs.values()], (0, 1))
    for name, cost in zip(bearing_names[is_tested], costs[is_tested], strict=True):
        yield {"bearing": name, "cost": cost}


def _iter_box_rows(logits: pd.DataFrame, signals: pd.DataFrame) -> Iterator[Row]:
    """`logits` has a column per fault type, and is indexed by signal."""
    box_indices = signals.groupby(["rig", "location", "condition"]).ngroup().to_numpy()
    for _, windows in logits.groupby(box_indices[logits.index]):
        signal = signals.loc[windows.index[0]]
        for fault, label in zip(logits, get_label_columns(logits), strict=True):
            quartiles = np.quantile(windows[fault], [0, 0.25, 0.5, 0.75, 1])
            yield {
                "score_group": f"{signal['prefix'][:-1]} {signal['location']}".strip(),
                "fault": fault,
                "condition": signal["condition"],
                "positive": bool(signal[label]),
                **dict(zip(("whislo", "q1", "med", "q3", "whishi"), quartiles, strict=True)),
            }


def _get_score_columns(prefix: str, estimate: Estimate | None) -> Row:
    value, low, high = (estimate.value, *compute_interval(estimate)) if estimate else [np.nan] * 3
    return {f"{prefix}_auroc": value, f"{prefix}_low": low, f"{prefix}_high": high}


def _compute_run_columns(scores: pd.DataFrame) -> Row:
    diagnosis = scores[scores["fault"] != ANY_FAULT]
    means = diagnosis.groupby(["rig", "location", "fault"])[["auroc", "recording_auroc"]].mean()
    by_run = diagnosis.groupby(["seed", "rig"])["auroc"].mean()
    return {
        "detector_spread": means["auroc"].std(ddof=0),
        "run_spread": by_run.groupby("seed").mean().std(),
        "recording_auroc": means["recording_auroc"].groupby("rig").mean().mean(),
    }


def _iter_comparison_rows(estimates: Iterable[tuple[float, str, Estimate]]) -> Iterator[Row]:
    """All pairs of (score, name, estimate) from identical splits, the higher score first."""
    pairs = list(combinations(sorted(estimates, key=lambda item: -item[0]), 2))
    for (_, first_name, first), (_, second_name, second) in pairs:
        comparison = compare_estimates(first, second, len(pairs))
        yield {"experiment": first_name, "other": second_name, **comparison._asdict()}
