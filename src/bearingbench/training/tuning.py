"""Selecting hyperparameters, and a number of epochs, from validation folds."""

import json
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, mode
from typing import Any

from bearingbench.errors import UserError
from bearingbench.storage.runs import read_record

Candidates = Sequence[dict[str, Any]]


def select_hyperparameters(
    candidates: Candidates,
    folds: Sequence[Sequence[Path]],
    directory: Path,
    folds_per_split: int | None = None,
) -> None:
    """`folds` lists each candidate's runs. Without `folds_per_split`, one selection serves all.

    With it, each outer split selects from its own folds only. The top level of the result then
    describes the search for the report, and trains nothing.
    """
    scores = [[read_record(run)["scores"] for run in runs] for runs in folds]
    if folds_per_split is None:
        result = _select_best(candidates, scores)
    else:
        splits = [
            _select_best(candidates, [runs[start : start + folds_per_split] for runs in scores])
            for start in range(0, len(scores[0]), folds_per_split)
        ]
        most_frequent = json.loads(mode(json.dumps(split["chosen"]) for split in splits))
        trials = _average_folds(candidates, scores)
        result = {"chosen": most_frequent, "trials": trials, "splits": splits}
    (directory / "choice.json").write_text(json.dumps(result, indent=1))


def read_tuning_result(directory: Path) -> dict[str, Any]:
    return json.loads((directory / "choice.json").read_text())


def _average_folds(candidates: Candidates, scores: list[list[list[float]]]) -> list[dict[str, Any]]:
    """An epoch counts only if every fold reached it without diverging."""
    return [
        {"cell": candidate, "scores": [fmean(epoch) for epoch in zip(*runs, strict=False)]}
        for candidate, runs in zip(candidates, scores, strict=True)
    ]


def _select_best(candidates: Candidates, scores: list[list[list[float]]]) -> dict[str, Any]:
    """The best mean over the folds wins; a tie goes to the earlier candidate and epoch."""
    trials = _average_folds(candidates, scores)
    scored_epochs = [
        (score, index, epoch)
        for index, trial in enumerate(trials)
        for epoch, score in enumerate(trial["scores"], start=1)
    ]
    if not scored_epochs:
        raise UserError(
            "Every candidate of the tuning grid diverged. Lower `tuning.learning_rates`."
        )
    score, index, epoch = max(scored_epochs, key=lambda item: item[0])
    selected = candidates[index] | ({"epochs": epoch} if "epochs" in candidates[index] else {})
    return {"cell": index, "chosen": selected, "score": score, "trials": trials}
