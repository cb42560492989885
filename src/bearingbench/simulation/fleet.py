"""A fleet of simulated rigs that differ in every parameter."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from bearingbench.bearings.faults import BEARING_FAULTS
from bearingbench.bearings.geometry import FaultOrders, Machine
from bearingbench.bearings.signals import Signal
from bearingbench.simulation.vibration import sample_log_uniform, simulate_recording

FLEET_RATES = (8_000, 10_000, 12_000, 16_000, 20_000, 25_600, 32_000, 48_000, 51_200, 100_000)
FLEET_FAULTS = [
    *[()] * 5,
    *[(fault,) for fault in BEARING_FAULTS] * 4,
    *combinations(BEARING_FAULTS, 2),
]


def simulate_fleet(rig_count: int, seed: int) -> Iterator[Signal]:
    """Yield one recording from each of `rig_count` random rigs.

    Of every twenty, five are healthy, twelve have one fault and three have two. The stated speed
    and geometry have small random errors, as a user's do.
    """
    for index in range(rig_count):
        rng = np.random.default_rng([seed, index])
        ball_count, angle = int(rng.integers(7, 18)), float(rng.choice([0, 0, 15, 40]))
        ball_diameter = min(rng.uniform(0.12, 0.29), 2.7 / ball_count)
        orders, stated_orders = (
            FaultOrders.from_geometry(ball_count, ball_diameter * error, 1, angle)
            for error in (1, rng.normal(1, 0.015))
        )
        sample_rate_hz = float(rng.choice(FLEET_RATES))
        machine = Machine(sample_rate_hz, sample_log_uniform(rng, 500, 3600), orders)
        faults = FLEET_FAULTS[index % len(FLEET_FAULTS)]
        seconds = sample_log_uniform(rng, 1, 10)
        yield Signal(
            recording=index,
            location="housing",
            bearing=f"rig-{index}",
            condition=f"rig-{index}",
            faults=frozenset(faults),
            machine=replace(machine, rpm=machine.rpm * rng.normal(1, 0.01), orders=stated_orders),
            samples=simulate_recording(machine, faults, seconds, int(rng.integers(2**62))),
        )
