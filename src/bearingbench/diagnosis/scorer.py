"""The bundled scorer: `rig-invariant` on the mean spectra of a segment."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save

from bearingbench.bearings.faults import BALL, BEARING_FAULTS
from bearingbench.order_analysis.logistic import compute_logits
from bearingbench.order_analysis.segments import SEGMENT_FEATURES

BUNDLED_MODEL = Path(__file__).with_name("bundled.safetensors")
_MIN_LINE_Z = 3.5
_MIN_BALL_COMB = 2.0
_MIN_SECOND_BALL_COMB = 2.5
_MAX_PEAK = 3.75
_EVIDENCE_SLOPE = 4.0


@dataclass(frozen=True)
class SegmentScorer:
    weights: np.ndarray
    """A column per bearing fault, in the layout of `fit_logistic`."""
    thresholds: np.ndarray

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**load_file(path))

    def save(self, path: Path) -> None:
        path.write_bytes(save(asdict(self)))

    def compute_margins(self, features: np.ndarray) -> dict[str, float]:
        """Return each fault's logit over its threshold."""
        values = compute_logits(features, self.weights) - self.thresholds
        margins = dict(zip(BEARING_FAULTS, values.tolist(), strict=True))
        has_race_fault = any(margins[fault] > 0 for fault in margins if fault != BALL)
        evidence = compute_ball_evidence(features, has_race_fault)
        if evidence <= 0:
            margins[BALL] = min(margins[BALL], _EVIDENCE_SLOPE * evidence)
        return margins


def compute_ball_evidence(features: np.ndarray, has_race_fault: bool) -> float:
    """Return a margin that is positive if the ball's or the cage's frequency is in the spectrum.

    Knocks and load changes also produce bursts, so bursts alone do not name the ball.
    """
    comb, humps, cage, peak = (
        float(features[SEGMENT_FEATURES.index(name)])
        for name in ("ball.masked_comb", "ball_humps", "cage_lines", "max_peak")
    )
    # Other periodic impacts, as of a race defect, have cage lines and sidebands of their own.
    if has_race_fault or peak > _MAX_PEAK:
        return comb / _MIN_SECOND_BALL_COMB - 1
    return max(max(humps, cage) / _MIN_LINE_Z, comb / _MIN_BALL_COMB) - 1
