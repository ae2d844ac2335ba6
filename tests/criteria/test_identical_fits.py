"""One fit has one score, whichever estimator made it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model as lm

from skwic import (
    PSplineClassifier,
    PSplineRegressor,
    WeightedICSearchCV,
    WeightedLogistic,
)
from skwic.weights import Above

RNG = np.random.default_rng(0)
X = RNG.lognormal(0, 0.5, size=(90, 4))
SIGNAL = X @ [0.6, 0.4, 0.5, 0.5] - 2
WEIGHT = RNG.integers(4, size=90) * 1.0
LINES = {"linear_features": range(4)}
TIGHT = {"tol": 1e-10, "max_iter": 10**5}
SAME = {
    "gaussian": (
        SIGNAL + RNG.normal(0, 0.3, 90),
        lm.LinearRegression(),
        lm.LinearRegression(positive=True),
        lm.Ridge(1e-9),
        lm.Ridge(0),
        lm.Lasso(1e-11, **TIGHT),
        lm.ElasticNet(1e-11, **TIGHT),
        lm.TweedieRegressor(alpha=0, **TIGHT),
        PSplineRegressor(**LINES),
        PSplineRegressor(1.0, **LINES),
    ),
    "binomial": (
        SIGNAL + RNG.logistic(size=90) > 0,
        lm.LogisticRegression(C=1e11, **TIGHT),
        lm.LogisticRegression(C=1e11, l1_ratio=1, solver="liblinear", **TIGHT),
        WeightedLogistic(0),
        PSplineClassifier(**LINES),
    ),
    "poisson": (
        RNG.poisson(np.exp(SIGNAL)),
        lm.PoissonRegressor(alpha=0, **TIGHT),
        lm.TweedieRegressor(power=1, alpha=0, **TIGHT),
        PSplineRegressor(family="poisson", **LINES),
    ),
    "gamma": (
        RNG.gamma(5, np.exp(SIGNAL)),
        lm.GammaRegressor(alpha=0, **TIGHT),
        lm.TweedieRegressor(power=2, alpha=0, **TIGHT),
        PSplineRegressor(family="gamma", **LINES),
    ),
}
WEIGHTINGS = {
    "none": ({}, {}),
    "importance": ({}, {"sample_weight": WEIGHT}),
    "frequency": ({"weight_kind": "frequency"}, {"sample_weight": WEIGHT}),
    "precision": ({"weight_kind": "precision"}, {"sample_weight": WEIGHT}),
    "on X": ({"score_weight": Above(1, 4, column=0)}, {}),
    "on y": ({"score_weight": Above(1, 4)}, {}),
    "groups": ({}, {"groups": np.arange(90) // 3}),
}


@pytest.mark.parametrize("criterion", ["ic_corrected", "ic", "aic"])
@pytest.mark.parametrize("weighting", WEIGHTINGS.values(), ids=WEIGHTINGS)
@pytest.mark.parametrize("family", SAME)
def test_unpenalized_fits(family, weighting, criterion):
    (y, *models), (options, arguments) = SAME[family], weighting
    first, *others = (
        WeightedICSearchCV(model, {}, criterion=criterion, **options)
        .fit(X, y, **arguments)
        .best_ic_
        for model in models
    )
    assert_allclose(others, first, rtol=1e-5)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("weight", [np.ones(90), WEIGHT], ids=["plain", "weighted"])
def test_penalized_fits(weight):
    def ic(model, family):
        search = WeightedICSearchCV(model, {}, criterion="ic_corrected")
        return search.fit(X, SAME[family][0], sample_weight=weight).best_ic_

    total = weight.sum()
    ridges = (
        lm.Ridge(0.1 * total),
        lm.ElasticNet(0.1, l1_ratio=0),
        lm.TweedieRegressor(alpha=0.1),
    )
    first, *others = (ic(model, "gaussian") for model in ridges)
    assert_allclose(others, first, rtol=1e-8)
    logistic = ic(lm.LogisticRegression(C=10 / total), "binomial")
    assert ic(WeightedLogistic(0.1), "binomial") == pytest.approx(logistic)
