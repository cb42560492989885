import numpy as np
import pytest
from sklearn.base import clone

from bearingbench.models.baselines import MAX_WINDOWS_PER_CLASS, build_forest, build_svm


def generate_examples(count, seed):
    """The classes differ in the radius of two features, whose scales differ by a factor of 1000."""
    points = np.random.default_rng(seed).standard_normal((count, 2))
    return points * [1, 1000], (np.hypot(*points.T) > 1.2).astype(int)


@pytest.mark.parametrize("build", [build_forest, build_svm])
def test_a_baseline_learns_a_nonlinear_boundary(build):
    model = clone(build(random_state=0)).fit(*generate_examples(400, seed=0))
    assert model.score(*generate_examples(400, seed=1)) > 0.93


def test_subsampling_is_seeded_and_keeps_a_rare_class():
    features, _ = generate_examples(3 * MAX_WINDOWS_PER_CLASS, seed=0)
    labels = (np.arange(len(features)) < 2).astype(int)
    first, second = (build_svm(random_state=1, C=2).fit(features, labels)[-1] for _ in range(2))
    assert (first.shape_fit_, first.C) == ((MAX_WINDOWS_PER_CLASS + 2, 2), 2)
    np.testing.assert_array_equal(first.support_vectors_, second.support_vectors_)
