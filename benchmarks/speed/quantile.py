"""Choosing among lags 0 to 20 of a quantile autoregression.

The specialized peers have no way to choose, so they are timed on the 21 fits alone,
and both sides are judged by the total check loss of those fits.
"""

from functools import partial
from importlib import import_module

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.linear_model import QuantileRegressor
from sklearn.metrics import make_scorer, mean_pinball_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from benchmarks.speed import Case, Peer, RPeer
from skwic import QuantileAR, WeightedICSearchCV, make_lags
from skwic.weights import Above

ORDERS = range(21)


def make_series(kind, n):
    rng = np.random.default_rng(n)
    if kind == "seasonal":
        return 100 * rng.gamma(1.5, 1 + 0.9 * np.sin(np.arange(n) * np.pi / 6))
    series = lfilter([1], [1, -0.5, -0.3], rng.standard_t(5, n))
    return np.maximum(series - 1.5, 0).round(1) if kind == "mostly zero" else series


def make_data(n, kind="AR(2)", quantile=0.95):
    series = make_series(kind, n + 2000)
    X, y = make_lags(series[:n], 20)
    X_test, y_test = make_lags(series[n:], 20)
    weight = np.ones(len(y))
    if kind == "heavy weights":
        weight = np.random.default_rng(0).lognormal(0, 2, len(y))
    # The peers take no weights, but scaling the rows comes to the same.
    design = np.asfortranarray(np.column_stack([np.ones(len(y)), X]) * weight[:, None])
    rows = {"X": X, "y": y, "X_test": X_test, "y_test": y_test, "weight": weight}
    return rows | {"design": design, "target": y * weight, "tau": quantile}


def search(data, groups=None, **options):
    search = WeightedICSearchCV(QuantileAR(data.tau), {"n_lags": ORDERS}, **options)
    return search.fit(data.X, data.y, sample_weight=data.weight, groups=groups)


def total_loss(coefficients, data):
    residual = data.target[:, None] - data.design @ coefficients
    return np.maximum(data.tau * residual, (data.tau - 1) * residual).sum()


def path_coefficients(_, data):
    orders = [{"n_lags": order} for order in ORDERS]
    fits = QuantileAR(data.tau).fit_path(data.X, data.y, orders, data.weight)
    return np.column_stack(
        [np.r_[fit.vertex.intercept, fit.vertex.coef] for fit in fits]
    )


def python_peer(name, module, fit, **options):
    def call(data):
        model = import_module(module).QuantReg
        return [fit(model(data.target, data.design[:, : k + 1]), data) for k in ORDERS]

    def answer(fits, _):
        return np.column_stack([np.pad(coef, (0, 21 - len(coef))) for coef in fits])

    return Peer(name, call, answer, requires=module, **options)


def r_peer(method, **options):
    # "pfn" needs two columns, so the constant is always left to "br" or "fn".
    constant = "br" if method == "br" else "fn"
    return RPeer(
        f"quantreg {method}",
        "lapply(1:21, function(k) suppressWarnings(rq.fit(design[, 1:k, drop = FALSE],"
        f" target, tau, if (k > 1) '{method}' else '{constant}'))$coefficients)",
        answer="sapply(result, function(b) c(b, rep(0, 21 - length(b))))",
        requires="quantreg",
        **options,
    )


PYQREG = python_peer("pyqreg2", "pyqreg", lambda model, d: model.fit(d.tau).params)
# The solver alone, without the input checks and standard errors of the call above.
bare_pyqreg = partial(
    python_peer, "pyqreg2 fit_ipm", "pyqreg", lambda model, d: model.fit_ipm(d.tau)
)
STATSMODELS = python_peer(
    "statsmodels",
    "statsmodels.regression.quantile_regression",
    lambda model, data: model.fit(data.tau).params,
)
PEERS = {
    160: (
        2,
        [
            PYQREG,
            STATSMODELS,
            bare_pyqreg(report_only=True),
            r_peer("br", report_only=True),
        ],
    ),
    5000: (3, [bare_pyqreg(), r_peer("br"), r_peer("fn"), r_peer("pfn")]),
    # At this size the others take several times as long as "pfn".
    100_000: (5, [r_peer("pfn")]),
}


def against_solvers(n, kind):
    target, peers = PEERS[n]
    return Case(
        f"Quantile, lags 0 to 20, {kind}, n = {n:,}",
        partial(make_data, n, kind),
        search,
        answer=path_coefficients,
        quality=total_loss,
        tolerance=1e-9,
        peers=peers,
        target=target,
    )


def leading_columns(X, n_lags=0):
    return X[:, :n_lags] if n_lags else np.zeros((len(X), 1))


def grid_search(data):
    model = QuantileRegressor(quantile=data.tau, alpha=0)
    steps = [("lags", FunctionTransformer(leading_columns)), ("model", model)]
    grid = {"lags__kw_args": [{"n_lags": order} for order in ORDERS]}
    scoring = make_scorer(mean_pinball_loss, alpha=data.tau, greater_is_better=False)
    return GridSearchCV(Pipeline(steps), grid, scoring=scoring).fit(data.X, data.y)


def predict(model, data):
    return model.predict(data.X_test)


def against_scikit_learn(name, n, call, peer, target=None):
    return Case(
        f"Quantile, {name}, n = {n:,}",
        partial(make_data, n),
        call,
        answer=predict,
        quality=lambda answer, d: mean_pinball_loss(d.y_test, answer, alpha=d.tau),
        peers=[Peer(*peer, predict)],
        target=target,
    )


def fit_once(data):
    return QuantileAR(data.tau, 20).fit(data.X, data.y)


def fit_highs(data):
    return QuantileRegressor(quantile=data.tau, alpha=0).fit(data.X, data.y)


def fitted(n_rows):
    X, y = make_lags(make_series("AR(2)", n_rows + 520), 20)
    return {"model": QuantileAR(n_lags=20).fit(X[:500], y[:500]), "X": X[500:]}


def dated(n):
    dates = pd.date_range("2000", periods=n, freq="min")
    return {"series": pd.Series(make_series("AR(2)", n), dates)}


def shift_and_join(data):
    return pd.concat([data.series.shift(lag) for lag in ORDERS], axis=1).dropna()


OPTIONS = {
    '"ic"': partial(search, criterion="ic"),
    '"loo"': partial(search, criterion="loo"),
    "averaged": partial(search, model_averaging=True),
    "score_weight": partial(search, score_weight=Above(2, 5)),
    "callable score_weight": partial(search, score_weight=lambda X, y: 1 + y**2),
    "20 groups": lambda data: search(data, np.arange(len(data.y)) * 20 // len(data.y)),
}
CASES = [
    against_solvers(160, "seasonal"),
    against_solvers(160, "mostly zero"),
    *(
        against_solvers(n, kind)
        for n in (5000, 100_000)
        for kind in ("AR(2)", "seasonal", "mostly zero", "heavy weights")
    ),
    *(
        against_scikit_learn("search", n, search, ("GridSearchCV", grid_search), 10)
        for n in (160, 2000)
    ),
    *(
        against_scikit_learn("one fit", n, fit_once, ("QuantileRegressor", fit_highs))
        for n in (160, 5000)
    ),
    *(
        Case(f"Quantile, {name}, n = {n:,}", partial(make_data, n), call)
        for name, call in OPTIONS.items()
        for n in (160, 20_000)
    ),
    Case(
        "Quantile, lags 0 to 20, n = 1,000,000",
        partial(make_data, 1_000_000),
        search,
        memory=True,
    ),
    *(
        Case(
            f"Quantile, predict, n = {n:,}",
            partial(fitted, n),
            lambda data: data.model.predict(data.X),
        )
        for n in (1, 1_000_000)
    ),
    *(
        Case(
            f"make_lags, 20 lags of a dated Series, n = {n:,}",
            partial(dated, n),
            lambda data: make_lags(data.series, 20),
            peers=[Peer("shift, concat and dropna", shift_and_join)],
        )
        for n in (160, 1_000_000)
    ),
]
