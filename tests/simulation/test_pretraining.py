import numpy as np

from bearingbench.order_analysis.textbook import compute_envelope_peaks
from bearingbench.simulation.pretraining import simulate_pretraining_rigs


def test_a_rig_depends_only_on_the_seed_and_its_index():
    first, longer, reseeded = (
        next(simulate_pretraining_rigs(count, seed)) for count, seed in ((1, 0), (3, 0), (1, 1))
    )
    np.testing.assert_array_equal(first.windows, longer.windows)
    assert first.machine == longer.machine != reseeded.machine


def test_each_label_raises_the_peaks_at_its_fault_frequency():
    rigs = list(simulate_pretraining_rigs(30, seed=0))
    assert [rig.labels.sum(axis=1).tolist() for rig in rigs[:2]] == [[0, 1, 1, 1, 2], [0, 1, 1, 1]]
    peaks = np.log([compute_envelope_peaks(rig.windows[:4], rig.machine) for rig in rigs])
    increase = (peaks[:, 1:] - peaks[:, :1]).mean(axis=0)
    np.testing.assert_array_equal(increase.argmax(axis=1), rigs[0].labels[1:4].argmax(axis=1))
    assert increase.diagonal().min() > 0.1
