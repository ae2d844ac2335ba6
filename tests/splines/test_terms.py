"""A term of one's own, against a plain penalized solve."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skwic import PSplineRegressor, WeightedICSearchCV
from skwic.families import Family, Poisson
from skwic.splines.terms import SplineDesign, Term

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (200, 3))
Y = X[:, 0] ** 2 * X[:, 2] + RNG.normal(0, 0.1, 200)
ROUGHNESS, SAME = np.diag([0.0, 0, 1, 4]), np.eye(4)


@dataclass
class Powers(Term):
    """Products of powers, whose constant is the first function and not their sum."""

    columns: tuple = (0, 2)
    second: np.ndarray = None

    def design(self, x, z):
        left, right = (np.vander(column, 4, increasing=True) for column in (x, z))
        return SplineDesign.dense((left[:, :, None] * right[:, None]).reshape(-1, 16))

    def penalties(self):
        second = ROUGHNESS if self.second is None else self.second
        return [
            np.kron(ROUGHNESS, SAME),
            np.kron(SAME if self.second is None else second, second),
        ]

    def constraints(self, n_basis):
        return np.eye(1, n_basis)


class Surface(PSplineRegressor):
    term = Powers()

    def build_terms(self, columns):
        return [self.term]


def test_fixed_penalties_equal_a_plain_solve():
    model = Surface([0.01, 0.3]).fit(X, Y)
    B, (first, second) = Powers().design(X[:, 0], X[:, 2]).values, Powers().penalties()
    hat = B @ np.linalg.solve(B.T @ B + 200 * (0.01 * first + 0.3 * second), B.T)
    assert_allclose(model.predict(X), hat @ Y, atol=1e-9)
    assert model.edf_ == pytest.approx(np.trace(hat))
    terms = model.predict_terms(X)
    assert_allclose(terms[:, 0] + model.intercept_, hat @ Y, atol=1e-9)
    assert terms.mean() == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(("family", "y"), [("gaussian", Y), ("gamma", np.exp(Y))])
def test_each_penalty_is_chosen(family, y):
    model = Surface(family=family).fit(X, y)
    curved, straight = model.alpha_
    assert straight > 30 * curved
    truth = (np.exp if family == "gamma" else np.asarray)(X[:, 0] ** 2 * X[:, 2])
    assert np.std(model.predict(X) - truth) < 0.04
    low, high = model.predict_interval(X, level=0.9999).T
    assert ((low < truth) & (truth < high)).all()


def test_penalties_that_do_not_commute_are_refused():
    model = Surface()
    model.term = Powers(second=np.diff(SAME, axis=0).T @ np.diff(SAME, axis=0))
    with pytest.raises(ValueError, match="do not commute"):
        model.fit(X, Y)


def test_functions_that_form_no_constant_are_refused():
    class Step(Term):
        columns = (0,)

        def design(self, x):
            return SplineDesign.dense(1.0 * (x[:, None] > 5))

    class Model(PSplineRegressor):
        def build_terms(self, columns):
            return [Step()]

    with pytest.raises(ValueError, match="Step do not add up to 1"):
        Model().fit(np.arange(20.0)[:, None], np.arange(20.0))


def test_a_family_without_its_constants_is_not_ranked_against_another():
    class Counts(Family):
        def terms(self, predictor):
            return Poisson(self.y).terms(predictor)

    X, y = np.arange(40.0)[:, None], np.arange(40) % 7
    grid = {"family": [Counts, "poisson"]}
    with pytest.raises(ValueError, match="different losses"):
        WeightedICSearchCV(PSplineRegressor(), grid, criterion="loo").fit(X, y)
