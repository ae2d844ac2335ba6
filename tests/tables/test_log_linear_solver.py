import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

from skwic import hierarchical_terms, phi_divergence
from skwic.tables import log_linear_solver
from skwic.tables.divergence import PowerDivergence
from skwic.tables.hierarchy import Hierarchy
from skwic.tables.log_linear_solver import minimize

TWO_WAY = [(0, 1), (0, 2), (1, 2)]


def indicators(shape, terms):
    """Return a redundant design with one column per level of each term."""
    cells = np.indices(shape).reshape(len(shape), -1).T
    codes = [np.unique(cells[:, t], axis=0, return_inverse=True)[1] for t in terms]
    return np.hstack([np.eye(code.max() + 1)[code.ravel()] for code in codes])


def test_products_equal_those_of_the_dense_design():
    rng = np.random.default_rng(0)
    design = Hierarchy((3, 1, 2, 4), [(0, 2), (1, 2, 3)])
    X = design.predict(np.eye(len(design.columns))).T
    reference = indicators(design.shape, design.terms)
    rank = np.linalg.matrix_rank
    assert rank(reference) == rank(np.hstack([X, reference])) == rank(X) + 1
    assert rank(X) == X.shape[1]
    weight, coefficients = rng.random(len(X)), rng.random(X.shape[1])
    sums = design.partial_sums(weight)
    assert_allclose(design.predict(coefficients), X @ coefficients)
    assert_allclose(sums[design.columns], weight @ X)
    assert_allclose(design.gram(sums), (X.T * weight) @ X)


@pytest.mark.parametrize("power", [-2, -1, -0.5, 0, 2 / 3, 1, 5])
def test_equals_a_general_optimizer(power):
    counts = np.random.default_rng(1).integers(5, 40, 12).astype(float)
    counts[3] *= power <= -1
    X = indicators((2, 3, 2), TWO_WAY)
    reference = optimize.minimize(
        lambda beta: phi_divergence(counts, special.softmax(X @ beta), power),
        np.zeros(X.shape[1]),
    )
    solution = minimize(Hierarchy((2, 3, 2), TWO_WAY), counts, PowerDivergence(power))
    assert solution.converged
    assert_allclose(solution.probabilities, special.softmax(X @ reference.x), rtol=1e-4)


@pytest.mark.parametrize("power", [-0.5, 0, 1])
def test_minimum_at_infinity_without_an_empty_margin(power):
    # Haberman's table: with opposite corners empty, the limit is the table itself.
    counts = np.array([0.0, 3, 5, 7, 2, 4, 6, 0])
    solution = minimize(Hierarchy((2, 2, 2), TWO_WAY), counts, PowerDivergence(power))
    assert solution.converged
    assert_allclose(solution.probabilities, counts / counts.sum(), rtol=1e-8)


@pytest.mark.parametrize("scale", [0.3, 10, 1e7])
def test_margins_match_on_sparse_and_extreme_tables(scale):
    rng = np.random.default_rng(2)
    shape = (3, 2, 3, 2)
    X = {terms: indicators(shape, terms) for terms in hierarchical_terms(range(4))}
    for terms in X:
        counts = rng.poisson(scale * np.exp(3 * rng.normal(size=36))).astype(float)
        solution = minimize(Hierarchy(shape, terms), counts, PowerDivergence(0))
        assert solution.converged
        fitted = counts.sum() * solution.probabilities
        assert_allclose(fitted @ X[terms], counts @ X[terms], rtol=1e-7)


def test_too_many_parameters_for_newton(monkeypatch):
    design, counts = Hierarchy((3, 3, 3), TWO_WAY), np.arange(1.0, 28) % 11 + 1
    newton = minimize(design, counts, PowerDivergence(0))
    monkeypatch.setattr(log_linear_solver, "MAX_NEWTON_PARAMETERS", 10)
    assert_allclose(minimize(design, counts, PowerDivergence(0))[0], newton[0])
    with pytest.raises(ValueError, match=r"18 parameters.*power=0"):
        minimize(design, counts, PowerDivergence(1))
