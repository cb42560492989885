"""The signals of the CWRU benchmark, read from its MATLAB files."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from scipy.io import loadmat

from bearingbench.bearings.geometry import FaultOrders, Machine
from bearingbench.bearings.signals import Signal
from bearingbench.datasets.cwru.catalogue import BEARING_AT, FAULTY, HEALTHY_LOADS, RPM_AT_LOAD

# The files do not state their rates, and some hold no speed or a wrong one.
FAULTY_RATE = 12_000.0
HEALTHY_RATE = 48_000.0


def iter_cwru_signals(directory: Path, healthy: Iterable[int]) -> Iterator[Signal]:
    """Both sensors of each recording `directory/<number>.mat`, at the original rate."""
    for (end, fault, mils), numbers in FAULTY.items():
        for load, number in enumerate(numbers, start=1):
            yield from _read_recording(directory, number, load, end, fault, f"{mils:02d}")
    for number in sorted(healthy):
        yield from _read_recording(directory, number, HEALTHY_LOADS[number])


def _read_recording(
    directory: Path, number: int, load: int, end: str = "", fault: str = "", size: str = ""
) -> Iterator[Signal]:
    # Exact names, because 99.mat also holds the variables of 98.mat.
    variables = {location: f"X{number:03d}_{location}_time" for location in BEARING_AT}
    contents = loadmat(directory / f"{number}.mat", variable_names=list(variables.values()))
    condition = f"{end}-{fault}-{size}" if fault else "healthy"
    for location, variable in variables.items():
        yield Signal(
            recording=number,
            location=location,
            bearing=condition if location == end else f"{location}-healthy",
            condition=condition,
            faults=frozenset([fault] if location == end else []),
            machine=Machine(
                rate=FAULTY_RATE if fault else HEALTHY_RATE,
                rpm=RPM_AT_LOAD[load],
                orders=FaultOrders.from_model(BEARING_AT[location]),
            ),
            samples=contents[variable].ravel(),
            size=size,
            load=f"{load} hp",
        )
