"""A ridge grid's one pass over the rows gives what each fit's expansion gives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from skwic import WeightedICSearchCV
from skwic.adapters import adapt
from skwic.criteria import Focus, ic_corrected
from skwic.fit import Fit
from skwic.fit.row_weight import RowWeight


def draw(n_samples, n_features):
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(n_samples, n_features))
    y = 50 + X[:, 0] + rng.normal(size=n_samples)
    return X, y, rng.integers(4, size=n_samples) * 1.0, rng.random(n_samples)


@pytest.mark.parametrize("shape", [(40, 5), (20, 50), (9000, 3)])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    "kind", [None, "importance", "frequency", "precision", "score"]
)
def test_equals_the_expansion(shape, intercept, kind):
    X, y, weight, other = draw(*shape)
    candidates = [{"alpha": alpha} for alpha in (0.01, 1, 30, 1e4)]
    adapter = adapt(Ridge(fit_intercept=intercept))
    fits = list(adapter.fit_path(X, y, candidates, kind and weight))
    if kind == "score":
        focus = Focus.of(fits[0], RowWeight(weight), RowWeight(other))
    else:
        focus = Focus.of(fits[0], kind and RowWeight(weight), weight_kind=kind)
    for fit in fits:
        found, expected = ic_corrected(fit, focus), Fit.corrected(fit, focus)
        for name in ("value", "fit", "edf", "standard_error", "noise", "sketch"):
            assert_allclose(getattr(found, name), getattr(expected, name), 1e-6, 1e-9)


def test_many_rows_of_correlated_columns_keep_their_digits():
    rng = np.random.default_rng(0)
    x = rng.random(50_000)
    X, y = np.vander(x, 11)[:, :-1], np.sin(12 * x) + rng.normal(0, 0.1, len(x))
    search = WeightedICSearchCV(Ridge(), {"alpha": [1e-7]}).fit(X, y)
    assert_allclose(search.predict(X), Ridge(1e-7).fit(X, y).predict(X), atol=1e-4)
