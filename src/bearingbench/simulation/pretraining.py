"""Simulated windows for pretraining, with more kinds of damage and interference than the fleet."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy.ndimage import uniform_filter1d

from bearingbench.bearings.faults import BALL, BEARING_FAULTS, INNER, OUTER
from bearingbench.bearings.geometry import FaultOrders, Machine
from bearingbench.simulation.vibration import (
    Defect,
    Resonances,
    generate_impulses,
    generate_machine_tones,
    generate_noise,
    generate_shaft_harmonics,
    generate_tone,
    sample_log_uniform,
    simulate_shaft_angle,
)

PRETRAINING_RATES = (8_000, 10_000, 12_000, 12_000, 12_000, 16_000, 20_000, 20_000, 25_600, 48_000)
_BALL_COUNTS = (7, 8, 8, 8, 9, 9, 9, 10, 11, 12, 13, 15, 17)
_FAULT_PAIRS = tuple(combinations(BEARING_FAULTS, 2))


@dataclass(frozen=True)
class SimulatedWindows:
    """Windows of one rig that share their background and differ in the bearing's faults."""

    windows: np.ndarray
    labels: np.ndarray
    """Shape [window, fault], in the order of `BEARING_FAULTS`."""
    machine: Machine
    """With the errors of a stated speed and geometry."""


def simulate_pretraining_rigs(rig_count: int, seed: int) -> Iterator[SimulatedWindows]:
    """Yield a healthy window and one per fault type for each rig; for every third, also a pair."""
    for index in range(rig_count):
        rng = np.random.default_rng([seed, index])
        orders, stated_orders = sample_orders(rng)
        machine = Machine(
            float(rng.choice(PRETRAINING_RATES)), sample_log_uniform(rng, 450, 3600), orders
        )
        rig = RandomRig(machine, float(rng.choice([0.64, 0.96, 0.96, 0.96, 0.96, 1.92])), rng)
        background = rig.simulate_background()
        damage = {fault: rig.simulate_damage(fault) for fault in BEARING_FAULTS}
        states: list[tuple[str, ...]] = [(), *((fault,) for fault in BEARING_FAULTS)]
        if index % 3 == 0:
            states.append(_FAULT_PAIRS[rng.integers(len(_FAULT_PAIRS))])
        windows = [background + sum(damage[fault] for fault in state) for state in states]
        stated_rpm = machine.rpm * rng.normal(1, rng.choice([0.002, 0.007, 0.015]))
        yield SimulatedWindows(
            np.array(windows, np.float32),
            np.array([[fault in state for fault in BEARING_FAULTS] for state in states]),
            replace(machine, rpm=stated_rpm, orders=stated_orders),
        )


def sample_orders(rng: np.random.Generator) -> tuple[FaultOrders, FaultOrders]:
    """Return a random bearing's actual and stated orders."""
    ball_count, angle = int(rng.choice(_BALL_COUNTS)), float(rng.choice([0, 0, 0, 15, 40]))
    ball_diameter = min(rng.uniform(1.5, 2.4) / ball_count, 0.3)
    actual, stated = (
        FaultOrders.from_geometry(ball_count, ball_diameter * error, 1, angle)
        for error in (1, rng.normal(1, 0.01))
    )
    return actual, stated


class RandomRig:
    """Levels are RMS values relative to the broadband noise."""

    def __init__(self, machine: Machine, seconds: float, rng: np.random.Generator) -> None:
        self.machine, self.rng = machine, rng
        speed_drift = sample_log_uniform(rng, 0.0001, 0.004)
        self.revolutions = simulate_shaft_angle(machine, seconds, rng, speed_drift)
        self.housing = self._sample_path()
        self.adjacent_fault_order = 0.0

    def simulate_background(self) -> np.ndarray:
        machine, revolutions, rng = self.machine, self.revolutions, self.rng
        samples = generate_noise(revolutions, machine, self.housing, rng)
        samples = samples + generate_machine_tones(revolutions, machine, rng)
        if rng.random() < 0.5:
            # Imbalance, misalignment and a bent shaft modulate the load at shaft harmonics.
            harmonics = generate_shaft_harmonics(revolutions, rng, int(rng.integers(1, 7)))
            samples += self.excite_with_noise(np.exp(rng.uniform(0.05, 0.6) * harmonics))
        if rng.random() < 0.3:
            # Magnetic forces pulsate at twice the supply frequency, just above a shaft harmonic.
            supply = revolutions * rng.integers(1, 4) * rng.uniform(1.003, 1.04)
            samples += self.excite_with_noise(np.exp(rng.random() * generate_tone(2 * supply, rng)))
        if rng.random() < 0.1:
            # Looseness or a coupling produces impacts at fixed shaft angles.
            phases = rng.random(rng.integers(1, 4))
            angles = np.add.outer(np.arange(revolutions[-1]), phases).ravel()
            angles += rng.normal(0, sample_log_uniform(rng, 0.001, 0.03), len(angles))
            force = generate_impulses(revolutions, angles, rng.lognormal(0, 0.3, len(angles)))
            samples += self.excite_structure(force, 0.1, 2)
        for race in (INNER, OUTER):
            if rng.random() < 0.4:
                # The waviness of a healthy race produces a weak comb.
                samples += self.excite_structure(self._simulate_force(race), 0.08, 0.45)
        if rng.random() < 0.25:
            # The sensor also receives a fault of another bearing on the same shaft.
            race, orders = str(rng.choice([INNER, OUTER])), sample_orders(rng)[0]
            samples += self.excite_structure(self._simulate_force(race, orders), 0.2, 3)
            self.adjacent_fault_order = orders.bpfi if race == INNER else orders.bpfo
        return samples

    def simulate_damage(self, fault: str) -> np.ndarray:
        force = self._simulate_force(fault)
        if fault != BALL:
            return self.excite_structure(force, 0.35, 8)
        if self.rng.random() < 0.75:
            # The spin axis of a ball precesses, so its defect contacts the races intermittently.
            knots = np.arange(-1, self.revolutions[-1] + 9, sample_log_uniform(self.rng, 0.7, 8))
            tilt = np.interp(self.revolutions, knots, self.rng.normal(0, 1, len(knots)))
            force = force * np.exp(self.rng.uniform(0.2, 1.5) * tilt)
        return self.excite_structure(force, 0.3, 4)

    def _simulate_force(self, fault: str, orders: FaultOrders | None = None) -> np.ndarray:
        rng = self.rng
        slip, jitter = rng.normal(0.002, 0.006), sample_log_uniform(rng, 0.0005, 0.015)
        defect = replace(Defect.sample(fault, self.housing, rng), slip=slip, jitter=jitter)
        if fault == BALL:
            # A ball skids outside the load zone, which can remove its comb entirely.
            jitter = sample_log_uniform(rng, 0.003, 0.25)
            defect = replace(defect, jitter=jitter, modulation_depth=rng.uniform(0.6, 1))
            defect = replace(defect, amplitude_drift=0.0)
        elif fault == OUTER and rng.random() < 0.3:
            # Imbalance or a loose fit rotates the load zone with the shaft.
            defect = replace(defect, modulation_depth=rng.uniform(0.5, 1))
        force = defect.simulate_force(self.revolutions, orders or self.machine.orders, rng)
        if rng.random() < 0.35:
            # An extended defect produces a burst of noise instead of one impact.
            impact_interval = len(force) / max(int(np.count_nonzero(force)), 1)
            burst_length = 1 + int(impact_interval * rng.uniform(0.05, 0.6))
            force = uniform_filter1d(force, burst_length) * rng.standard_normal(len(force))
        return force

    def _sample_path(self) -> Resonances:
        max_hz = min(0.42 * self.machine.rate, 20_000)
        min_hz = min(max(600, 3 * self.machine.orders.bpfi * self.machine.rpm / 60), max_hz / 2)
        return Resonances.sample(self.rng, min_hz, max_hz)

    def excite_structure(self, force: np.ndarray, min_level: float, max_level: float) -> np.ndarray:
        path = self.housing if self.rng.random() < 0.5 else self._sample_path()
        level = sample_log_uniform(self.rng, min_level, max_level)
        return level * path.compute_response(force, self.machine.rate)

    def excite_with_noise(self, envelope: np.ndarray) -> np.ndarray:
        noise = self.rng.standard_normal(len(envelope), np.float32)
        return self.excite_structure(envelope * noise, 0.3, 3)
