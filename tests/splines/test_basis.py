import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline

from skwic.splines.basis import BSplineBasis

POINTS = np.r_[0.0, np.random.default_rng(0).random(50), 1.0]


def dense(basis, points, derivative=0):
    return basis.design(np.asarray(points, float), derivative).matrix.toarray()


@pytest.mark.parametrize(
    ("degree", "derivative"), [(0, 0), (1, 0), (3, 0), (3, 1), (5, 2)]
)
def test_values_equal_scipys(degree, derivative):
    knots = np.arange(-degree, 13) / (12 - degree)
    expected = BSpline(knots, np.eye(12), degree)(POINTS, derivative)
    assert_allclose(
        dense(BSplineBasis(12, degree), POINTS, derivative), expected, atol=1e-11
    )


def test_periodic_functions_and_penalty_wrap():
    basis = BSplineBasis(8, periodic=True)
    wrapped = np.eye(8)[np.arange(11) % 8]
    spline = BSpline(np.arange(-3, 12) / 8, wrapped, 3, extrapolate="periodic")
    assert_allclose(dense(basis, 7 * POINTS - 3), spline(7 * POINTS - 3), atol=1e-13)
    assert_allclose(basis.penalty[0], [6, -4, 1, 0, 0, 0, 1, -4])
    assert_allclose(np.roll(basis.penalty, 1, (0, 1)), basis.penalty)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_penalty_is_the_sum_of_squared_differences(order):
    basis, coef = BSplineBasis(9, penalty_order=order), POINTS[:9]
    assert_allclose(coef @ basis.penalty @ coef, np.sum(np.diff(coef, order) ** 2))
    assert np.linalg.matrix_rank(basis.penalty) == 9 - basis.nullity


@pytest.mark.parametrize(("extrapolation", "slope"), [("linear", 1), ("constant", 0)])
def test_extrapolation(extrapolation, slope):
    basis = BSplineBasis(10, extrapolation=extrapolation)
    edge, tangent = dense(basis, [0, 1]), slope * dense(basis, [0, 1], 1)
    assert_allclose(dense(basis, [-2, 4]), edge + [[-2], [3]] * tangent, atol=1e-13)
    assert_allclose(dense(basis, [-2, 4], 1), tangent)
    assert not dense(basis, [-2, 4], 2).any()


@pytest.mark.parametrize("periodic", [False, True])
@pytest.mark.parametrize("n_columns", [2, 20])
def test_products_equal_dense_ones_alone_and_stacked(periodic, n_columns):
    rng, basis = np.random.default_rng(1), BSplineBasis(7, periodic=periodic)
    points, weight = rng.random((2, 3, 30))
    coef, values = rng.random((3, 7, n_columns)), rng.random((3, 30, n_columns))
    matrix, B = rng.random((3, 7, 7)), np.array([dense(basis, row) for row in points])
    stack = basis.design(points)
    for design, s in (stack, slice(None)), (basis.design(points[1]), 1):
        assert_allclose(design.gram(weight[s]), (B.mT * weight[:, None] @ B)[s])
        assert_allclose(design.predict(coef[s]), (B @ coef)[s])
        assert_allclose(design.adjoint(values[s]), (B.mT @ values)[s])
        assert_allclose(design.quadratic(matrix[s]), np.vecdot(B @ matrix, B)[s])
    assert_allclose(basis.design(points[2]).rows(slice(3, 9)), B[2, 3:9])


def test_probes_sit_in_wide_gaps_and_past_the_ends():
    basis, points = BSplineBasis(13), np.linspace(0, 1, 101)
    present = np.abs(points - 0.5) > 0.205
    gram, mass = basis.probes(points, present)
    rows = dense(basis, [0.5, -0.045, 1.045])
    assert mass == 3
    assert_allclose(gram, rows.T @ rows, atol=1e-12)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((10**6,), "limit of 2000"),
        ((3,), "n_basis must be an integer of at least 4"),
        ((20, -1), "degree"),
        ((20, 3, 0), "penalty_order"),
        ((20, 3, 2, False, "cubic"), "extrapolation"),
    ],
)
def test_impossible_bases_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        BSplineBasis(*arguments)
