"""Surfaces, levels and quantile curves beside their peers, and changing noise.

::

    python -m benchmarks.additive_terms {terms,quantiles,noise} [--draws N] [--seed N]

``terms`` gives the held-out squared error over that of mgcv's REML fit. ``quantiles``
gives the held-out check loss over that of gamrs, and the share of rows below the curve.
``noise`` gives the least coverage of 95% intervals among the fifths of x.
"""

import argparse
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
from sklearn.metrics import mean_pinball_loss

from benchmarks import _additive_data as data
from benchmarks.report import table
from benchmarks.speed import RPeer
from skwic import PSplineQuantileRegressor, PSplineRegressor

TENSOR, RANDOM = "te(x, z, k = c(8, 8))", "s(x, k = 20) + s(z, bs = 're')"
BY_LEVEL, SHARED = "z + s(x, by = z)", "s(x) + s(x, z, bs = 'fs', k = 6)"
N_TEST = 5000
# Each has the formula for mgcv, the training rows and the source of the data.
TERMS = {
    **{
        f"Surface, {shape}, n={n}": (TENSOR, n, partial(data.surface, shape))
        for shape in data.SURFACES
        for n in (200, 1500)
    },
    "Surface, earthquake depth": (
        TENSOR,
        600,
        partial(data.real, "datasets::quakes", ["lat", "long"], "depth"),
    ),
    "Surface, wages": (
        TENSOR,
        1500,
        partial(data.real, "carData::SLID", ["age", "education"], "wages"),
    ),
    "3 curves, n=300": (BY_LEVEL, 300, partial(data.levels, 3, 1, 0.7)),
    "5 like curves, n=1000": (BY_LEVEL, 1000, partial(data.levels, 5, 1, 0.1)),
    "20 curves, n=600": (SHARED, 600, partial(data.levels, 20, 0.5, 0.5)),
    "Curves, chick weight by diet": (
        BY_LEVEL,
        350,
        partial(
            data.real,
            "datasets::ChickWeight",
            ["Time", "Diet"],
            "weight",
            labels=["Diet"],
        ),
    ),
    "10 levels, n=100": (RANDOM, 100, partial(data.levels, 10, 0.3, 0)),
    "50 levels, n=300": (RANDOM, 300, partial(data.levels, 50, 0.5, 0)),
    "150 faint levels, n=1000": (RANDOM, 1000, partial(data.levels, 150, 0.15, 0)),
    "Levels, house prices by town": (
        RANDOM,
        350,
        partial(
            data.real, "Ecdat::Hedonic", ["lstat", "townid"], "mv", labels=["townid"]
        ),
    ),
}
QUANTILES = {
    **{
        f"{noise}, scale × {growth}, {n_columns} × {n}": (
            n,
            partial(data.changing_noise, noise, growth, n_columns),
        )
        for noise, growth, n_columns, n in [
            ("normal", 1, 1, 200),
            ("normal", 20, 1, 1000),
            ("t(3)", 5, 1, 500),
            ("skewed", 1, 1, 1000),
            ("skewed", 5, 3, 1000),
        ]
    },
    "Wages by age": (1500, partial(data.real, "ISLR::Wage", ["age"], "wage")),
    "House prices": (
        350,
        partial(data.real, "Ecdat::Hedonic", ["lstat", "rm", "crim"], "mv"),
    ),
    "Food share": (
        1000,
        partial(data.real, "Ecdat::BudgetFood", ["totexp"], "wfood"),
    ),
}


def split(source, n, seed):
    """Return X, X_test, y and y_test."""
    X, y = source(n + N_TEST, np.random.default_rng(seed))
    return X[:n], X[n:], y[:n], y[n:]


def mgcv_predictions(formula, X, X_test, y):
    both = pd.concat([X, X_test])
    is_factor = both.z.dtype == "category"
    columns = {"x": both.x, "z": both.z.cat.codes if is_factor else both.z}
    peer = RPeer(
        "gam",
        f"""rows <- data.frame(x, z = {"factor" * is_factor}(z))
        train <- seq_along(y)
        fit <- gam(y ~ {formula}, data = cbind(rows[train, ], y), method = "REML",
                   drop.unused.levels = FALSE)
        predict(fit, rows[-train, ])""",
        "result",
        requires="mgcv",
    )
    arrays = {name: column.to_numpy(float) for name, column in columns.items()}
    return peer.measure(SimpleNamespace(y=y, **arrays), 0, 1).answer


def terms_row(name, seeds):
    formula, n, source = TERMS[name]
    model = PSplineRegressor(interactions=[] if formula == RANDOM else [("x", "z")])
    losses = []
    for X, X_test, y, y_test in (split(source, n, seed) for seed in seeds):
        means = model.fit(X, y).predict(X_test), mgcv_predictions(formula, X, X_test, y)
        losses.append(np.mean((np.array(means) - y_test) ** 2, axis=1))
    ratio = np.divide(*np.transpose(losses))
    return {"Over mgcv": ratio.mean(), "Worst draw": ratio.max()}


def gamrs_quantile(X, y, quantile):
    from gamrs import CrTerm, fit_quantile

    X = np.asarray(X, float)
    terms = [CrTerm(j, k=20) for j in range(X.shape[1])]
    return fit_quantile(X, y, quantile, terms=terms)


def quantiles_row(name, seeds):
    (n, source), row = QUANTILES[name], {}
    for quantile in 0.1, 0.5, 0.95:
        results = []
        for X, X_test, y, y_test in (split(source, n, seed) for seed in seeds):
            ours = PSplineQuantileRegressor(quantile).fit(X, y).predict(X_test)
            theirs = gamrs_quantile(X, y, quantile).predict(np.asarray(X_test, float))
            loss = partial(mean_pinball_loss, y_test, alpha=quantile)
            results.append([loss(ours) / loss(theirs), np.mean(y_test <= ours)])
        ratio, share = np.mean(results, axis=0)
        row |= {f"Loss, {quantile}": ratio, f"Below, {quantile}": share}
    return row


NOISE = {
    f"{noise}, scale × {growth}, {n_columns} × {n}": (noise, growth, n_columns, n)
    for noise, growth, n_columns, n in [
        ("normal", 1, 1, 200),
        ("normal", 2, 1, 200),
        ("normal", 5, 1, 100),
        ("normal", 20, 1, 300),
        ("normal", 20, 3, 1000),
        ("t(3)", 5, 1, 500),
        ("skewed", 5, 3, 500),
    ]
}


def noise_row(name, seeds):
    *settings, n = NOISE[name]
    shares = []
    for seed in seeds:
        X, X_test, y, y_test = split(partial(data.changing_noise, *settings), n, seed)
        model, fifth = PSplineRegressor().fit(X, y), (5 * X_test[:, 0]).astype(int)
        for kind, truth in (
            ("confidence", data.noisy_mean(X_test)),
            ("prediction", y_test),
        ):
            low, high = model.predict_interval(X_test, kind=kind).T
            is_covered = (low <= truth) & (truth <= high)
            shares.append(np.bincount(fifth, is_covered) / np.bincount(fifth))
    mean, new = np.reshape(shares, (-1, 2, 5)).mean(axis=0)
    return {"Mean": mean.min(), "New outcome": new.min()}


def main():
    sections = {
        "terms": (terms_row, TERMS),
        "quantiles": (quantiles_row, QUANTILES),
        "noise": (noise_row, NOISE),
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("section", choices=sections)
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    measure, names = sections[options.section]
    seeds = [[options.seed, draw] for draw in range(options.draws)]
    rows = pd.DataFrame({name: measure(name, seeds) for name in names})
    rows["Mean"] = rows.mean(axis=1)
    lines = [[name, *map("{:.3f}".format, rows[name])] for name in rows]
    print(table(["Scenario", *rows.index], lines))


if __name__ == "__main__":
    main()
