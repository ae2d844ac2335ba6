"""Tweedie powers are compared by their full likelihoods, or else by one metric."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import d2_tweedie_score, make_scorer
from sklearn.model_selection import GridSearchCV

from skwic import WeightedICSearchCV

pytestmark = pytest.mark.filterwarnings("ignore::skwic.exceptions.GridEdgeWarning")
POWERS = {"power": [1.1, 1.3, 1.5, 1.7, 1.9]}


def compound(power, dispersion=2.0, n_samples=3000):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_samples, 3))
    mean = np.exp(0.5 + X @ [0.6, -0.3, 0])
    n_claims = rng.poisson(mean ** (2 - power) / (dispersion * (2 - power)))
    scale = dispersion * (power - 1) * mean ** (power - 1)
    return X, rng.gamma(n_claims * (2 - power) / (power - 1), scale)


@pytest.mark.parametrize("unit", [1, 1000])
@pytest.mark.parametrize("power", [1.3, 1.5, 1.7])
def test_the_true_power_wins(power, unit):
    X, y = compound(power)
    search = WeightedICSearchCV(TweedieRegressor(alpha=0), POWERS).fit(X, unit * y)
    assert (search.criterion_, search.best_params_) == (
        "ic_corrected",
        {"power": power},
    )


def test_powers_without_a_likelihood_for_the_data_cannot_win():
    search = WeightedICSearchCV(TweedieRegressor(alpha=0), {"power": [0, 1, 1.5, 2]})
    with pytest.warns(match="3 fits failed"):
        assert search.fit(*compound(1.5)).best_params_ == {"power": 1.5}


def test_folds_score_all_powers_by_one_deviance():
    X, y = compound(1.5, n_samples=300)
    search = WeightedICSearchCV(TweedieRegressor(), POWERS, criterion="cv").fit(X, y)
    scorer = make_scorer(d2_tweedie_score, power=1.1)
    expected = GridSearchCV(TweedieRegressor(), POWERS, scoring=scorer).fit(X, y)
    assert_allclose(*(s.cv_results_["mean_test_score"] for s in (search, expected)))
    assert "power 1.1" in search.criterion_reason_
