from itertools import islice

import numpy as np
import pytest
from scipy.optimize import minimize

from networks.mtsl import auxiliary_targets, fit_mtsl, iterates, objective

CLASSES, SPARSITY, SPREAD = 3, 2.0, 0.3


def problem(samples, features):
    rng, labels = np.random.default_rng(0), np.arange(samples) % CLASSES
    return rng.normal(size=(samples, features)) + np.eye(CLASSES, features)[labels], labels


def test_auxiliary_targets_reflect_the_other_classes():
    np.testing.assert_array_equal(
        auxiliary_targets(np.array([2]), 3)[:, 0], [[-1, 0, 2], [0, -1, 2]]
    )


@pytest.mark.parametrize("shape", [(30, 6), (12, 400)])
def test_the_objective_never_rises(shape):
    x, labels = problem(*shape)
    steps = islice(iterates(x, labels, CLASSES, SPARSITY, SPREAD), 40)
    values = [objective(x, u, labels, SPARSITY, SPREAD) for u in steps]
    assert (np.diff(values) <= 1e-9).all() and values[-1] < values[0]


@pytest.mark.parametrize("shape", [(30, 6), (9, 14)])
def test_the_solution_matches_a_generic_optimizers(shape):
    x, labels = problem(*shape)
    [ours] = fit_mtsl([x], labels, CLASSES, SPARSITY, SPREAD, rounds=3000)
    generic = minimize(
        lambda u: objective(x, u.reshape(ours.shape), labels, SPARSITY, SPREAD),
        np.full(ours.size, 0.1),
    )
    assert objective(x, ours, labels, SPARSITY, SPREAD) == pytest.approx(generic.fun, rel=1e-4)
    np.testing.assert_allclose(ours.ravel(), generic.x, atol=5e-3)


def test_each_of_many_modalities_gets_its_own_projection():
    modalities = [problem(12, features)[0] for features in (3, 50, 20_000)]
    projections = fit_mtsl(modalities, problem(12, 3)[1], CLASSES, SPARSITY, SPREAD)
    assert [u.shape for u in projections] == [(3, 3), (50, 3), (20_000, 3)]
    np.testing.assert_array_equal((modalities[2] @ projections[2]).argmax(-1), np.arange(12) % 3)
