"""Simulated recordings as an analyst takes them: of any length, and with disturbances."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bearingbench.bearings.faults import BEARING_FAULTS
from bearingbench.bearings.geometry import Machine
from bearingbench.bearings.signals import Signal
from bearingbench.simulation.pretraining import PRETRAINING_RATES, RandomRig, sample_orders
from bearingbench.simulation.vibration import generate_impulses, generate_tone, sample_log_uniform


def simulate_field_recordings(rig_count: int, seed: int) -> Iterator[Signal]:
    """Yield a healthy and a faulty recording of each rig. Every fourth rig has two faults."""
    for index in range(rig_count):
        rng = np.random.default_rng([seed, index, 1])
        orders, stated_orders = sample_orders(rng)
        rate, rpm = float(rng.choice(PRETRAINING_RATES)), sample_log_uniform(rng, 450, 3600)
        seconds = min(sample_log_uniform(rng, 16, 300) * 60 / rpm, 5)
        rig = RandomRig(Machine(rate, rpm, orders), seconds, rng)
        background = rig.simulate_background() + _simulate_disturbances(rig)
        own_orders = np.array([orders.bpfi, orders.bpfo, 2 * orders.bsf])
        if np.abs(rig.adjacent_fault_order / own_orders - 1).min() < 0.025:
            continue  # An adjacent bearing's fault at that order is indistinguishable.
        gains = np.ones(len(background))
        if rng.random() < 0.15:
            # A change of load changes the level.
            gains[rng.integers(len(gains)) :] = sample_log_uniform(rng, 0.4, 2.5)
        stated_rpm = rpm * rng.normal(1, rng.choice([0.002, 0.01, 0.035]))
        # An axial load changes the contact angle, which moves BPFI and BPFO in opposite directions.
        shift = orders.bpfo * rng.normal(0, 0.01)
        bpfi, bpfo = stated_orders.bpfi + shift, stated_orders.bpfo - shift
        stated_orders = replace(stated_orders, bpfi=bpfi, bpfo=bpfo)
        machine = replace(rig.machine, rpm=stated_rpm, orders=stated_orders)
        damaged = [BEARING_FAULTS[(index + n) % 3] for n in range(1 + (index % 4 == 0))]
        for faults in ([], damaged):
            samples = gains * (background + sum(map(rig.simulate_damage, faults)))
            yield Signal(
                recording=f"{index}-{len(faults)}",
                location="housing",
                bearing=f"rig-{index}-{len(faults)}",
                condition=f"rig-{index}",
                faults=frozenset(faults),
                machine=machine,
                samples=samples.astype(np.float32),
            )


def _simulate_disturbances(rig: RandomRig) -> np.ndarray:
    rng, revolutions = rig.rng, rig.revolutions
    samples = np.zeros(len(revolutions))
    if rng.random() < 0.3:
        # Unequal ball diameters modulate a healthy bearing's rolling noise at the cage frequency.
        cage = revolutions * rig.machine.orders.ftf * rng.normal(1, 0.004)
        tones = [rng.uniform(0, 0.3) * generate_tone(k * cage, rng) for k in (1, 2, 3)]
        samples += rig.excite_with_noise(np.exp(np.sum(tones, axis=0)))
    if rng.random() < 0.15:
        # Knocks from outside the bearing.
        angles = rng.uniform(0, revolutions[-1], rng.integers(1, 6))
        force = generate_impulses(revolutions, angles, rng.lognormal(0, 0.5, len(angles)))
        samples += rig.excite_structure(force, 0.3, 2)
    return samples
