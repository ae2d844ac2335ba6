"""Draw a search as a user might write it, on a real table as it comes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import cluster, decomposition, impute, kernel_approximation
from sklearn import feature_selection as fs
from sklearn import linear_model as lm
from sklearn import preprocessing as pp
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.pipeline import Pipeline

from benchmarks import real_tables
from skwic import WeightedLogistic

TASKS = ["real"] * 4 + ["binary"] * 3 + ["classes", "count", "positive"]
FORMS = ["frame", "frame", "dense", "dense", "sparse", "wide"]
REAL_SCORERS = ["r2", "neg_mean_squared_error", "neg_mean_absolute_error"]
CLASS_SCORERS = ["accuracy", "neg_log_loss", "balanced_accuracy", "f1_macro"]
SCORERS = {
    "real": [None, None, *REAL_SCORERS],
    "binary": [None, None, "roc_auc", "roc_auc", "average_precision", *CLASS_SCORERS],
    "classes": [None, None, "roc_auc_ovr", *CLASS_SCORERS],
    "count": [None, None, "neg_mean_poisson_deviance", *REAL_SCORERS[:2]],
    "positive": ["neg_mean_gamma_deviance", *REAL_SCORERS],
}


@dataclass
class Program:
    """The arguments of a search and of its ``fit``, and rows that it never sees."""

    description: str
    task: str
    estimator: Pipeline
    grid: dict
    scoring: str | None
    weight: np.ndarray | None
    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray


def draw_program(seed):
    """Return the program with this number."""
    rng = np.random.default_rng(seed)
    task, form = _pick(rng, TASKS), _pick(rng, FORMS)
    table, y, train, test = _draw_rows(rng, task, form)
    X, steps = _draw_columns(rng, table, form)
    model, own_grid = _draw_model(rng, task)
    grid = {f"model__{name}": values for name, values in own_grid.items()}
    for name, (step, options) in _draw_steps(rng, form, task).items():
        steps.append((name, step))
        grid |= {f"{name}__{key}": values for key, values in options.items()}
    estimator = Pipeline([*steps, ("model", model)])
    seeds = (name for name in estimator.get_params() if name.endswith("random_state"))
    estimator.set_params(**dict.fromkeys(seeds, 0))
    # These losses have a scale of their own, which a held-out score cannot share.
    has_scale = isinstance(model, lm.HuberRegressor | lm.TweedieRegressor)
    scoring = _pick(rng, [s for s in SCORERS[task] if s or not has_scale])
    weight = rng.gamma(2, size=len(train)) if rng.random() < 0.2 else None
    take = getattr(X, "iloc", X)
    description = (
        f"{table.name}, {task}, {form}, {len(train)} x {X.shape[1]}: "
        f"{[step for _, step in estimator.steps]}, {grid}, scoring={scoring}, "
        f"weighted={weight is not None}"
    )
    data = take[train], y[train], take[test], y[test]
    return Program(
        " ".join(description.split()), task, estimator, grid, scoring, weight, *data
    )


def _pick(rng, options):
    return options[rng.integers(len(options))]


def _draw_rows(rng, task, form):
    """Return a table, its target, and the training and test rows."""
    kind = task if task in ("binary", "count") else "real"
    while True:
        table = real_tables.load(_pick(rng, real_tables.names()), kind)
        if table is None or len(table.y) < 200:
            continue
        y, size = table.y, 60 if form == "wide" else _pick(rng, [60, 150, 400, 800])
        if task == "classes":
            y = np.digitize(y, np.quantile(y, [0.3, 0.6, 0.85][: rng.integers(2, 4)]))
        train, test = np.split(rng.permutation(len(y))[:3000], [min(size, len(y) // 2)])
        if task in ("binary", "classes"):
            counts = [np.bincount(y[r], minlength=y.max() + 1) for r in (train, test)]
            is_usable = np.min(counts) >= 5 and y.max() > (task == "classes")
        else:
            is_usable = np.ptp(y[train]) > 0 and (task != "positive" or y.min() > 0)
        if is_usable:
            return table, y, train, test


def _draw_columns(rng, table, form):
    """Return X in this form, and the steps that the form needs."""
    if form == "frame":
        encoder = pp.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        if rng.random() < 0.1:
            encoder = pp.TargetEncoder()
        text = make_column_selector(dtype_exclude="number")
        encode = make_column_transformer((encoder, text), remainder="passthrough")
        return table.X, [("encode", encode)]
    X = table.dummies()
    if form == "wide":
        # Products of columns, and noise, make more columns than there are rows.
        left, right = rng.integers(X.shape[1], size=(2, 40))
        noise = rng.normal(size=(len(X), _pick(rng, [30, 300])))
        X = np.hstack([X, X[:, left] * X[:, right], noise])
    return (sparse.csr_array(X) if form == "sparse" else X), []


def _draw_steps(rng, form, task):
    """Return ``{name: (step, its grid)}``."""
    is_class = task in ("binary", "classes")
    select = fs.SelectKBest(fs.f_classif if is_class else fs.f_regression, k=3)
    scalers = [pp.MaxAbsScaler(), pp.StandardScaler(with_mean=False)]
    shapers = [
        (select, {}),
        (fs.VarianceThreshold(), {}),
        (pp.Normalizer(), {}),
        (impute.SimpleImputer(), {}),
        (decomposition.TruncatedSVD(), {"n_components": [2, 4]}),
        (kernel_approximation.Nystroem(n_components=40), {"gamma": [0.03, 1]}),
        (kernel_approximation.RBFSampler(n_components=40), {"gamma": [0.01, 0.3]}),
        (cluster.KMeans(n_clusters=15), {}),
    ]
    if form != "sparse":
        scalers = [pp.StandardScaler()] * 4 + [pp.MinMaxScaler(), pp.RobustScaler()]
        scalers.append(pp.QuantileTransformer(n_quantiles=40))
        shapers += [
            (decomposition.PCA(), {"n_components": [2, 5]}),
            (decomposition.PCA(4, whiten=True), {}),
            (decomposition.KernelPCA(10, kernel="rbf"), {}),
            (cluster.FeatureAgglomeration(4), {}),
        ]
    if form in ("frame", "dense"):
        shapers += [
            (pp.PolynomialFeatures(), {"degree": [1, 2]}),
            (pp.SplineTransformer(), {"n_knots": [3, 5]}),
            (pp.KBinsDiscretizer(strategy="uniform"), {}),
        ]
    steps = {}
    if rng.random() < 0.6:
        steps["scale"] = _pick(rng, scalers), {}
    if rng.random() < 0.4:
        steps["shape"] = _pick(rng, shapers)
    return steps


def _draw_model(rng, task):
    """Return an estimator and its grid: a penalty, and perhaps one more setting."""
    lowest = rng.integers(-5, 0)
    values = [10.0 ** int(lowest + k * 2) for k in range(4)]
    alpha, strength = {"alpha": values}, {"C": values}
    solvers = {"solver": ["lbfgs", "newton-cholesky"]}
    loose = [{"tol": [1e-1, 1e-4]}, {"max_iter": [5, 100]}]
    models = {
        "real": [
            (lm.Ridge(), alpha, [{"solver": ["auto", "lsqr", "sag"]}, loose[0]]),
            (lm.Ridge(), alpha, [{"fit_intercept": [True, False]}]),
            (lm.Lasso(), alpha, [{"positive": [True, False]}, *loose]),
            (lm.ElasticNet(), alpha, [{"l1_ratio": [0.1, 0.9]}, *loose]),
            (lm.LinearRegression(), {}, [{"fit_intercept": [True, False]}]),
            (lm.HuberRegressor(), alpha, [{"epsilon": [1.1, 2]}, *loose]),
            (lm.QuantileRegressor(), {"alpha": values[:3:2]}, [{}]),
        ],
        "binary": [
            (lm.LogisticRegression(), strength, [solvers, *loose]),
            (lm.LogisticRegression(max_iter=1000), strength, [solvers]),
            (lm.LogisticRegression(solver="saga", l1_ratio=1), strength, loose[:1]),
            (WeightedLogistic(), alpha, [{"fit_intercept": [True, False]}]),
        ],
        "count": [
            (lm.PoissonRegressor(), alpha, [solvers, *loose]),
            (lm.TweedieRegressor(power=1.5), alpha, [{"power": [1.2, 1.7]}]),
        ],
        "positive": [
            (lm.GammaRegressor(), alpha, [solvers, *loose]),
            (lm.TweedieRegressor(power=3), alpha, [{"power": [1.5, 2, 3]}]),
        ],
    }
    models["classes"] = models["binary"].copy()
    liblinear = lm.LogisticRegression(solver="liblinear")
    models["binary"].append((liblinear, strength, [{"l1_ratio": [0, 1]}]))
    model, grid, extras = _pick(rng, models[task])
    if "class_weight" in model.get_params() and rng.random() < 0.15:
        model.set_params(class_weight="balanced")
    return model, grid | (_pick(rng, extras) if rng.random() < 0.4 else {})
