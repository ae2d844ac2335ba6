"""A path fits on demand, also values that it did not expect."""

import numpy as np
import pytest
from sklearn import config_context
from sklearn.linear_model import Lasso, Ridge

from skwic import PSplineRegressor, QuantileAR, WeightedICSearchCV, WeightedLogistic
from skwic.adapters import adapt
from skwic.fit import Focus

RNG = np.random.default_rng(0)
X = RNG.normal(size=(80, 3))
Y = X[:, 2] + RNG.normal(size=80)


@pytest.mark.parametrize(
    ("estimator", "y", "name", "values"),
    [
        (adapt(Ridge()), Y, "alpha", [1.0, 30.0, 0.0]),
        (adapt(Lasso(fit_intercept=False)), Y, "alpha", [0.1, 0.01, 0.3]),
        (WeightedLogistic(), Y > 0, "alpha", [0.1, 0.01, 3.0]),
        (PSplineRegressor(), Y, "alpha", [0.1, 0.01, "auto"]),
        (QuantileAR(), Y, "n_lags", [1, 3, 2]),
    ],
)
def test_unexpected_values_fit_as_expected_ones_do(estimator, y, name, values):
    candidates = [{name: value} for value in values]
    path = estimator.open_path(X, y, candidates[:1])
    for candidate, planned in zip(
        candidates, estimator.fit_path(X, y, candidates), strict=True
    ):
        found, expected = (
            f.corrected(Focus.of(f)) for f in (path.fit(candidate), planned)
        )
        assert (found.value, found.edf) == pytest.approx((expected.value, expected.edf))
    with pytest.raises(ValueError, match=name):
        path.fit({name: -1})


def test_a_fitted_model_keeps_its_metadata_requests():
    with config_context(enable_metadata_routing=True):
        model = WeightedLogistic().set_fit_request(sample_weight="cost")
        search = WeightedICSearchCV(model, {"alpha": [0.1]}).fit(X, Y > 0)
        for fitted in search.best_estimator_, model.fit(X, Y > 0):
            assert fitted.get_metadata_routing().fit.requests["sample_weight"] == "cost"
