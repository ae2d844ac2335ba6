"""Steps that flatter their training rows are found; those that do not need no folds."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.decomposition import NMF, PCA
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder

from skwic import WeightedICSearchCV
from skwic.exceptions import CrossValidationFallbackWarning

pytestmark = pytest.mark.filterwarnings(
    "ignore::skwic.exceptions.GridEdgeWarning",
    "ignore::sklearn.exceptions.ConvergenceWarning",
)


@pytest.mark.parametrize("step", [PCA(2), NMF(2, max_iter=50)], ids=str)
def test_a_projection_of_wide_data_is_scored_on_new_rows(step):
    rng = np.random.default_rng(0)
    y = np.arange(1080) % 2
    factors = np.column_stack([2 * y - 1.0, rng.normal(size=len(y))])
    X = (
        6
        + 0.05 * factors @ rng.normal(size=(2, 5000))
        + rng.normal(size=(len(y), 5000))
    )
    X = X.clip(0)
    model, grid = make_pipeline(step, LogisticRegression()), {}
    search = WeightedICSearchCV(model, grid, scoring="neg_log_loss")
    with pytest.warns(CrossValidationFallbackWarning, match="suits the rows"):
        search.fit(X[:80], y[:80])
    held_out = log_loss(y[80:], search.predict_proba(X[80:]))
    assert -search.best_score_ > 0.7 * held_out


@pytest.mark.parametrize("n_samples", [60, 3000])
def test_a_projection_of_a_few_columns_needs_no_folds(n_samples):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_samples, 2)) @ rng.normal(size=(2, 12))
    y = rng.random(n_samples) < expit(X[:, 0])
    model = make_pipeline(PCA(2), LogisticRegression())
    search = WeightedICSearchCV(model, {}).fit(X + rng.normal(0, 0.3, X.shape), y)
    assert search.criterion_ == "ic_corrected"


class BestColumn(TransformerMixin, BaseEstimator):
    """Keeps the column that is most like y if y is an array, else the first."""

    def fit(self, X, y=None):
        self.column_ = np.abs(y @ X).argmax() if isinstance(y, np.ndarray) else 0
        return self

    def transform(self, X):
        return X[:, [self.column_]]


class Keeper(TransformerMixin, BaseEstimator):
    """Stores y, and reads it only when it transforms."""

    def fit(self, X, y=None):
        self.X_, self.y_ = X, y
        return self

    def transform(self, X):
        return np.asarray(self.y_)[(X @ self.X_.T).argmax(axis=1), None]


class Indifferent(TransformerMixin, BaseEstimator):
    """Checks y, as encoders of other libraries do, and learns nothing from it."""

    def fit(self, X, y=None):
        assert len(np.asarray(y)) == len(X)
        self.mean_ = X.mean(axis=0)
        return self

    def transform(self, X):
        return X - self.mean_


def test_a_step_that_asks_for_an_array_gets_the_real_y():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 6))
    y = X[:, 4] + rng.normal(0, 0.1, 200)
    search = WeightedICSearchCV(make_pipeline(BestColumn(), Ridge()), {})
    with pytest.warns(CrossValidationFallbackWarning, match="learns from y"):
        search.fit(X, y)
    assert search.score(X, y) > 0.98


def test_a_step_that_stores_y_shows_no_skill_on_noise():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 50)), rng.normal(size=100)
    search = WeightedICSearchCV(make_pipeline(Keeper(), Ridge()), {}, scoring="r2")
    with pytest.warns(CrossValidationFallbackWarning, match="learns from y"):
        search.fit(X, y)
    assert search.best_score_ < 0
    np.testing.assert_array_equal(search.best_estimator_[0].y_, y)


@pytest.mark.parametrize("encoder", [OneHotEncoder(), OrdinalEncoder(), Indifferent()])
def test_an_encoder_that_ignores_y_needs_no_folds(encoder):
    rng = np.random.default_rng(0)
    X = rng.integers(4, size=(200, 3))
    columns = make_column_transformer((encoder, [0, 1]), remainder="passthrough")
    search = WeightedICSearchCV(make_pipeline(columns, Ridge()), {})
    assert search.fit(X, X[:, 0] + rng.normal(size=200)).criterion_ == "ic_corrected"
