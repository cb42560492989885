"""A model of what an accelerometer on a bearing housing records.

A defect produces impacts at its fault frequency, which excite the structure's resonances. The
machine adds noise and tones, several of which also modulate the envelope.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import fft

from bearingbench.bearings.faults import BALL, BEARING_FAULTS, INNER, OUTER
from bearingbench.bearings.geometry import FaultOrders, Machine


def sample_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


@dataclass(frozen=True)
class Resonances:
    """The transfer path from a source to the sensor, as a sum of damped modes."""

    modes: np.ndarray
    """One row per mode: frequency in Hz, damping ratio and gain."""

    @classmethod
    def sample(cls, rng: np.random.Generator, min_hz: float, max_hz: float) -> Self:
        mode_count = rng.integers(1, 4)
        frequencies_hz = np.exp(rng.uniform(np.log(min_hz), np.log(max_hz), mode_count))
        damping, gain = rng.uniform(0.015, 0.1, mode_count), rng.uniform(0.3, 1, mode_count)
        return cls(np.column_stack([frequencies_hz, damping, gain]))

    def compute_response(self, force: np.ndarray, rate: float) -> np.ndarray:
        """Return the response to `force`, scaled to unit power."""
        fft_length = fft.next_fast_len(len(force), real=True)
        bin_hz = fft.rfftfreq(fft_length, 1 / rate).astype(np.float32)
        response = np.zeros(len(bin_hz), np.complex64)
        for mode_hz, damping, gain in self.modes.tolist():
            ratio = bin_hz / mode_hz
            loss = 2j * damping * ratio
            response += gain * loss / (1 - ratio**2 + loss)
        spectrum = fft.rfft(force.astype(np.float32), fft_length) * response
        return _normalize_power(fft.irfft(spectrum, fft_length)[: len(force)])


@dataclass(frozen=True)
class Defect:
    """One fault, with the random parameters that distinguish one physical bearing from another."""

    fault: str
    path: Resonances
    slip: float
    """The fraction by which the cage lags its kinematic speed."""
    jitter: float
    """The standard deviation of the time between impacts, relative to its mean."""
    modulation_depth: float
    """The attenuation of an impact outside the load zone, from 0 to 1."""
    amplitude_noise: float
    """The standard deviation of an impact's log amplitude."""
    amplitude_drift: float
    """The same for slow changes: a ball's defect rotates in and out of the contact path."""

    @classmethod
    def sample(cls, fault: str, path: Resonances, rng: np.random.Generator) -> Self:
        if fault not in BEARING_FAULTS:
            raise ValueError(
                f"Cannot simulate '{fault}'. Choose from: {', '.join(BEARING_FAULTS)}."
            )
        return cls(
            fault=fault,
            path=path,
            slip=rng.uniform(-0.008, 0.018),
            jitter=sample_log_uniform(rng, 0.0005, 0.025),
            modulation_depth=rng.random() ** 3 if fault == OUTER else rng.uniform(0.2, 1),
            amplitude_noise=rng.uniform(0.1, 0.7 if fault == BALL else 0.4),
            amplitude_drift=rng.uniform(0, 1.2 if fault == BALL else 0.2),
        )

    def simulate_vibration(
        self, revolutions: np.ndarray, machine: Machine, rng: np.random.Generator
    ) -> np.ndarray:
        """Return unit-power vibration, given the shaft angle in revolutions at each sample."""
        force = self.simulate_force(revolutions, machine.orders, rng)
        return self.path.compute_response(force, machine.rate)

    def simulate_force(
        self, revolutions: np.ndarray, orders: FaultOrders, rng: np.random.Generator
    ) -> np.ndarray:
        # Cage slip lowers the outer-race impact rate and raises the inner-race one.
        order, modulation = {
            INNER: (orders.bpfi + self.slip * orders.bpfo, 1.0),
            OUTER: (orders.bpfo * (1 - self.slip), 1.0),
            BALL: (2 * orders.bsf * (1 - self.slip), orders.ftf * (1 - self.slip)),
        }[self.fault]
        impact_count = int(revolutions[-1] * order * 1.05) + 4
        angles = (np.cumsum(rng.normal(1, self.jitter, impact_count)) - rng.random()) / order
        in_zone = (0.5 + 0.5 * np.cos(2 * np.pi * (modulation * angles + rng.random()))) ** 2
        amplitudes = 1 - self.modulation_depth * (1 - in_zone)
        amplitudes *= rng.lognormal(0, self.amplitude_noise, impact_count)
        knots = np.arange(0, revolutions[-1] + 3, 3)
        log_gains = rng.normal(0, self.amplitude_drift, len(knots))
        amplitudes *= np.exp(np.interp(angles, knots, log_gains))
        if self.fault == BALL:
            # Impacts on the inner race are attenuated, since they pass through the ball.
            amplitudes[::2] *= rng.uniform(0.4, 1)
        else:
            # Ball diameters vary slightly, which modulates the impacts at the cage frequency.
            ball_count = round(orders.bpfi + orders.bpfo)
            ball_gains = rng.lognormal(0, 0.6 * rng.random() ** 2, ball_count)
            amplitudes *= np.resize(ball_gains, impact_count)
        return generate_impulses(revolutions, angles, amplitudes)


def simulate_shaft_angle(
    machine: Machine, seconds: float, rng: np.random.Generator, speed_drift: float = 0.0005
) -> np.ndarray:
    """Return the angle in revolutions at each sample. `speed_drift` is relative to the speed."""
    time = np.arange(round(seconds * machine.rate)) / machine.rate
    knots = np.arange(0, seconds + 1, 0.5)
    speed = np.interp(time, knots, rng.normal(1, speed_drift, len(knots))) * machine.rpm / 60
    return np.cumsum(speed) / machine.rate


def generate_tone(cycles: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a sinusoid of random phase that has completed `cycles` at each sample."""
    phase = (cycles - np.floor(cycles)).astype(np.float32) + rng.random()
    return np.sin(2 * np.pi * phase)


def generate_shaft_harmonics(
    revolutions: np.ndarray, rng: np.random.Generator, count: int
) -> np.ndarray:
    """Return the first `count` shaft harmonics (unbalance and misalignment) at unit power."""
    orders = range(1, count + 1)
    tones = [rng.lognormal(0, 0.7) / k * generate_tone(k * revolutions, rng) for k in orders]
    return _normalize_power(np.sum(tones, axis=0))


def simulate_recording(
    machine: Machine,
    faults: Collection[str],
    seconds: float,
    seed: int,
    strength: float | None = None,
) -> np.ndarray:
    """Simulate one recording of a rig whose resonances and disturbances `seed` determines.

    `strength` is each fault's RMS over that of the broadband noise; by default it is sampled from
    0.25 to 3. The same seed with other faults gives the same rig.
    """
    rng = np.random.default_rng(seed)
    revolutions = simulate_shaft_angle(
        machine, seconds, rng, sample_log_uniform(rng, 0.0001, 0.003)
    )
    max_hz = min(0.42 * machine.rate, 20_000)
    min_hz = min(max(800, 4 * machine.orders.bpfi * machine.rpm / 60), max_hz / 2)
    housing = Resonances.sample(rng, min_hz, max_hz)
    noise = generate_noise(revolutions, machine, housing, rng)
    samples = noise + generate_machine_tones(revolutions, machine, rng)
    if rng.random() < 0.3:
        # The waviness of a healthy race produces a weak, unmodulated comb.
        race = Defect.sample(str(rng.choice([INNER, OUTER])), housing, rng)
        ripple = replace(race, modulation_depth=0.0).simulate_vibration(revolutions, machine, rng)
        samples += sample_log_uniform(rng, 0.08, 0.25) * ripple
    for fault in sorted(faults):
        path = housing if rng.random() < 0.5 else Resonances.sample(rng, min_hz, max_hz)
        level = sample_log_uniform(rng, 0.25, 3) if strength is None else strength
        defect = Defect.sample(fault, path, rng)
        samples += level * defect.simulate_vibration(revolutions, machine, rng)
    return samples.astype(np.float32)


def generate_noise(
    revolutions: np.ndarray, machine: Machine, housing: Resonances, rng: np.random.Generator
) -> np.ndarray:
    """Return broadband noise, with modulations and impacts that are not bearing faults."""
    white, rolling = rng.standard_normal((2, len(revolutions)), np.float32)
    if rng.random() < 0.4:
        rolling *= 1 + rng.uniform(0, 0.7) * generate_tone(rng.integers(1, 3) * revolutions, rng)
    if rng.random() < 0.25:
        # A healthy bearing's stiffness varies as the balls pass through the load zone.
        rolling *= 1 + rng.uniform(0, 0.1) * generate_tone(machine.orders.bpfo * revolutions, rng)
    if rng.random() < 0.4:
        # Other shafts, belts and bearings produce weak lines at unrelated orders.
        orders = rng.uniform(0.3, 16, 6)
        modulation = sum(rng.random() * generate_tone(order * revolutions, rng) for order in orders)
        rolling *= 1 + 0.15 * modulation
    resonant = housing.compute_response(rolling, machine.rate)
    noise = _normalize_power(white + sample_log_uniform(rng, 0.1, 2) * resonant)
    impact_trains = []
    if rng.random() < 0.25:
        impact_trains.append(np.arange(rng.random(), revolutions[-1], 1.0))
    if rng.random() < 0.25:
        impact_count = 1 + int(revolutions[-1] * sample_log_uniform(rng, 0.03, 3))
        impact_trains.append(rng.uniform(0, revolutions[-1], impact_count))
    for angles in impact_trains:
        force = generate_impulses(revolutions, angles, rng.lognormal(0, 0.4, len(angles)))
        noise += sample_log_uniform(rng, 0.1, 1.5) * housing.compute_response(force, machine.rate)
    return noise


def generate_machine_tones(
    revolutions: np.ndarray, machine: Machine, rng: np.random.Generator
) -> np.ndarray:
    """Return shaft harmonics and, at random, gear mesh, mains and inverter switching tones."""
    time = np.arange(len(revolutions)) / machine.rate
    shaft_hz, max_hz = machine.rpm / 60, 0.45 * machine.rate
    level, harmonic_count = sample_log_uniform(rng, 0.1, 5), int(rng.integers(2, 11))
    total = level * generate_shaft_harmonics(revolutions, rng, harmonic_count)
    if rng.random() < 0.5:
        tooth_count, level = int(rng.integers(13, 70)), sample_log_uniform(rng, 0.2, 5)
        eccentricity = 1 + rng.uniform(0, 0.4) * generate_shaft_harmonics(revolutions, rng, 3)
        if rng.random() < 0.5:
            depth, order = rng.uniform(0, 0.3), rng.uniform(0.2, 3)
            eccentricity += depth * generate_tone(order * revolutions, rng)
        for k in range(1, min(3, int(max_hz / (tooth_count * shaft_hz))) + 1):
            total += level / k * eccentricity * generate_tone(k * tooth_count * revolutions, rng)
    if rng.random() < 0.5:
        mains_hz, level = int(rng.choice([50, 60])), sample_log_uniform(rng, 0.1, 3)
        for k in (1, 2, 3, 4, 5, 7):
            total += level * rng.random() / k**0.5 * generate_tone(k * mains_hz * time, rng)
    if rng.random() < 0.4:
        switching_hz, level = rng.uniform(0.15, 0.85) * max_hz, sample_log_uniform(rng, 0.1, 10)
        supply = revolutions * rng.integers(1, 4) * rng.uniform(1.003, 1.05)
        # Phase noise spreads the lines over several bins.
        knots = np.arange(0, time[-1] + 0.1, 0.05)
        drift = np.cumsum(rng.normal(0, sample_log_uniform(rng, 0.003, 0.15), len(knots)))
        carrier = switching_hz * time + np.interp(time, knots, drift)
        for k in (-4, -2, 0, 2, 4):
            total += level * rng.random() * generate_tone(carrier + k * supply, rng)
    return total


def generate_impulses(
    revolutions: np.ndarray, angles: np.ndarray, amplitudes: np.ndarray
) -> np.ndarray:
    indices = np.searchsorted(revolutions, angles)
    is_in_range = (indices > 0) & (indices < len(revolutions))
    return np.bincount(indices[is_in_range], amplitudes[is_in_range], len(revolutions))


def _normalize_power(samples: np.ndarray) -> np.ndarray:
    return samples / (samples.std() or 1)
