"""Intervals and comparisons on simulated studies, with the simulator of benchmarks/coverage.py."""

import runpy
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr
from scipy.stats import binomtest
from studies import REPOSITORY

from bearingbench.datasets.store import load_table
from bearingbench.evaluation.bearing_statistics import compute_bearing_statistics
from bearingbench.evaluation.experiment_runs import ExperimentRuns
from bearingbench.evaluation.scores import BinaryScores
from bearingbench.evaluation.summary import summarize_runs
from bearingbench.evaluation.uncertainty import compare_estimates, compute_interval, estimate_score
from bearingbench.protocols.registry import create_splitter
from bearingbench.protocols.split_files import write_split_files
from bearingbench.storage.atomic import create_directory_atomically
from bearingbench.storage.runs import write_run

benchmark = SimpleNamespace(**runpy.run_path(str(REPOSITORY / "benchmarks/coverage.py")))


def create_simulation(design, split_count, model="ridge", repeat_count=1):
    signals = benchmark.create_signal_table(*benchmark.DESIGNS[design])
    splits = list(create_splitter(sampling="independent").generate_splits(signals, split_count))
    return benchmark.Simulation(signals, splits * repeat_count, benchmark.MODELS[model])


def simulate_estimates(simulation, effect, count):
    return simulation.simulate_estimates(effect, count, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("design", "model", "effect"),
    [("CWRU", "ridge", 0), ("3 x 4 + 4", "nearest neighbour", 3)],
)
def test_intervals_cover_when_every_split_retrains(design, model, effect):
    estimates = simulate_estimates(create_simulation(design, 9, model), effect, 400)
    results = benchmark.measure_coverage(estimates)
    assert results["coverage"] >= 0.93
    assert results["equal pairs called different"] <= 0.07
    oracle_width = 2 * 1.96 * np.std([estimate.value for estimate in estimates])
    assert results["mean width"] < 1.5 * oracle_width
    test_side_only = [
        replace(e, variance_factor=1, class_weights=0 * e.class_weights) for e in estimates
    ]
    assert benchmark.measure_coverage(test_side_only)["coverage"] < 0.93


def simulate_untrained_estimate(generator, offsets, separation, draws):
    """CWRU's design: six detectors of three bearings each, and a healthy one always tested."""
    window_count, detectors = 12, []
    for column in range(6):
        means = offsets[column] + separation * (np.arange(19) // 3 == column)
        scores = generator.normal(means[:, None], 0.5, (19, window_count))
        detectors.append({})
        for seed, draw in enumerate(draws):
            tested = np.array([*(3 * np.arange(6) + draw), 18])
            bearings = np.repeat(tested, window_count)
            detector = BinaryScores("A", bearings, scores[tested].ravel(), bearings // 3 == column)
            detectors[-1][seed] = compute_bearing_statistics(detector, bearings, 19)
    return estimate_score(detectors)


def test_intervals_cover_a_known_score_and_detect_a_known_difference():
    generator = np.random.default_rng(0)
    draws = np.transpose([generator.permutation(np.arange(6) % 3) for _ in range(6)])
    first_score, second_score = ndtr(np.array([2.0, 1.2]) / np.sqrt(2 * 1.25))
    score_covered, difference_covered, is_significant = [], [], []
    for _ in range(300):
        offsets = generator.normal(size=(6, 19))
        correlated_offsets = 0.8 * offsets + 0.6 * generator.normal(size=(6, 19))
        first = simulate_untrained_estimate(generator, offsets, 2.0, draws)
        second = simulate_untrained_estimate(generator, correlated_offsets, 1.2, draws)
        low, high = compute_interval(first)
        difference, margin, p_value = compare_estimates(first, second)
        score_covered.append(low <= first_score <= high)
        difference_covered.append(abs(difference - (first_score - second_score)) <= margin)
        is_significant.append(p_value < 0.05)
    assert np.mean(score_covered) >= 0.93
    assert np.mean(difference_covered) >= 0.93
    assert np.mean(is_significant) > 0.25  # Arbitrarily wide intervals would also cover.


def test_variance_factor_follows_the_variation_between_distinct_splits():
    def estimate_factor(*arguments, **options):
        (estimate,) = simulate_estimates(create_simulation("CWRU", *arguments, **options), 0, 1)
        return estimate.variance_factor

    assert estimate_factor(6, "untrained") == pytest.approx(1)
    assert estimate_factor(6, "ridge") > 2
    assert estimate_factor(1, "ridge", repeat_count=6) > 2


def test_perfect_scores_get_a_lower_bound_and_do_not_differ():
    first, second = simulate_estimates(create_simulation("CWRU", 20), 100, 2)
    missed_fraction = binomtest(0, 18).proportion_ci().high
    assert first.value == second.value == 1
    assert compute_interval(first) == pytest.approx((1 - missed_fraction / 2, 1))
    assert compare_estimates(first, second) == pytest.approx((0, missed_fraction / 2, 1))


@pytest.mark.parametrize("effect", [0, 3, 100])
def test_one_split_gives_a_wide_interval_and_no_comparison(effect):
    first, second = simulate_estimates(create_simulation("CWRU", 1), effect, 2)
    low, high = compute_interval(first)
    assert 0 <= low <= first.value <= high <= 1
    assert high - low > 0.35
    assert np.isnan(compare_estimates(first, second).p_value)


def test_margin_and_p_value_agree_under_bonferroni_correction():
    simulation = create_simulation("CWRU", 9)
    estimates = [simulate_estimates(simulation, effect, 1)[0] for effect in (100, 8, 5, 4, 2, 0)]
    outcomes = set()
    for estimate in estimates[1:]:
        single, corrected = (compare_estimates(estimates[0], estimate, count) for count in (1, 3))
        assert corrected.margin > single.margin
        assert corrected.p_value == pytest.approx(min(3 * single.p_value, 1))
        for difference, margin, p_value in (single, corrected):
            assert (difference > margin) == (p_value < 0.05)
            outcomes.add(p_value < 0.05)
    assert outcomes == {False, True}


def test_summary_of_stored_runs_matches_the_simulation(tmp_path):
    signals = benchmark.create_signal_table(*benchmark.DESIGNS["CWRU"])
    signals.assign(bpfi=5.4).to_parquet(tmp_path / "signals.parquet")
    simulation, generator = create_simulation("CWRU", 9), np.random.default_rng(0)
    write_split_files(load_table(tmp_path), create_splitter(), 9, tmp_path)
    windows = signals.iloc[simulation.signal_indices].filter(regex="recording|location|y_")
    record = {"losses": [], "seconds": 1.0, "device": "cpu", "method": "simulated"}
    experiments, estimates = [], []
    for name, effect in (("strong", 4), ("weak", 1)):
        logits = simulation.simulate_logits(effect, generator)
        estimates.append(simulation.estimate_macro_auroc(logits))
        run_directories = {seed: tmp_path / name / str(seed) for seed in range(9)}
        for seed, is_test in enumerate(simulation.test_masks):
            scores = pd.DataFrame(logits[seed], windows.index, ["f0", "f1", "f2"])
            with create_directory_atomically(run_directories[seed]) as directory:
                write_run(directory, record, pd.concat([windows, scores], axis=1)[is_test])
        experiments.append(
            ExperimentRuns(
                name,
                {"dataset": "cwru", "test_dataset": None},
                create_splitter(),
                run_directories,
                9,
                tmp_path,
                tmp_path,
                None,
                False,
            )
        )
    summary = summarize_runs(experiments)
    np.testing.assert_allclose(
        summary.overall[["macro_auroc", "macro_low", "macro_high"]],
        [(estimate.value, *compute_interval(estimate)) for estimate in estimates],
    )
    np.testing.assert_allclose(
        summary.comparisons[["difference", "margin", "p_value"]], [compare_estimates(*estimates)]
    )
