"""A study's scores and logits as DataFrames, for analyses that the report does not make."""

import logging
from contextlib import chdir
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from bearingbench.errors import UserError, suggest_name
from bearingbench.evaluation.decisions import get_thresholds
from bearingbench.evaluation.run_scorer import read_verified_run
from bearingbench.evaluation.scores import ANY_FAULT
from bearingbench.evaluation.summary import Summary, summarize_runs
from bearingbench.pipeline.migrate import prepare_plan
from bearingbench.pipeline.partial import list_finished_runs
from bearingbench.storage.runs import read_noisy_logits
from bearingbench.study.loading import PARAMS, load_last_settings, load_settings
from bearingbench.study.state import State

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class StudyResults:
    metrics: pd.DataFrame
    """A row per experiment, indexed by its name."""
    scores: pd.DataFrame
    """A row per experiment, seed and detector."""
    confusion: pd.DataFrame
    noise: pd.DataFrame
    comparisons: pd.DataFrame
    _runs: dict[str, dict[int, Path]] = field(repr=False)

    @cached_property
    def logits(self) -> pd.DataFrame:
        """Those of all experiments."""
        return pd.concat(map(self.read_logits, self._runs), ignore_index=True)

    def read_logits(self, experiment: str, snr: float | None = None) -> pd.DataFrame:
        """A row per seed and test window. `snr` selects the logits at one level of `test_snr`."""
        if experiment not in self._runs:
            suggestion = suggest_name(experiment, self._runs)
            raise UserError(f"These results have no experiment '{experiment}'. {suggestion}")
        tables = []
        for seed, directory in self._runs[experiment].items():
            record, logits = read_verified_run(directory)
            if snr is not None:
                if snr not in (noisy := read_noisy_logits(directory)):
                    raise UserError(
                        f"The `test_snr` of '{experiment}' is {list(noisy)}, without {snr}."
                    )
                logits = logits.assign(**noisy[snr])
            if "thresholds" in record:
                thresholds = get_thresholds(logits, record["thresholds"])
                logits = logits.join(thresholds.add_prefix("threshold_"))
            logits.insert(0, "seed", seed)
            logits.insert(0, "experiment", experiment)
            tables.append(logits)
        return pd.concat(tables, ignore_index=True)


def load_results(directory: str | Path = ".", **settings: Any) -> StudyResults:
    """The finished runs of the study's last pipeline run.

    With keywords, such as `only=["orders"]`, those of params.yaml under these overrides.
    """
    if not Path(directory, PARAMS).is_file():
        raise UserError(
            f"There is no {PARAMS} in {Path(directory).absolute()}. Name a study directory."
        )
    with chdir(directory):
        last_settings = None if settings else load_last_settings()
        plan = prepare_plan(last_settings or load_settings(settings), adopt_renamed=False)
        experiments, unfinished = list_finished_runs(state := State(plan))
        if unfinished:
            _logger.warning("These experiments are unfinished: %s.", "; ".join(unfinished))
        is_summarized = plan.summary in state.done
        summary = (
            Summary.load(plan.summary.directory) if is_summarized else summarize_runs(experiments)
        )
        runs = {
            item.name: {seed: run.absolute() for seed, run in item.runs.items()}
            for item in experiments
        }
    scores = summary.scores[summary.scores["fault"] != ANY_FAULT].reset_index(drop=True)
    if len(summary.decisions):
        scores = scores.merge(summary.decisions, how="left")
    metrics = summary.overall.set_index("experiment")
    return StudyResults(
        metrics, scores, summary.confusion, summary.noise, summary.comparisons, runs
    )
