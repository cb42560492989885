import numpy as np
import pytest
from scipy import stats

from bearingbench.bearings.geometry import FaultOrders, Machine
from bearingbench.diagnosis.analysis import Recording
from bearingbench.diagnosis.indicators import (
    compute_amplitude_spectrum,
    compute_indicators,
    decimate_spectrum,
)
from bearingbench.diagnosis.units import parse_unit
from bearingbench.errors import UserError

MACHINE = Machine(20_000, 1500, FaultOrders.from_model("6205"))


def measure_signal(samples, unit=None):
    spectrum = compute_amplitude_spectrum(samples, MACHINE.rate)
    return compute_indicators(Recording(samples, MACHINE, unit), spectrum)


def synthesize_tones(amplitudes_by_hz, seconds):
    time = np.arange(int(seconds * MACHINE.rate)) / MACHINE.rate
    return sum(a * np.sin(2 * np.pi * hz * time) for hz, a in amplitudes_by_hz.items())


@pytest.mark.parametrize("gain", [1, 1e25])
def test_indicators_agree_with_scipy(gain):
    samples = (gain * (np.random.default_rng(0).laplace(size=600_000) + 4)).astype(np.float32)
    centered = samples - samples.mean(dtype=np.float64)
    rms, peak = centered.std(), np.abs(centered).max()
    kurtosis = stats.kurtosis(centered, fisher=False)
    expected = {"rms": rms, "peak": peak, "crest_factor": peak / rms, "kurtosis": kurtosis}
    assert measure_signal(samples) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("seconds", [1, 7.3])
@pytest.mark.parametrize("hz", [10, 24.7, 900])
def test_velocity_rms_integrates_the_tones_from_10_to_1000_hz(seconds, hz):
    samples = synthesize_tones({3: 1, hz: 1, 1500: 5}, seconds)
    from_acceleration = 1 / (2 * np.pi * hz * 2**0.5)
    for unit, expected in {
        "g": 9806.65 * from_acceleration,
        "m/s2": 1000 * from_acceleration,
        "mm/s": 2**-0.5,
        "ips": 25.4 * 2**-0.5,
    }.items():
        assert measure_signal(samples, unit)["velocity_rms"] == pytest.approx(expected, rel=0.02)


def test_a_decimated_spectrum_keeps_the_height_and_frequency_of_a_line():
    samples = synthesize_tones({1234.5: 3}, seconds=5)
    spectrum = decimate_spectrum(compute_amplitude_spectrum(samples, MACHINE.rate))
    assert len(spectrum.amplitudes) <= 4096
    assert spectrum.amplitudes.max() == pytest.approx(3, rel=0.01)
    assert spectrum.axis[spectrum.amplitudes.argmax()] == pytest.approx(1234.5, abs=spectrum.step)


@pytest.mark.parametrize(
    ("unit", "spellings"),
    [
        ("g", ["G", " g ", "[g]", "g's"]),
        ("m/s2", ["m/s^2", "m/s²", "m/s**2", "m/s/s", "m s-2", "m·s⁻²", "M/SEC^2"]),
        ("mm/s", ["mm/sec", "mm s^-1", "MM/S"]),
        ("um/s", ["\N{MICRO SIGN}m/s"]),
        ("in/s", ["ips", "inch/sec"]),
    ],
)
def test_unit_spellings_are_equivalent(unit, spellings):
    assert {parse_unit(text) for text in spellings} == {unit}


@pytest.mark.parametrize("text", ["V", "mm", "", "mV/g"])
def test_an_unknown_unit_lists_the_known_ones(text):
    with pytest.raises(UserError, match="Choose from: g, "):
        parse_unit(text)
