"""Leave-out steps that one Newton step misjudges: levels with one row or one event."""

import numpy as np
import pytest
from sklearn.linear_model import ElasticNet, Lasso, LogisticRegression, PoissonRegressor
from sklearn.metrics import log_loss, mean_poisson_deviance, mean_squared_error
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from skwic import WeightedICSearchCV

pytestmark = pytest.mark.filterwarnings(
    "ignore::skwic.exceptions.GridEdgeWarning",
    "error::skwic.exceptions.CrossValidationFallbackWarning",
)


def rare_levels(size):
    """Return two columns, and four levels that each hold `size` unusual rows."""
    rng = np.random.default_rng(0)
    groups = np.arange(48 * size) // size
    X = np.column_stack([rng.normal(size=(len(groups), 2)), np.eye(48)[groups, :4]])
    X[:size, 3] = 0.5
    return X, X @ [2, 1, 4, 3, -4, 5] + rng.normal(0, 0.5, len(X)), groups


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize(
    "model",
    [Lasso(0.005), Lasso(0.005, positive=True), ElasticNet(alpha=0.005, l1_ratio=0.99)],
    ids=str,
)
def test_scoring_is_that_of_refits(model, size):
    X, y, groups = rare_levels(size)
    refits = cross_val_predict(model, X, y, groups=groups, cv=LeaveOneGroupOut())
    search = WeightedICSearchCV(model, {}, scoring="neg_mean_squared_error")
    search.fit(X, y, groups=groups if size > 1 else None)
    assert -search.best_score_ == pytest.approx(mean_squared_error(y, refits), rel=0.05)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_classes_are_scored_as_by_refits(n_classes):
    X, y, groups = rare_levels(1)
    y = np.digitize(
        y + np.random.default_rng(1).normal(0, 3, 48), [0, 2][: n_classes - 1]
    )
    model = LogisticRegression(
        C=20, l1_ratio=1, solver="saga", max_iter=10_000, random_state=0
    )
    refits = cross_val_predict(
        model, X, y, groups=groups, cv=LeaveOneGroupOut(), method="predict_proba"
    )
    search = WeightedICSearchCV(model, {}, scoring="neg_log_loss").fit(X, y)
    assert -search.best_score_ == pytest.approx(log_loss(y, refits), rel=0.1)


def test_the_default_is_not_scared_into_an_empty_model():
    X, y, _ = rare_levels(1)
    search = WeightedICSearchCV(Lasso(), {"alpha": [0.01, 100]}).fit(X, y)
    assert search.best_params_ == {"alpha": 0.01}


@pytest.mark.parametrize(
    ("model", "method", "scoring"),
    [
        (
            LogisticRegression(C=100, solver="newton-cholesky"),
            "predict_proba",
            "neg_log_loss",
        ),
        (
            PoissonRegressor(alpha=1e-4, solver="newton-cholesky"),
            "predict",
            "neg_mean_poisson_deviance",
        ),
    ],
    ids=["logistic", "poisson"],
)
@pytest.mark.parametrize("size", [1, 2])
def test_levels_with_a_lone_event_are_scored_as_by_refits(model, method, scoring, size):
    rng = np.random.default_rng(0)
    X = np.column_stack([np.eye(12)[np.arange(120) % 12], rng.normal(size=(120, 4))])
    y, groups = (rng.random(120) < 0.12).astype(int), np.arange(120) // size
    refits = cross_val_predict(
        model, X, y, groups=groups, cv=LeaveOneGroupOut(), method=method
    )
    exact = (log_loss if refits.ndim == 2 else mean_poisson_deviance)(y, refits)
    search = WeightedICSearchCV(model, {}, scoring=scoring)
    search.fit(X, y, groups=groups if size > 1 else None)
    assert -search.best_score_ == pytest.approx(exact, rel=0.01)
