"""Each series of a batch equals its fit alone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skwic import (
    PSplineClassifier,
    PSplineRegressor,
    WeightedICSearchCV,
    information_criterion,
    smooth_batch,
)
from skwic.weights import Above

NEW = np.linspace(-2, 12, 9)


def solo_model(family="gaussian", period=None, extrapolation="constant", **options):
    options |= {
        "extrapolation": extrapolation,
        "periodic_features": period and {0: period},
    }
    if family == "binomial":
        return PSplineClassifier(**options)
    return PSplineRegressor(family=family, **options)


def means(model, x):
    if hasattr(model, "predict_proba"):
        return model.predict_proba(x[:, None])[:, 1]
    return model.predict(x[:, None])


def assert_equals_solo(x, Y, rows, sample_weight=None, **options):
    result = smooth_batch(x, Y, sample_weight=sample_weight, **options)
    predicted = result.predict(NEW)
    for s in rows:
        seen = ~np.isnan(Y[s])
        weight = np.broadcast_to(1 if sample_weight is None else sample_weight, Y.shape)
        data = x[seen, None], Y[s, seen]
        model = solo_model(**options).fit(*data, weight[s, seen])
        criterion = information_criterion(model, *data, sample_weight=weight[s, seen])
        assert result.status[s] == "ok"
        assert result.n_basis[s] == model.n_basis_[0]
        assert_allclose(result.alpha[s], model.alpha_[0], rtol=1e-5)
        assert_allclose(
            [result.edf[s], result.ic[s]], [model.edf_, criterion.value], rtol=1e-4
        )
        assert_allclose(result.fitted[s], means(model, x), rtol=1e-5, atol=1e-7)
        assert_allclose(predicted[s], means(model, NEW), rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"alpha": 1e-3},
        {"n_basis": 35, "extrapolation": "linear"},
        {"degree": 2, "penalty_order": 3},
        {"period": 2 * np.pi},
        {"weight_function": Above(5, 4, column=0)},
        {"weight_function": lambda X, y: 1 + np.abs(y)},
        {"sample_weight": np.arange(80) % 3},
        {"sample_weight": np.random.default_rng(0).lognormal(size=(18, 80))},
    ],
)
def test_gaussian(batch, options):
    assert_equals_solo(*batch, [0, 11, 12, 13, 14], **options)


def test_uneven_repeated_and_unsorted_x(batch):
    x = np.random.default_rng(0).lognormal(size=80).round(1)
    assert_equals_solo(x, batch[1] * x, [0, 5, 12, 13])


@pytest.mark.parametrize("family", ["poisson", "gamma", "binomial"])
@pytest.mark.parametrize(
    "options", [{}, {"alpha": 1e-2, "sample_weight": 1 + np.arange(80) % 3}]
)
def test_other_families(batch, family, options):
    x, Y = batch[0], batch[1][4:14]
    Y = {
        "poisson": np.floor(np.exp(Y)),
        "gamma": np.exp(Y),
        "binomial": np.ceil(Y.clip(0, 1)),
    }
    assert_equals_solo(x, Y[family], [0, 8, 9], family=family, **options)


def test_separated_and_sparse_series_stay_finite():
    x = np.arange(40.0)
    Y = np.array([x > 20, x == 39, x == 13, x < 5], float)
    assert_equals_solo(x, Y, range(4), family="binomial")


def test_twenty_seasons_among_plain_series():
    x = np.arange(460.0)
    truth = np.sin(2 * np.pi * x / np.array([[23], [460], [23]]))
    Y = np.random.default_rng(0).normal(truth, 0.3)
    Y[2, ::5] = np.nan
    assert_equals_solo(x, Y, [0, 1, 2])
    assert np.mean((smooth_batch(x, Y).fitted - truth) ** 2) < 0.02


@pytest.mark.filterwarnings("ignore::skwic.exceptions.GridEdgeWarning")
@pytest.mark.parametrize("criterion", ["auto", "ic", "ic_tilde", "loo", "aic", "bic"])
def test_grids_choose_as_a_search_does(batch, criterion):
    x, Y = batch
    grid, weight = {"alpha": np.logspace(-4, 0, 5), "n_basis": [8, 16]}, Above(0.5, 3)
    result = smooth_batch(
        x, Y[11:14], criterion=criterion, weight_function=weight, **grid
    )
    for s, y in enumerate(Y[11:14]):
        search = WeightedICSearchCV(
            solo_model(weight_function=weight), grid, criterion=criterion
        )
        search.fit(x[~np.isnan(y), None], y[~np.isnan(y)])
        assert search.best_params_ == {
            "alpha": result.alpha[s],
            "n_basis": result.n_basis[s],
        }
        assert_allclose(result.ic[s], search.best_ic_)
