"""What the records of an experiment's runs state: time, cost, devices and threshold method."""

import math
import shlex
from collections.abc import Sequence
from statistics import median_low
from typing import Any

from bearingbench.evaluation.experiment_runs import ExperimentRuns

Record = dict[str, Any]
COST_COLUMNS = ("parameter_count", "flops_per_window", "latency_ms")


def summarize_records(experiment: ExperimentRuns, records: Sequence[Record]) -> dict[str, Any]:
    cost: Record = next((record["cost"] for record in records if "cost" in record), {})
    methods = {method for record in records for method in record.get("threshold_methods", ())}
    note = _explain_missing_thresholds(experiment, records)
    return {
        "runs": len(records),
        "seconds": compute_typical_seconds(records),
        "devices": "; ".join(sorted({f"{r['device']}, {r['method']}" for r in records})),
        **{name: float(cost.get(name, math.nan)) for name in COST_COLUMNS},
        "threshold_method": "" if note else "; ".join(sorted(methods)),
        "f1_note": note,
    }


def compute_typical_seconds(records: Sequence[Record]) -> float:
    """The median of the runs that did not include a job's start-up, or else the shortest run."""
    timed = [record for record in records if record["seconds"] is not None]
    if warm := [record["seconds"] for record in timed if not record.get("includes_warm_up")]:
        return float(median_low(warm))
    return float(min((record["seconds"] for record in timed), default=math.nan))


def _explain_missing_thresholds(experiment: ExperimentRuns, records: Sequence[Record]) -> str:
    if not (count := sum("thresholds" not in record for record in records)):
        return ""
    subject = f"No F1, because {count} of {len(records)} runs"
    if experiment.settings.get("external"):
        return f"{subject} have no thresholds. Pass `thresholds` to `Benchmark.submit`."
    return (
        f"{subject} are from a release that selected no thresholds. To retrain them, run "
        f"`bearingbench prune --experiment {shlex.quote(experiment.name)} --yes` and then the "
        "pipeline."
    )
