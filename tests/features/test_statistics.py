import numpy as np
import pytest
from scipy import signal, stats

from bearingbench.bearings.geometry import FaultOrders, Machine
from bearingbench.features.statistics import STATISTICS, compute_statistics


def compute_named_statistics(window, rate):
    machine = Machine(rate, 1800, FaultOrders.from_model("6205"))
    return dict(zip(STATISTICS, compute_statistics(window[None], machine)[0], strict=True))


def test_statistics_match_scipy():
    window = np.random.default_rng(0).gamma(2, 3, 4001)
    centered = window - window.mean()
    bin_hz, power = (values[1:] for values in signal.periodogram(window, 12_000))
    spectrum = stats.rv_discrete(values=(np.arange(1, len(power) + 1), power / power.sum()))
    expected = {
        "log_rms": np.log(window.std()),
        "log_peak_to_peak": np.log(np.ptp(window)),
        "skewness": stats.skew(window),
        "log_kurtosis": np.log(stats.kurtosis(window, fisher=False)),
        "crest_factor": np.abs(centered).max() / window.std(),
        "shape_factor": window.std() / np.abs(centered).mean(),
        "centroid_hz": np.average(bin_hz, weights=power),
        "rms_frequency_hz": np.average(bin_hz**2, weights=power) ** 0.5,
        "spread_hz": spectrum.std() * bin_hz[0],
        "spectral_skewness": spectrum.stats(moments="s"),
        "spectral_entropy": stats.entropy(power, base=len(power)),
        "spectral_flatness": stats.gmean(power) / power.mean(),
    }
    actual = compute_named_statistics(window, 12_000)
    assert {name: actual[name] for name in expected} == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("rate", [8000, 51_200])
def test_a_tone_has_the_same_frequency_features_at_any_rate(rate):
    actual = compute_named_statistics(np.sin(2 * np.pi * 1500 * np.arange(rate) / rate), rate)
    assert actual["centroid_hz"] == pytest.approx(1500)
    assert actual["power_fraction.1000_hz"] == pytest.approx(1)


def test_statistics_of_silence_are_finite():
    assert np.isfinite(list(compute_named_statistics(np.zeros(512), 12_000).values())).all()
