"""Coverage of the intervals and size of the paired test, in simulated studies that retrain.

Each study draws new bearings, and fits two equally good models on every split. The true score is
the mean over studies. Prints the table in docs/intervals.md.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.special import ndtri

from bearingbench.datasets.table import get_labels
from bearingbench.evaluation.bearing_statistics import compute_bearing_statistics
from bearingbench.evaluation.scores import BinaryScores
from bearingbench.evaluation.uncertainty import (
    CONFIDENCE,
    compare_estimates,
    compute_interval,
    estimate_score,
)
from bearingbench.protocols.groups import group_bearings
from bearingbench.protocols.registry import create_splitter
from bearingbench.protocols.spec import TEST

WINDOWS_PER_SIGNAL = 5
TARGET_SCORES = (0.5, 0.7, 0.85, 0.97)
# Locations, fault types, bearings per location and fault type, healthy bearings.
DESIGNS = {
    "HIT-SM": (1, 2, 3, 1),
    "3 x 2 + 1": (1, 3, 2, 1),
    "3 x 4 + 4": (1, 3, 4, 4),
    "CWRU": (2, 3, 3, 1),
    "3 x 15 + 15": (1, 3, 15, 15),
}


def create_signal_table(location_count, fault_count, class_size, healthy_count):
    """A recording per bearing, with a signal at every location."""
    bearings = [*product(range(location_count), range(fault_count), range(class_size))]
    bearings += [(None, None, index) for index in range(healthy_count)]
    rows = []
    for index, (fault_location, fault, _) in enumerate(bearings):
        for location in range(location_count):
            is_partner = fault_location not in (None, location)
            rows.append(
                {"rig": 0, "recording": index, "location": f"L{location}", "condition": f"B{index}"}
                | {"bearing": f"partner-{location}" if is_partner else f"B{index}"}
                | {f"y_f{f}": (location, f) == (fault_location, fault) for f in range(fault_count)}
            )
    return pd.DataFrame(rows).assign(prefix="", test_only=False)


def predict_ridge(features, labels, train_masks, generator):
    """Logits of shape (splits, windows, fault types), like the other `predict_` functions."""
    features = np.column_stack([features, np.full(len(features), 10.0)])
    transposed = features.T * train_masks[:, None]
    gram = transposed @ features + np.eye(features.shape[1])
    return features @ np.linalg.solve(gram, transposed @ labels)


def predict_nearest_neighbor(features, labels, train_masks, generator):
    """The distance to the nearest negative training window minus that to the nearest positive."""
    distances = cdist(features, features)
    logits = [
        [distances[train & ~y].min(axis=0) - distances[train & y].min(axis=0) for y in labels.T]
        for train in train_masks
    ]
    return np.transpose(logits, (0, 2, 1))


def predict_unstable_ridge(features, labels, train_masks, generator):
    """One run in twenty fails to converge, and outputs noise."""
    logits = predict_ridge(features, labels, train_masks, generator)
    failed = generator.random(len(logits)) < 0.05
    logits[failed] = generator.normal(0, logits.std(), logits[failed].shape)
    return logits


def predict_untrained(features, labels, train_masks, generator):
    return np.broadcast_to(features[:, : labels.shape[1]], (len(train_masks), *labels.shape))


@dataclass(frozen=True)
class Model:
    predict: Callable
    signature_size: int = 16
    noise_scale: float = 1.0
    """The standard deviation of a window's noise. That of a signature is 1."""
    severity_scale: float = 0.0
    """The standard deviation of the logarithm of a bearing's fault effect."""


MODELS = {
    "ridge": Model(predict_ridge),
    "ridge, 4 values": Model(predict_ridge, signature_size=4, noise_scale=0.3),
    "ridge, varied faults": Model(predict_ridge, signature_size=32, severity_scale=0.5),
    "ridge, unstable": Model(predict_unstable_ridge),
    "nearest neighbour": Model(predict_nearest_neighbor, noise_scale=0.5),
    "untrained": Model(predict_untrained, noise_scale=0.5),
}
SCENARIOS = [
    ("HIT-SM", "balanced", 30, "ridge"),
    ("HIT-SM", "independent", 10, "nearest neighbour"),
    ("3 x 2 + 1", "balanced", 10, "ridge, 4 values"),
    ("3 x 4 + 4", "balanced", 10, "ridge, varied faults"),
    ("3 x 4 + 4", "independent", 3, "nearest neighbour"),
    ("CWRU", "balanced", 30, "ridge"),
    ("CWRU", "independent", 30, "ridge, 4 values"),
    ("CWRU", "balanced", 3, "ridge, varied faults"),
    ("CWRU", "balanced", 9, "nearest neighbour"),
    ("CWRU", "balanced", 9, "untrained"),
    ("3 x 15 + 15", "balanced", 30, "ridge"),
    ("3 x 15 + 15", "independent", 10, "ridge, unstable"),
]


class Simulation:
    def __init__(self, signals, splits, model):
        self.model = model
        self.signal_indices = np.repeat(np.arange(len(signals)), WINDOWS_PER_SIGNAL)
        self.labels = get_labels(signals)[self.signal_indices]
        self.test_masks = (np.array(list(splits)) == TEST)[:, self.signal_indices]
        bearing_indices, bearing_names = pd.factorize(group_bearings(signals).of_signal)
        self.bearing_indices = bearing_indices[self.signal_indices]
        self.bearing_count = len(bearing_names)
        locations = signals["location"].to_numpy()[self.signal_indices]
        self.test_rows = {
            (seed, location): np.flatnonzero(is_test & (locations == location))
            for (seed, is_test), location in product(
                enumerate(self.test_masks), np.unique(locations)
            )
        }

    def simulate_logits(self, effect, generator):
        """Draw new bearings, and fit the model on each split."""
        model = self.model
        signatures = generator.normal(size=(self.signal_indices[-1] + 1, model.signature_size))
        features = generator.normal(signatures[self.signal_indices], model.noise_scale)
        effects = effect * generator.lognormal(0, model.severity_scale, self.bearing_count)
        features[:, : self.labels.shape[1]] += self.labels * effects[self.bearing_indices, None]
        return model.predict(features, self.labels, ~self.test_masks, generator)

    def estimate_macro_auroc(self, logits):
        detectors = defaultdict(dict)
        for (seed, location), rows in self.test_rows.items():
            for fault, is_positive in enumerate(self.labels[rows].T):
                detectors[location, fault][seed] = compute_bearing_statistics(
                    BinaryScores(location, rows, logits[seed, rows, fault], is_positive),
                    self.bearing_indices[rows],
                    self.bearing_count,
                )
        return estimate_score(list(detectors.values()))

    def simulate_estimates(self, effect, count, generator):
        logits = (self.simulate_logits(effect, generator) for _ in range(count))
        return [self.estimate_macro_auroc(study_logits) for study_logits in logits]

    def calibrate_effect(self, target_score, generator):
        """A fault effect whose true score is near `target_score`."""
        effect = 3 * ndtri(target_score)
        for count in (15, 15, 30, 60) if effect else ():
            score = np.mean([e.value for e in self.simulate_estimates(effect, count, generator)])
            effect *= (ndtri(target_score) / ndtri(np.clip(score, 0.55, 0.999))) ** 0.7
        return effect


def measure_coverage(estimates):
    """Consecutive estimates form the equal pairs."""
    true_score = np.mean([estimate.value for estimate in estimates])
    low, high = np.transpose([compute_interval(estimate) for estimate in estimates])
    pairs = zip(estimates[::2], estimates[1::2], strict=True)
    p_values = np.array([compare_estimates(*pair).p_value for pair in pairs])
    return {
        "true score": true_score,
        "coverage": np.mean((low <= true_score) & (true_score <= high)),
        "mean width": np.mean(high - low),
        "equal pairs called different": np.mean(p_values < 1 - CONFIDENCE),
    }


def print_coverage_table(study_count):
    print(f"Simulated: {study_count} studies of two models per true score. All figures in percent.")
    for index, (design, sampling, split_count, model) in enumerate(SCENARIOS):
        generator = np.random.default_rng(index)
        signals = create_signal_table(*DESIGNS[design])
        splits = create_splitter(sampling=sampling).generate_splits(signals, split_count)
        simulation = Simulation(signals, splits, MODELS[model])
        effects = [simulation.calibrate_effect(score, generator) for score in TARGET_SCORES]
        results = pd.DataFrame(
            measure_coverage(simulation.simulate_estimates(effect, 2 * study_count, generator))
            for effect in effects
        )
        cells = {"design": design, "splits": f"{split_count} {sampling}", "model": model}
        cells |= {name: " / ".join(f"{100 * x:.0f}" for x in results[name]) for name in results}
        if index == 0:
            print("|", " | ".join(cells), "|\n" + "|---" * len(cells) + "|")
        print("|", " | ".join(cells.values()), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=500, help="studies per true score")
    print_coverage_table(parser.parse_args().studies)
