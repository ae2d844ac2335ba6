import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from skwic.solvers.design import column_design


@pytest.mark.parametrize("container", [np.array, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(("n", "p", "tolerance"), [(40, 8, 1e-12), (6000, 30, 1e-5)])
@pytest.mark.parametrize("max_pairs", [0, 2**24])
def test_products_equal_those_of_the_matrix(
    container, intercept, n, p, tolerance, max_pairs, monkeypatch
):
    monkeypatch.setattr("skwic.solvers.design._MAX_PAIRS", max_pairs)
    rng = np.random.default_rng(0)
    X = rng.normal(2, size=(n, p)) * (rng.random((n, p)) < np.r_[[0.03] * (p - 1), 0.6])
    weight = rng.random(n)
    design = column_design(container(X), weight, intercept)
    matrix = design.rows(slice(None))
    coefficients = rng.normal(size=(design.shape[1], 2))
    root = np.triu(rng.normal(size=(design.shape[1],) * 2))
    norms = ((matrix @ root) ** 2).sum(axis=1)
    constant, slopes = design.split(coefficients)
    for computed, expected in [
        (design.predict(coefficients), X @ slopes + constant),
        (design.predict(coefficients), matrix @ coefficients),
        (design.adjoint(weight), weight @ matrix),
        (design.gram(weight), matrix.T * weight @ matrix),
        (design.gram(weight - 0.5), matrix.T * (weight - 0.5) @ matrix),
        (design.gram_diagonal(weight), weight @ matrix**2),
        (design.grams(-np.outer(weight, range(10)))[1], -matrix.T * weight @ matrix),
        (
            np.vstack([q for _, q in design.quadratics(np.array([root] * 10), 25)])[
                :, 0
            ],
            (matrix @ root * matrix).sum(axis=1),
        ),
        (design.squared_norms(root), norms),
        (design.quadratic(root @ root.T), norms),
    ]:
        assert_allclose(computed, expected, atol=tolerance * np.abs(expected).max())
