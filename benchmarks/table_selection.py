"""The regret of the default criterion beside 5-fold cross-validation, on real tables.

::

    python -m benchmarks.table_selection [--half develop|report] [--splits N] [--jobs N]

Each table is split at random many times. Columns, and a real y, are standardized on the
training rows. Test losses and folds come from the plain solvers below, not from skwic.
"""

import argparse
import warnings
from zlib import crc32

import numpy as np
from joblib import Parallel, delayed
from scipy import special
from sklearn.linear_model import Lasso, LogisticRegression, Ridge, lasso_path
from sklearn.model_selection import KFold, StratifiedKFold, train_test_split
from sklearn.preprocessing import StandardScaler

from benchmarks import real_tables
from benchmarks.report import table
from skwic import WeightedICSearchCV

MAX_TEST_ROWS = 3000


def ridge_predictors(X, y, X_new, alphas):
    """Return Ridge's predictions, shape (n_new, n_alphas)."""
    mean = X.mean(axis=0)
    left, values, right = np.linalg.svd(X - mean, full_matrices=False)
    rotated = (values * (y @ left))[:, None] / np.add.outer(values**2, alphas)
    return y.mean() + (X_new - mean) @ right.T @ rotated


def lasso_predictors(X, y, X_new, alphas):
    """Return Lasso's predictions, for falling alphas."""
    mean = X.mean(axis=0)
    _, coef, _ = lasso_path(X - mean, y - y.mean(), alphas=alphas, tol=1e-6)
    return y.mean() + (X_new - mean) @ coef


def logistic_predictors(X, y, X_new, strengths):
    """Return LogisticRegression's log-odds, for rising C."""
    X, X_new = (np.insert(part, 0, 1, axis=1) for part in (X, X_new))
    coef, path = np.zeros(X.shape[1]), []
    for strength in strengths:
        penalty = (np.arange(len(coef)) > 0) / strength
        for _ in range(100):
            chance = special.expit(X @ coef)
            gradient = (chance - y) @ X + penalty * coef
            hessian = X.T * (chance * (1 - chance)) @ X + np.diag(penalty)
            step = np.linalg.solve(hessian, gradient)
            coef = coef - step / max(1, np.sqrt(abs(gradient @ step)) / 3)
            if gradient @ step < 1e-8:
                break
        path.append(coef)
    return X_new @ np.transpose(path)


MODELS = {
    "Ridge": (Ridge(), {"alpha": np.logspace(4, -3, 22)}, ridge_predictors),
    "Lasso": (
        Lasso(max_iter=10**5),
        {"alpha": np.logspace(0, -4, 21)},
        lasso_predictors,
    ),
    "Logistic": (
        LogisticRegression(solver="newton-cholesky", tol=1e-8),
        {"C": np.logspace(-4, 3, 22)},
        logistic_predictors,
    ),
}


def regrets(model, name, n_splits):
    """Return the default's and CV's regrets, shape (n_splits, 2), or None."""
    is_binary = model == "Logistic"
    if (source := real_tables.load(name, "binary" if is_binary else "real")) is None:
        return None
    X, y = source.dummies(), source.y
    size = min(len(y) // 2, (100, 300, 1000)[crc32(name.encode()) // 2 % 3])
    sizes = {"train_size": size, "test_size": min(len(y) - size, MAX_TEST_ROWS)}
    splits = (
        train_test_split(
            X, y, **sizes, stratify=y if is_binary else None, random_state=k
        )
        for k in range(n_splits)
    )
    with warnings.catch_warnings(action="ignore"):
        return np.array([_compare(model, *split) for split in splits])


def _compare(model, X, X_test, y, y_test):
    estimator, grid, predict = MODELS[model]
    (values,), is_binary = grid.values(), model == "Logistic"
    X, X_test = map(StandardScaler().fit(X).transform, (X, X_test))
    if not is_binary:
        y, y_test = ((part - y.mean()) / (y.std() or 1) for part in (y, y_test))

    def loss(X, y, X_new, y_new):
        predictor, target = predict(X, y, X_new, values), y_new[:, None]
        if is_binary:
            return np.logaddexp(0, (1 - 2 * target) * predictor).mean(axis=0)
        return np.mean((target - predictor) ** 2, axis=0)

    folds = (StratifiedKFold if is_binary else KFold)(5, shuffle=True, random_state=0)
    by_folds = sum(loss(X[a], y[a], X[b], y[b]) for a, b in folds.split(X, y))
    search = WeightedICSearchCV(estimator, grid, refit=False).fit(X, y)
    test = loss(X, y, X_test, y_test)
    return test[[search.best_index_, by_folds.argmin()]] / test.min() - 1


def summarize(means):
    """Return a row of cells from each table's two mean regrets."""
    ours, folds = np.transpose(means)
    # Where folds always pick the best, a ratio would be infinite whatever is at stake.
    ratio = np.maximum(ours, 1e-4) / np.maximum(folds, 1e-4)
    return [
        str(len(ratio)),
        f"{ours.mean():.1%}, {folds.mean():.1%}",
        f"{ours.sum() / folds.sum():.2f}",
        f"{ratio.mean():.2f} ± {ratio.std() / np.sqrt(len(ratio)):.2f}",
        f"{np.exp(np.log(ratio).mean()):.2f}",
        f"{np.mean(ratio < 1):.0%}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--half", choices=["develop", "report"], default="report")
    parser.add_argument("--splits", type=int, default=20, help="of each table")
    parser.add_argument("--jobs", type=int, default=1, help="worker processes")
    options = parser.parse_args()
    parity = options.half == "report"
    names = [n for n in real_tables.names() if crc32(n.encode()) % 2 == parity]
    rows = []
    for model in MODELS:
        tasks = (delayed(regrets)(model, name, options.splits) for name in names)
        found = [r for r in Parallel(options.jobs)(tasks) if r is not None]
        rows.append([model, *summarize([r.mean(axis=0) for r in found])])
    header = ["Model", "Tables", "Mean regrets", "Their ratio", "Mean ratio"]
    print(table([*header, "Geometric mean", "Tables won"], rows))


if __name__ == "__main__":
    main()
