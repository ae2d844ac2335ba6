import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import optimize
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning

from skwic import CellProbabilityModel, LogLinear, phi_divergence

pytestmark = pytest.mark.filterwarnings("error")

# Rao's genetic linkage counts.
CLASSES, LINKAGE = [[0], [1], [2], [3]], [125, 18, 20, 34]
CELLS = np.indices((2, 3)).reshape(2, -1).T


def linkage(theta, X):
    (t,) = theta
    return np.array([2 + t, 1 - t, 1 - t, t]) / 4


def additive(theta, X):
    return softmax(theta[X[:, 0]] + theta[2 + X[:, 1]])


def test_linkage_has_its_known_estimate():
    model = CellProbabilityModel(linkage, [0.5]).fit(CLASSES, LINKAGE)
    assert_allclose(model.theta_, (15 + np.sqrt(53809)) / 394, rtol=1e-7)
    assert model.edf_ == 1


@pytest.mark.parametrize("power", [-2, -1, -0.5, 1, 3])
@pytest.mark.parametrize("unit", [1e-8, 1, 1e8])
def test_any_power_and_any_scale_of_the_parameter(power, unit):
    reference = optimize.minimize_scalar(
        lambda t: phi_divergence(LINKAGE, linkage([t], None), power), bounds=(0.1, 0.9)
    )
    model = CellProbabilityModel(lambda t, X: linkage(t / unit, X), [0.1 * unit], power)
    assert_allclose(model.fit(CLASSES, LINKAGE).theta_ / unit, reference.x, rtol=1e-4)


@pytest.mark.parametrize("counts", [[9, 14, 3, 0, 22, 8], [9, 14, 0, 5, 22, 0]])
@pytest.mark.parametrize(
    "divergence", [{}, {"power": 1}, {"phi": lambda x: 1 - x**0.5}]
)
def test_equals_log_linear_despite_redundant_parameters(counts, divergence):
    model = CellProbabilityModel(additive, np.zeros(5), **divergence).fit(CELLS, counts)
    reference = LogLinear(**divergence).fit(CELLS, counts)
    assert_allclose(model.predict(CELLS), reference.predict(CELLS), atol=1e-5)
    assert model.edf_ == reference.edf_ == 3


def test_redundant_parameters_while_another_goes_to_infinity():
    for counts in np.random.default_rng(0).integers(3, 30, (8, 6)) * (CELLS[:, 1] > 0):
        model = CellProbabilityModel(additive, np.zeros(5), -0.5).fit(CELLS, counts)
        reference = LogLinear(power=-0.5).fit(CELLS, counts)
        assert_allclose(model.predict(CELLS), reference.predict(CELLS), atol=1e-3)
        assert model.edf_ == 3


@pytest.mark.parametrize("bounds", [[(0, 1)], None])
def test_estimate_at_the_edge_of_its_range(bounds):
    model = CellProbabilityModel(linkage, [0.5], bounds=bounds)
    assert_allclose(model.fit(CLASSES, [30, 0, 0, 10]).theta_, 1, atol=1e-6)
    assert model.edf_ == 1


@pytest.mark.parametrize("power", [-0.5, 0, 1])
@pytest.mark.parametrize("counts", [[5, 10, 85, 0], [0, 900, 100, 0]])
def test_empty_cell_whose_probability_is_one_minus_the_rest(power, counts):
    model = CellProbabilityModel(lambda t, X: [*t, 1 - t.sum()], [0.25] * 3, power)
    assert_allclose(model.fit(CLASSES, counts).predict(CLASSES), counts, atol=1e-2)
    assert model.edf_ == 3


def test_model_without_parameters():
    model = CellProbabilityModel(lambda theta, X: np.array([9, 3, 3, 1]) / 16, [])
    assert_allclose(
        model.fit(CLASSES, [90, 31, 29, 10]).predict(CLASSES), [90, 30, 30, 10]
    )
    assert model.edf_ == 0


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_absent_cells_reach_the_function_in_a_frame(frame):
    def independent(theta, X):
        first = np.where(X["sex"] == "f", theta[0], 1 - theta[0])
        return first * np.where(X["ill"], theta[1], 1 - theta[1])

    X = frame({"sex": ["m", "f", "f"], "ill": [True, True, False]})
    model = CellProbabilityModel(independent, [0.5, 0.5]).fit(X, [10, 20, 20])
    assert_allclose(model.predict(frame({"sex": ["m"], "ill": [False]})), 4, rtol=1e-6)


def test_absent_cells_are_empty_for_a_function_that_normalizes_itself():
    model = CellProbabilityModel(additive, np.zeros(5)).fit(CELLS[1:], [4, 6, 5, 8, 12])
    expected = np.outer([10, 25], [5, 12, 18]).ravel() / 35
    assert_allclose(model.predict(CELLS), expected, rtol=1e-6)


def test_function_that_is_written_for_the_listed_cells_alone():
    listed = CELLS[[0, 2, 3, 4]]
    model = CellProbabilityModel(linkage, [0.5]).fit(listed, LINKAGE)
    assert_allclose(model.theta_, (15 + np.sqrt(53809)) / 394, rtol=1e-7)
    with pytest.raises(ValueError, match="not a cell of the fitted table"):
        model.predict(CELLS)


def test_a_fit_that_does_not_converge_warns(monkeypatch):
    monkeypatch.setattr("skwic.solvers.bounded._MAX_ITER", 1)
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        CellProbabilityModel(linkage, [0.01]).fit(CLASSES, LINKAGE)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"probabilities": lambda t, X: 2 * linkage(t, X)}, "sum to 2, not to one"),
        ({"probabilities": lambda t, X: linkage(t, X) * (t + 0.5)}, "not to one"),
        (
            {"probabilities": lambda t, X: linkage(t, X)[:3]},
            r"shape \(3,\) for 4 cells",
        ),
        ({"probabilities": [0.25] * 4}, "must be a function"),
        ({"start": [2]}, "negative"),
        ({"start": [0]}, "observed cell zero"),
        ({"start": [np.nan]}, "start"),
        ({"bounds": [(0, 1), (0, 1)]}, "bounds"),
    ],
)
def test_bad_parameters(parameters, message):
    model = CellProbabilityModel(linkage, [0.5]).set_params(**parameters)
    with pytest.raises(ValueError, match=message):
        model.fit(CLASSES, LINKAGE)


def test_two_latent_classes_have_their_published_fit():
    # Stouffer and Toby's four items on role conflict, and poLCA's log-likelihood.
    X = np.indices((2, 2, 2, 2)).reshape(4, -1).T
    counts = [42, 23, 6, 25, 6, 24, 7, 38, 1, 4, 1, 6, 2, 9, 2, 20]

    def mixture(theta, X):
        items = theta[1:].reshape(2, 1, 4)
        return [theta[0], 1 - theta[0]] @ np.where(X, items, 1 - items).prod(axis=2)

    # The classes start out equal, which is a saddle point.
    model = CellProbabilityModel(mixture, [0.5] * 9, bounds=[(0, 1)] * 9).fit(X, counts)
    assert 216 * model.score(X, counts) == pytest.approx(-504.4677, abs=1e-4)
    assert model.edf_ == 9
