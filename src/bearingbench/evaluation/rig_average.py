"""The mean of a score over rigs, which all weigh alike."""

from collections.abc import Sequence

import numpy as np

from bearingbench.evaluation.bearing_statistics import DetectorRuns
from bearingbench.evaluation.uncertainty import Estimate, estimate_score


def estimate_rig_average(rigs: Sequence[Sequence[DetectorRuns]]) -> Estimate:
    """Each element holds one rig's detectors. The rigs are fixed; only their bearings vary."""
    estimates = [estimate_score(detectors) for detectors in rigs]
    if (rig_count := len(rigs)) == 1:
        return estimates[0]
    seeds = [sorted({seed for runs in detectors for seed in runs}) for detectors in rigs]
    run_residuals = np.bincount(
        np.concatenate(seeds), np.concatenate([item.run_residuals for item in estimates])
    )
    # Welch and Satterthwaite: a rig that dominates the variance also sets the degrees of freedom.
    variances = np.array([item.standard_error**2 for item in estimates]) + 1e-12
    degrees = np.array([item.degrees_of_freedom for item in estimates])
    return Estimate(
        value=float(np.mean([item.value for item in estimates])),
        bearing_residuals=np.mean([item.bearing_residuals for item in estimates], axis=0),
        pooled_residuals=np.concatenate([item.pooled_residuals for item in estimates]),
        class_weights=np.concatenate([item.class_weights for item in estimates]) / rig_count,
        run_residuals=run_residuals / rig_count,
        variance_factor=max(item.variance_factor for item in estimates),
        degrees_of_freedom=round(variances.sum() ** 2 / np.sum(variances**2 / degrees)),
        sample_size=round(rig_count**2 / sum(1 / item.sample_size for item in estimates)),
        singleton_weight=sum(item.singleton_weight for item in estimates) / rig_count**2,
    )
