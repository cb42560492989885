"""The signal: one sensor's samples in one recording, and what is known about them."""

from dataclasses import dataclass

import numpy as np

from bearingbench.bearings.geometry import Machine


@dataclass(frozen=True)
class Signal:
    """What every dataset yields. (`recording`, `location`) is unique in a dataset."""

    recording: int | str
    location: str
    bearing: str
    """The physical bearing at this sensor's location."""
    condition: str
    """The assembly: one name for all recordings made with the same set of bearings."""
    faults: frozenset[str]
    """The fault types in `bearing`; empty if it is healthy."""
    machine: Machine
    samples: np.ndarray
    """One axis or, under the setting `channels`, (channel, sample)."""
    size: str = ""
    """The fault size of the condition, for splits by size. Empty if healthy or unknown."""
    load: str = ""
    """The operating point, for splits by load."""
    rig: int = 0
    """The index of its dataset in the experiment. Names identify bearings only within a rig."""
