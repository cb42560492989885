"""Reading an experiment's runs one at a time, and scoring each of their detectors."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bearingbench.datasets.pool import list_names
from bearingbench.datasets.store import load_table
from bearingbench.datasets.table import find_signal_indices, get_fault_types
from bearingbench.errors import UserError
from bearingbench.evaluation.bearing_statistics import (
    BearingStatistics,
    DetectorRuns,
    compute_bearing_statistics,
)
from bearingbench.evaluation.decisions import (
    Row,
    get_thresholds,
    iter_confusion_rows,
    score_decisions,
)
from bearingbench.evaluation.experiment_runs import ExperimentRuns
from bearingbench.evaluation.scores import ANY_FAULT, BinaryScores, DetectorKey, iter_detectors
from bearingbench.protocols.groups import group_bearings
from bearingbench.storage.atomic import CHECKSUM_FILE, verify_checksums
from bearingbench.storage.runs import LOGITS_FILE, read_logits, read_noisy_logits, read_record


class RunScorer:
    def __init__(self, experiment: ExperimentRuns) -> None:
        self._experiment, self.signals = experiment, load_table(experiment.signals)
        groups = group_bearings(self.signals)
        self._bearing_indices, self.bearing_names = pd.factorize(groups.of_signal)
        self._detector_rigs: dict[DetectorKey, str] = {}
        self.tables: dict[str, list[Row]] = defaultdict(list)
        self.statistics: dict[float | None, dict[DetectorKey, dict[int, BearingStatistics]]] = {}
        """By the SNR of the test noise (None for none), detector and seed."""
        self.rocs: dict[tuple[str, str], list[np.ndarray]] = defaultdict(list)
        self.records: list[dict[str, Any]] = []
        self.featured_logits: list[pd.DataFrame] = []

    def add_run(self, seed: int, directory: Path) -> None:
        experiment, signals = self._experiment, self.signals
        faults, score_groups = get_fault_types(signals), experiment.protocol.score_groups
        record, logits = read_verified_run(directory)
        self.records.append(record)
        stored = record.get("settings", experiment.settings)
        stored_names = list_names(stored["dataset"]) + list_names(stored["test_dataset"])
        signal_indices = find_signal_indices(signals, logits, stored_names)
        for column in {"rig", *score_groups}:
            logits[column] = signals[column].to_numpy()[signal_indices]
        mean_logits = logits[faults].groupby(signal_indices).mean()
        by_signal = logits.groupby(signal_indices).first().assign(**mean_logits)
        signal_detectors = dict(iter_detectors(by_signal, score_groups))
        thresholds = None
        if "thresholds" in record:
            thresholds = get_thresholds(logits, record["thresholds"])
            rows = iter_confusion_rows(logits, (logits[faults] > thresholds).to_numpy())
            self.tables["confusion"] += [{"seed": seed} | row for row in rows]

        for key, detector in iter_detectors(logits, score_groups):
            self._add_statistics(None, key, seed, detector, signal_indices)
            names, fault = experiment.dataset_names, key[1]
            rig = self._detector_rigs[key] = names[logits["rig"].iloc[detector.row_indices[0]]]
            score_group = f"{rig} {detector.location}" if len(names) > 1 else detector.location
            self.rocs[score_group, fault].append(detector.compute_roc())
            row: Row = {"seed": seed, "rig": rig, "location": detector.location}
            row |= {"score_group": score_group, "fault": fault}
            aurocs = {"auroc": detector.auroc, "recording_auroc": signal_detectors[key].auroc}
            path = (directory / LOGITS_FILE).as_posix()
            self.tables["scores"].append(row | aurocs | {"logits": path})
            if thresholds is not None and fault != ANY_FAULT:
                limits = thresholds[fault].to_numpy()[detector.row_indices]
                scores = score_decisions(detector.scores > limits, detector.is_positive)
                self.tables["decisions"].append(row | {"threshold": np.median(limits)} | scores)
        for snr, noisy in read_noisy_logits(directory).items():
            for key, detector in iter_detectors(logits.assign(**noisy), score_groups):
                self._add_statistics(snr, key, seed, detector, signal_indices)
        for curve in record["losses"]:
            self.tables["losses"] += [
                {"seed": seed, "epoch": epoch, "loss": loss} for epoch, loss in enumerate(curve, 1)
            ]
        if experiment.featured:
            self.featured_logits.append(logits[faults].set_axis(signal_indices))

    def group_by_rig(
        self, snr: float | None = None, detection: bool = False
    ) -> dict[str, list[DetectorRuns]]:
        """The detectors of the fault types or, with `detection`, those of `ANY_FAULT`."""
        rigs: dict[str, list[DetectorRuns]] = defaultdict(list)
        for key, runs in self.statistics[snr].items():
            if (key[1] == ANY_FAULT) == detection:
                rigs[self._detector_rigs[key]].append(runs)
        return rigs

    def _add_statistics(
        self,
        snr: float | None,
        key: DetectorKey,
        seed: int,
        detector: BinaryScores,
        signal_indices: np.ndarray,
    ) -> None:
        bearings = self._bearing_indices[signal_indices[detector.row_indices]]
        statistics = compute_bearing_statistics(detector, bearings, len(self.bearing_names))
        self.statistics.setdefault(snr, {}).setdefault(key, {})[seed] = statistics


def read_verified_run(directory: Path) -> tuple[dict[str, Any], pd.DataFrame]:
    if not verify_checksums(directory, hash_all_files=True):
        (directory / CHECKSUM_FILE).unlink(missing_ok=True)
        raise UserError(
            f"The run {directory} is damaged or missing. Rerun the pipeline to recompute it."
        )
    return read_record(directory), read_logits(directory)
