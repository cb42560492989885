"""A summary together with its experiments, and the text formatting of both."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from bearingbench.datasets.pool import list_names
from bearingbench.evaluation.experiment_runs import ExperimentRuns
from bearingbench.evaluation.scores import ANY_FAULT
from bearingbench.evaluation.summary import Summary


@dataclass(frozen=True)
class Results:
    experiments: Sequence[ExperimentRuns]
    summary: Summary

    def get_metrics(self, experiment: ExperimentRuns) -> dict[str, Any]:
        return self._metrics[experiment.name]

    @cached_property
    def _metrics(self) -> dict[str, dict[str, Any]]:
        return {row["experiment"]: row for row in self.summary.overall.to_dict("records")}

    def is_leaky(self, experiment: ExperimentRuns) -> bool:
        return self.get_metrics(experiment)["leaky"]

    def may_be_best(self, experiment: ExperimentRuns) -> bool:
        """Whether no test bearing influenced the model."""
        return not self.is_leaky(experiment) and experiment.settings["tune"] != "paper"

    def format_label(self, experiment: ExperimentRuns) -> str:
        """Return the experiment's name with the qualifiers that must accompany its score."""
        qualifiers = {
            "simulated": experiment.simulated,
            "LEAKY": self.is_leaky(experiment),
            "optimistic": experiment.settings["tune"] == "paper",
            "partial": len(experiment.runs) < experiment.planned,
            "given speed and geometry": experiment.uses_order_analysis,
        }
        suffix = ", ".join(qualifier for qualifier, applies in qualifiers.items() if applies)
        return f"{experiment.name} ({suffix})" if suffix else experiment.name

    def sort_by_score(self, experiments: Sequence[ExperimentRuns]) -> list[ExperimentRuns]:
        return sorted(experiments, key=lambda e: -self.get_metrics(e)["macro_auroc"])

    @cached_property
    def ranking(self) -> list[ExperimentRuns]:
        """Grouped by identical splits with leaky ones last, then by descending score."""
        groups = [e.contest for e in self.experiments]
        by_score = self.sort_by_score(self.experiments)
        return sorted(by_score, key=lambda e: (self.is_leaky(e), groups.index(e.contest)))

    @cached_property
    def lead(self) -> ExperimentRuns:
        """The study's own result: the first featured experiment that is not leaky, or the best."""
        featured = (e for e in self.experiments if e.featured and not self.is_leaky(e))
        return next(featured, self.ranking[0])

    def list_competitors(self, experiment: ExperimentRuns) -> list[ExperimentRuns]:
        """The experiments with the same splits, `experiment` included, by descending score."""
        return [other for other in self.ranking if other.contest == experiment.contest]

    def compute_macro_roc(self, experiment: ExperimentRuns) -> pd.DataFrame:
        """`fpr` by `tpr`, averaged over detectors and then rigs, as is the macro AUROC."""
        rigs = select_rows(self.summary.scores, experiment)[["score_group", "rig"]]
        curves = select_rows(self.summary.curves, experiment, detection=False)
        by_rig = curves.merge(rigs.drop_duplicates()).groupby(["experiment", "tpr", "rig"])["fpr"]
        return by_rig.mean().groupby(["experiment", "tpr"]).mean().reset_index()


def group_experiments[Key](
    experiments: Iterable[ExperimentRuns], describe: Callable[[ExperimentRuns], Iterable[Key]]
) -> dict[Key, list[ExperimentRuns]]:
    """The experiments for which `describe` yields each key, in the order of first occurrence."""
    groups = defaultdict(list)
    for experiment in experiments:
        for key in describe(experiment):
            groups[key].append(experiment)
    return groups


def group_statements(
    experiments: Sequence[ExperimentRuns], describe: Callable[[ExperimentRuns], Iterable[str]]
) -> list[tuple[str, str]]:
    """Each sentence once, with the names of the experiments that it applies to."""
    return [
        (text, "all experiments" if len(group) == len(experiments) else format_names(group))
        for text, group in group_experiments(experiments, describe).items()
    ]


def format_statements(
    experiments: Sequence[ExperimentRuns], describe: Callable[[ExperimentRuns], Iterable[str]]
) -> str:
    statements = group_statements(experiments, describe)
    return " ".join(f"{text.rstrip('.')} ({names})." for text, names in statements)


def format_names(experiments: Iterable[ExperimentRuns]) -> str:
    return ", ".join(experiment.name for experiment in experiments)


def select_rows(
    table: pd.DataFrame, experiment: ExperimentRuns, *, detection: bool | None = None
) -> pd.DataFrame:
    """Filter a summary table. `detection` keeps only (True) or drops (False) `ANY_FAULT` rows."""
    rows = table[table["experiment"] == experiment.name]
    return rows if detection is None else rows[(rows["fault"] == ANY_FAULT) == detection]


def format_datasets(experiment: ExperimentRuns) -> str:
    training, test = (
        ", ".join(list_names(experiment.settings[key])) for key in ("dataset", "test_dataset")
    )
    return f"{training} to {test}" if test else training


def format_setup(experiment: ExperimentRuns) -> str:
    ratio = " 1:2" if experiment.protocol.ratio == "1:2" else ""
    sampling = ", balanced" if experiment.protocol.balanced else ""
    channels = ", selected channels" if experiment.settings.get("channels") else ""
    return f"{format_datasets(experiment)}, {experiment.protocol.name}{ratio}{sampling}{channels}"


def format_scope(experiments: Sequence[ExperimentRuns]) -> str:
    """The end of a caption: the data and the protocol, as far as all `experiments` share them."""
    for format_shared in (format_setup, format_datasets):
        if len(texts := set(map(format_shared, experiments))) == 1:
            return f" ({texts.pop()})"
    return ""


def format_options(options: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={_format_value(value)}" for name, value in options.items())


def _format_value(value: Any) -> str:
    """Containers in YAML's flow style, as in params.yaml."""
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{key}: {_format_value(item)}' for key, item in value.items())}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_format_value, value))}]"
    return str(value)


def format_percent(value: float, deviation: float = math.nan) -> str:
    if math.isnan(value):
        return "n/a"
    return f"{100 * value:.1f}" + ("" if math.isnan(deviation) else f" ± {100 * deviation:.1f}")


def format_detection(metrics: dict[str, Any]) -> str:
    suffix = " (no healthy training signal)" if metrics["lacks_healthy_training"] else ""
    return format_percent(metrics["detection_auroc"]) + suffix


def format_interval(low: float, high: float) -> str:
    return "n/a" if math.isnan(low) else f"{format_percent(low)} to {format_percent(high)}"
