"""Print the verdicts of the bundled detector on real rigs, as the table of docs/detector.md.

DIRECTORY contains adi/ (with signals.csv), cwru/, hit-sm/, ims-2/, mfpt/, mfpt-healthy/ and
xjtu-1_1/. Wrong speeds, drift and interference are simulated on these recordings.
"""

import argparse
import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import soundfile
from scipy.io import loadmat
from scipy.signal import resample_poly

from bearingbench import trend
from bearingbench.bearings.geometry import FaultOrders, Machine
from bearingbench.datasets.cwru.recordings import iter_cwru_signals
from bearingbench.diagnosis.analysis import Recording
from bearingbench.diagnosis.detector import BundledDetector
from bearingbench.simulation.fleet import simulate_fleet

DETECTOR = BundledDetector()
IMS = Machine(20_000, 2000, FaultOrders(8.908, 7.092, 4.198, 0.443))
XJTU = Machine(25_600, 2100, FaultOrders.from_model("UER204"))


@dataclass(frozen=True)
class Example:
    channels: list[np.ndarray]
    machine: Machine
    faults: frozenset[str] = frozenset()


def iter_adi(directory: Path) -> Iterator[Example]:
    for row in csv.DictReader((directory / "signals.csv").read_text().splitlines()):
        samples, rate = soundfile.read(directory / row["file"])
        machine = Machine(rate, float(row["rpm"]), FaultOrders.from_model("ER-12K"))
        yield Example(list(samples.T), machine, frozenset([row["faults"]]) - {"healthy"})


def iter_hit_sm(directory: Path) -> Iterator[Example]:
    faults = {"IR": ["inner"], "OR": ["outer"], "No": []}
    for path in sorted(directory.glob("*.mat")):
        (samples,) = (value for name, value in loadmat(path).items() if not name.startswith("__"))
        machine = Machine(51_200, float(path.stem.split("_")[1]), FaultOrders.from_model("6205"))
        yield Example([samples.ravel()], machine, frozenset(faults[path.name[:2]]))


def iter_mfpt(directory: Path) -> Iterator[Example]:
    machine = Machine(48_828, 1500, FaultOrders.from_model("MFPT"))
    for path in sorted(directory.glob("mfpt/*.mat")):
        samples = loadmat(path, simplify_cells=True)["bearing"]["gs"]
        yield Example([samples], machine, frozenset([path.name[:5].lower()]))
    for path in sorted(directory.glob("mfpt-healthy/*.txt")):
        yield Example([np.loadtxt(path)], machine)


def iter_cwru(directory: Path) -> Iterator[Example]:
    """Yield the signal at each faulty bearing's location, and the healthy recordings."""
    for signal in iter_cwru_signals(directory, healthy=[97, 98]):
        if signal.faults or signal.condition == "healthy":
            yield Example([signal.samples], signal.machine, signal.faults)


def iter_non_vibration(directory: Path, healthy: Example) -> Iterator[Example]:
    """Yield IMS at a standstill, a tachometer, a sine, and `healthy` with mains spikes."""
    for path in sorted((directory / "ims-2").iterdir())[-2:]:
        yield Example(list(np.loadtxt(path).T), IMS)
    machine = Machine(25_600, 1480, FaultOrders.from_model("6205"))
    time = np.arange(4 * 25_600) / machine.rate
    noise = np.random.default_rng(0).normal(0, 0.01, len(time))
    yield Example([(time * machine.rpm % 1 < 0.1) + noise], machine)
    yield Example([np.sin(2 * np.pi * 50 * time)], machine)
    samples = healthy.channels[0].copy()
    samples[:: round(healthy.machine.rate / 120)] += 10 * samples.std()
    yield replace(healthy, channels=[samples])


def misstate_speed(example: Example, ratio: float) -> Example:
    return replace(example, machine=replace(example.machine, rpm=ratio * example.machine.rpm))


def add_drift(example: Example, amplitude: float = 0.08) -> Example:
    """Replay the recording at a speed that rises linearly by twice `amplitude`."""
    length = len(example.channels[0])
    speeds = np.linspace(1 - amplitude, 1 + amplitude, length)
    positions, indices = 8 * (np.cumsum(speeds) - speeds[0]), np.arange(8 * length)
    channels = [np.interp(positions, indices, resample_poly(x, 8, 1)) for x in example.channels]
    return replace(example, channels=channels)


def print_row(name: str, examples: Iterable[Example]) -> None:
    """A recording's verdict is the union over its channels."""
    counts: Counter[str] = Counter()
    for example in examples:
        analyses = [
            DETECTOR.analyze_recording(Recording(samples, example.machine))
            for samples in example.channels
        ]
        named = {fault for analysis in analyses for fault in analysis.faults}
        is_damaged = any(analysis.is_damaged for analysis in analyses)
        state = "faulty" if example.faults else "healthy"
        counts[state] += 1
        counts[f"{state} flagged"] += is_damaged
        counts[f"{state} wrong"] += bool(named - example.faults)
        counts[f"{state} named"] += named == example.faults
    columns = {
        "faulty": ("", " named", " flagged", " wrong"),
        "healthy": ("", " wrong", " flagged"),
    }
    cells = [
        str(counts[state + outcome]) if counts[state] else ""
        for state, outcomes in columns.items()
        for outcome in outcomes
    ]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def print_trend(name: str, directory: Path, machine: Machine, channel: str = "all") -> None:
    options = {"rate": machine.rate, "rpm": machine.rpm, "orders": machine.orders}
    result = trend(directory, channel=channel, **options)
    files = (Path(file).name if file else "none" for file in (result.first_alarm, result.onset))
    cells = [name, *files, ", ".join(result.faults), result.channel or ""]
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--rigs", type=int, default=400, help="number of simulated rigs")
    arguments = parser.parse_args()
    directory = arguments.directory
    rigs = {
        "MFPT": list(iter_mfpt(directory)),
        "HIT-SM": list(iter_hit_sm(directory / "hit-sm")),
        "ADI": list(iter_adi(directory / "adi")),
        "CWRU": list(iter_cwru(directory / "cwru")),
    }
    print("| input | faulty | named | flagged | wrong | healthy | wrong | flagged |")
    print(f"|{'---|' * 8}")
    for name, examples in rigs.items():
        print_row(name, examples)
        for label, ratio in (("low", 0.93), ("high", 1.07)):
            print_row(
                f"{name}, speed stated 7% {label}", (misstate_speed(e, ratio) for e in examples)
            )
        print_row(f"{name}, drift of ±8%", map(add_drift, examples))
    fan_end_97 = rigs["CWRU"][-3]
    print_row(
        "Standstill, tachometer, sine, mains spikes", iter_non_vibration(directory, fan_end_97)
    )
    fleet = simulate_fleet(arguments.rigs, seed=2)
    print_row("Simulated rigs", (Example([s.samples], s.machine, s.faults) for s in fleet))
    print(f"\n| `trend` | first alarm | onset | fault | channel |\n|{'---|' * 5}")
    print_trend("IMS-2", directory / "ims-2", IMS)
    print_trend("IMS-2, column 2 alone", directory / "ims-2", IMS, channel="2")
    print_trend("XJTU 1_1", directory / "xjtu-1_1", XJTU)


if __name__ == "__main__":
    main()
