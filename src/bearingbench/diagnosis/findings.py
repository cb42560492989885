"""What a segment shows besides a named fault, in words."""

import numpy as np

from bearingbench.bearings.faults import INNER, OUTER
from bearingbench.diagnosis.analysis import (
    CAGE,
    IMPACTS,
    SHAFT,
    SHAFT_IMPACTS,
    SPEED,
    WEAK_LINES,
)
from bearingbench.order_analysis.lines import has_shaft_impacts, measure_shaft_harmonics
from bearingbench.order_analysis.segments import Segment
from bearingbench.order_analysis.speed_search import MIN_EVIDENCE

MIN_REPORTED_SPEED_ERROR = 0.03
_MIN_REPORTED_SPEED_RANGE = 0.02
_MIN_CAGE_Z = 6.0
_MIN_SHAFT_POWER_FRACTION = 0.05
_MIN_WEAK_MARGIN = -1.0


def describe_segment(
    segment: Segment, stated_rpm: float, margins: dict[str, float], has_impacts: bool
) -> dict[str, str]:
    """Return a sentence per kind of observation."""
    observations, shaft_hz = {}, stated_rpm * segment.speed.ratio / 60
    strongest = max(margins, key=margins.__getitem__)
    if _MIN_WEAK_MARGIN < margins[strongest] <= 0:
        observations[WEAK_LINES] = (
            f"weak signs of the fault '{strongest}', as some healthy bearings have. Compare with "
            "a baseline."
        )
    if has_impacts and not segment.has_dominant_mains:
        # A race defect in a rotating load zone also has strong shaft harmonics.
        has_race_lines = max(margins[INNER], margins[OUTER]) > _MIN_WEAK_MARGIN
        if has_shaft_impacts(segment.search) and not has_race_lines:
            observations[SHAFT_IMPACTS] = (
                "impacts that repeat with the shaft, as from looseness, rubbing or a gear tooth."
            )
        else:
            observations[IMPACTS] = (
                "impulsive damage without a type: repeated impacts that no named fault explains."
            )
    fractions = measure_shaft_harmonics(segment.search, segment.window_length)
    if harmonics := [
        f"{index + 1}x ({(index + 1) * shaft_hz:.4g} Hz, {fractions[index]:.0%} of the power)"
        for index in np.flatnonzero(fractions > _MIN_SHAFT_POWER_FRACTION)
    ]:
        observations[SHAFT] = (
            f"strong shaft harmonics at {', '.join(harmonics)}, as from imbalance, misalignment or "
            "looseness."
        )
    if segment.get_feature("cage_lines") > _MIN_CAGE_Z:
        cage_hz = shaft_hz * segment.search.nominal_orders["cage"]
        observations[CAGE] = (
            f"cage lines at multiples of {cage_hz:.4g} Hz, as from cage wear or unequal or damaged "
            "rolling elements."
        )
    if segment.speed.evidence < MIN_EVIDENCE:
        observations[SPEED] = "no distinct lines confirm the speed, or that the machine is running."
    return observations


def describe_ambiguity(segment: Segment, stated_rpm: float) -> str:
    alternatives = segment.speed.alternatives.items()
    choices = " or ".join(f"{fault} at {stated_rpm * r:.0f} rpm" for fault, r in alternatives)
    return (
        f"the result is ambiguous: {choices} would explain the spectrum equally well, and no shaft "
        "harmonics decide. Record in another position or direction."
    )


def list_speed_warnings(rpm: float, rpm_range: tuple[float, float], stated_rpm: float) -> list[str]:
    warnings = []
    if abs(rpm / stated_rpm - 1) > MIN_REPORTED_SPEED_ERROR:
        warnings.append(
            f"the estimated speed is {rpm:.5g} rpm, {rpm / stated_rpm - 1:+.1%} from "
            f"rpm={stated_rpm:g}. Check the speed and the sample rate."
        )
    if np.ptp(rpm_range) > _MIN_REPORTED_SPEED_RANGE * rpm:
        warnings.append(
            f"the speed drifts between {rpm_range[0]:.4g} and {rpm_range[1]:.4g} rpm. The envelope "
            "spectrum is over shaft angle."
        )
    return warnings


def describe_mains(segment: Segment) -> str:
    assert segment.mains
    return (
        f"the envelope has lines at multiples of {segment.mains.pulse_rate_hz:.0f} Hz, as mains "
        "interference does. They are treated as electrical, which hides a fault at that frequency."
    )
