"""The simulated demo rig, with the sensor locations and fault sizes of CWRU."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from bearingbench.bearings.faults import BEARING_FAULTS
from bearingbench.bearings.geometry import BEARING_MODELS, Machine
from bearingbench.bearings.signals import Signal
from bearingbench.simulation.vibration import (
    INNER,
    OUTER,
    Defect,
    Resonances,
    generate_shaft_harmonics,
    simulate_shaft_angle,
)

SAMPLE_RATE_HZ = 12_000.0
ORDERS = {"DE": BEARING_MODELS["6205"], "FE": BEARING_MODELS["6203"]}
RPM_BY_LOAD = {"1": 1772.0, "2": 1750.0}
STRENGTH_BY_SIZE = {"07": 0.45, "14": 0.7, "21": 1.1}
CROSS_TALK = 0.3


@dataclass(frozen=True)
class _Bearing:
    name: str
    signature: Resonances
    """Filters the bearing's rolling noise, so that a model can identify it under a leaky split."""
    defects: list[Defect] = field(default_factory=list)
    size: str = ""
    strength: float = 0.0

    def simulate_vibration(
        self, revolutions: np.ndarray, machine: Machine, rng: np.random.Generator
    ) -> np.ndarray:
        rolling_noise = rng.standard_normal(len(revolutions))
        samples = 0.5 * self.signature.compute_response(rolling_noise, SAMPLE_RATE_HZ)
        for defect in self.defects:
            samples += self.strength * defect.simulate_vibration(revolutions, machine, rng)
        return samples


def simulate_rig(seconds: float, seed: int) -> Iterator[Signal]:
    """Yield 2 sensors x 22 conditions x 2 loads. The bearings depend only on `seed`."""
    recording = 0
    for condition, size, bearings in _iter_conditions(np.random.default_rng(seed)):
        for load, rpm in RPM_BY_LOAD.items():
            recording += 1
            rng = np.random.default_rng([seed, recording])
            sensors = _simulate_sensors(bearings, rpm, seconds, rng)
            for end, bearing in bearings.items():
                yield Signal(
                    recording=recording,
                    location=end,
                    bearing=bearing.name,
                    condition=condition,
                    faults=frozenset(defect.fault for defect in bearing.defects),
                    machine=Machine(SAMPLE_RATE_HZ, rpm, ORDERS[end]),
                    samples=sensors[end],
                    size=size,
                    load=load,
                )


def _iter_conditions(rng: np.random.Generator) -> Iterator[tuple[str, str, dict[str, _Bearing]]]:
    """Yield each condition's name, fault size and bearing per end."""
    healthy = {end: _Bearing(f"{end}-healthy", Resonances.sample(rng, 500, 5000)) for end in ORDERS}
    yield "healthy", "", healthy
    single_faults = [(end, (fault,)) for end in ORDERS for fault in BEARING_FAULTS]
    for end, faults in [*single_faults, ("DE", (INNER, OUTER))]:
        for size, strength in STRENGTH_BY_SIZE.items():
            bearing = _Bearing(
                name=f"{end}-{'+'.join(faults)}-{size}",
                signature=Resonances.sample(rng, 500, 5000),
                defects=[Defect.sample(f, Resonances.sample(rng, 2200, 4200), rng) for f in faults],
                size=size,
                strength=strength * rng.uniform(0.8, 1.25),
            )
            yield bearing.name, size, healthy | {end: bearing}


def _simulate_sensors(
    bearings: dict[str, _Bearing], rpm: float, seconds: float, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    true_rpm = rpm * rng.uniform(0.998, 1.002)
    machines = {end: Machine(SAMPLE_RATE_HZ, true_rpm, ORDERS[end]) for end in bearings}
    revolutions = simulate_shaft_angle(machines["DE"], seconds, rng)
    sources = {
        end: bearings[end].simulate_vibration(revolutions, machines[end], rng) for end in bearings
    }
    sensors = {}
    for end in bearings:
        samples = rng.standard_normal(len(revolutions))
        samples += 0.7 * generate_shaft_harmonics(revolutions, rng, 5)
        for source, vibration in sources.items():
            samples += vibration if source == end else CROSS_TALK * vibration
        sensors[end] = (0.1 * samples).astype(np.float32)
    return sensors
