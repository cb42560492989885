"""The analysis of one segment, and the combination of a recording's segments."""

from dataclasses import dataclass, replace

import numpy as np

from bearingbench.bearings.faults import INNER, OUTER
from bearingbench.bearings.geometry import Machine
from bearingbench.diagnosis.analysis import AMBIGUOUS, Analysis, FaultLines, Spectrum
from bearingbench.diagnosis.findings import (
    describe_ambiguity,
    describe_mains,
    describe_segment,
    list_speed_warnings,
)
from bearingbench.diagnosis.scorer import SegmentScorer
from bearingbench.diagnosis.screening import has_repeated_impacts
from bearingbench.order_analysis.lines import (
    compute_modulation_spectrum,
    find_unexplained_orders,
    measure_fault_lines,
)
from bearingbench.order_analysis.segments import analyze_segment
from bearingbench.order_analysis.speed_search import MIN_EVIDENCE

_SEGMENT_QUANTILE = 0.9  # Ignores isolated segments of a long recording.
_SYNCHRONOUS_MARGIN = -4.0
_MIN_DISTINCT_COMB = 3.5


@dataclass(frozen=True)
class SegmentVerdict:
    analysis: Analysis
    rpm_range: tuple[float, float] | None
    """None if no lines determine the speed."""


def judge_segment(
    samples: np.ndarray, machine: Machine, scorer: SegmentScorer, base: Analysis
) -> SegmentVerdict:
    """`base` has the indicators and the amplitude spectrum of the whole recording."""
    segment = analyze_segment(samples, machine)
    search, rpm = segment.search, machine.rpm * segment.speed.ratio
    margins = scorer.compute_margins(segment.features)
    for fault in (INNER, OUTER):
        if segment.is_synchronous(fault):
            margins[fault] = min(margins[fault], _SYNCHRONOUS_MARGIN)
    named = [fault for fault, margin in margins.items() if margin > 0]
    depths, level = compute_modulation_spectrum(search, machine)
    lines = {}
    for fault, margin in margins.items():
        depth, snr = measure_fault_lines(search, depths, fault, fault in named)
        lines[fault] = FaultLines(level * depth, depth, snr, margin)
    has_impacts = has_repeated_impacts(samples, machine)
    observations, warnings = describe_segment(segment, machine.rpm, margins, has_impacts), []
    unexplained_orders = find_unexplained_orders(search, depths, named)
    if segment.has_dominant_mains:
        warnings.append(describe_mains(segment))
        unexplained_orders = []  # Prewhitening mixes the mains lines with other tones.
    rivals = segment.speed.alternatives.keys()
    if rivals & named or (rivals and search.fault_heights.max() > _MIN_DISTINCT_COMB):
        observations[AMBIGUOUS] = describe_ambiguity(segment, machine.rpm)
        warnings.append("the speed is ambiguous, so no fault is named.")
        margins = {fault: min(margin, 0.0) for fault, margin in margins.items()}
    analysis = replace(
        base,
        margins=margins,
        rpm=rpm,
        has_mains=segment.has_dominant_mains,
        observations=observations,
        warnings=warnings,
        unexplained_hz=[order * rpm / 60 for order in unexplained_orders],
        lines=lines,
        envelope_spectrum=Spectrum(search.order_axis[1], (level * depths).astype(np.float32)),
    )
    rpm_range = rpm * segment.speed_range[0], rpm * segment.speed_range[1]
    return SegmentVerdict(analysis, rpm_range if segment.speed.evidence >= MIN_EVIDENCE else None)


def combine_verdicts(verdicts: list[SegmentVerdict], stated_rpm: float) -> Analysis:
    """Take each fault from the segment at its quantile, and the rest from that of all damage."""
    analyses = [verdict.analysis for verdict in verdicts]
    index = round(_SEGMENT_QUANTILE * (len(analyses) - 1))
    by_fault = {
        fault: sorted(analyses, key=lambda a: a.margins[fault])[index]
        for fault in analyses[0].lines
    }
    margins = {fault: selected.margins[fault] for fault, selected in by_fault.items()}
    analysis = sorted(analyses, key=lambda a: (a.is_damaged, max(a.margins.values())))[index]
    rpm, warnings = analysis.rpm, analysis.warnings
    if determined := [verdict for verdict in verdicts if verdict.rpm_range]:
        rpm = float(np.mean([verdict.analysis.rpm for verdict in determined]))
        minima, maxima = np.transpose([verdict.rpm_range for verdict in determined])
        rpm_range = np.quantile(minima, 0.05), np.quantile(maxima, 0.95)
        warnings = warnings + list_speed_warnings(rpm, rpm_range, stated_rpm)
    return replace(
        analysis,
        margins=margins,
        lines={fault: selected.lines[fault] for fault, selected in by_fault.items()},
        rpm=rpm,
        warnings=warnings,
        unexplained_hz=[hz * rpm / analysis.rpm for hz in analysis.unexplained_hz],
    )
