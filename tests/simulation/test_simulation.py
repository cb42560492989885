from collections import Counter

import numpy as np
import pytest
from scipy.signal import hilbert, periodogram

from bearingbench.bearings.geometry import FaultOrders, Machine
from bearingbench.simulation.fleet import simulate_fleet
from bearingbench.simulation.rig import simulate_rig
from bearingbench.simulation.vibration import (
    Defect,
    Resonances,
    simulate_recording,
    simulate_shaft_angle,
)

MACHINE = Machine(12_000, 1800, FaultOrders.from_model("6205"))


@pytest.fixture(scope="module")
def rig():
    return list(simulate_rig(seconds=0.2, seed=0))


def test_the_rig_has_two_sensors_and_two_loads_for_each_condition(rig):
    assert len({(signal.recording, signal.location) for signal in rig}) == len(rig) == 88
    assert set(Counter(signal.condition for signal in rig).values()) == {4}
    assert {signal.size for signal in rig if signal.condition != "healthy"} == {"07", "14", "21"}
    assert all(signal.samples.shape == (2400,) for signal in rig)


def test_labels_come_from_the_bearing_at_the_sensor_location(rig):
    for signal in rig:
        if signal.condition.startswith(signal.location):
            assert signal.bearing == signal.condition
            assert signal.faults == set(signal.condition.split("-")[1].split("+"))
        else:
            assert (signal.bearing, signal.faults) == (f"{signal.location}-healthy", set())
    assert len({signal.bearing for signal in rig if len(signal.faults) == 2}) == 3


def test_the_seed_determines_the_samples(rig):
    np.testing.assert_array_equal(next(simulate_rig(0.2, seed=0)).samples, rig[0].samples)
    assert not np.allclose(next(simulate_rig(0.2, seed=1)).samples, rig[0].samples)


@pytest.mark.parametrize(("fault", "order"), [("inner", 5.415), ("outer", 3.585), ("ball", 4.713)])
def test_the_envelope_peak_is_at_the_kinematic_fault_order(fault, order):
    rng = np.random.default_rng(0)
    defect = Defect.sample(fault, Resonances.sample(rng, 2500, 4000), rng)
    samples = defect.simulate_vibration(simulate_shaft_angle(MACHINE, 2, rng), MACHINE, rng)
    frequencies, power = periodogram(np.abs(hilbert(samples)), MACHINE.rate)
    is_in_range = (frequencies > 3 * 30) & (frequencies < 6 * 30)
    assert frequencies[is_in_range][power[is_in_range].argmax()] / 30 == pytest.approx(
        order, rel=0.02
    )


def test_a_fault_adds_the_stated_strength_to_the_same_rig():
    healthy = simulate_recording(MACHINE, [], 1, seed=3)
    faulty = simulate_recording(MACHINE, ["outer"], 1, seed=3, strength=2)
    assert (faulty - healthy).std() == pytest.approx(2, rel=1e-3)


def test_an_unknown_fault_is_rejected():
    with pytest.raises(ValueError, match="Cannot simulate 'cage'"):
        simulate_recording(MACHINE, ["cage"], 0.1, seed=0)


def test_the_fleet_mixes_machines_and_faults():
    fleet = list(simulate_fleet(20, seed=5))
    assert Counter(len(signal.faults) for signal in fleet) == {0: 5, 1: 12, 2: 3}
    assert len({signal.machine.orders for signal in fleet}) == 20
    assert all(np.isfinite(signal.samples).all() for signal in fleet)
