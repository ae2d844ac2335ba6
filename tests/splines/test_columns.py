"""The kinds of table that P-spline models read, and what they refuse."""

from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from skwic import PSplineClassifier, PSplineRegressor, WeightedICSearchCV
from skwic.weights import Above

RNG = np.random.default_rng(0)
STEP = np.arange(100)
SHOP = np.array(["north", "south", "west"])[RNG.integers(3, size=100)]
Y = np.sin(STEP / 15) + (SHOP == "south") + RNG.normal(0, 0.2, 100)
DATES = pd.date_range("2024-03-01", periods=100, freq="D")


@pytest.mark.parametrize(
    "X",
    [
        1.7e9 + 60.0 * STEP[:, None],
        1_700_000_000_000_000_000 + STEP[:, None],
        DATES.to_numpy()[:, None],
        pd.DataFrame({"t": DATES}),
        pd.DataFrame({"t": DATES.tz_localize("UTC").tz_convert("Europe/Paris")}),
        pd.DataFrame({"t": DATES - DATES[0]}),
        pd.DataFrame({"t": pd.array(STEP, "Int64")}, index=STEP[::-1]),
        pd.DataFrame({"t": DATES.strftime("%Y-%m-%d")}),
        pd.DataFrame({"t": (STEP / 8).astype(str)}),
        pl.DataFrame({"t": DATES.to_numpy()}),
        pl.DataFrame({"t": DATES.date.tolist()}),
        STEP[:, None].astype(np.float32),
        STEP[:, None].tolist(),
        [[day] for day in DATES.date],
    ],
)
def test_units_and_containers_do_not_matter(X):
    model, plain = (
        PSplineRegressor().fit(X, Y),
        PSplineRegressor().fit(STEP[:, None], Y),
    )
    assert model.edf_ == pytest.approx(plain.edf_)
    assert_allclose(model.predict(X), plain.predict(STEP[:, None]), atol=1e-7)


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame({"day": DATES, "shop": SHOP}),
        pd.DataFrame(
            {
                "day": DATES,
                "shop": pd.Categorical(SHOP, ["west", "x", "south", "north"]),
            }
        ),
        pl.DataFrame({"day": DATES.to_numpy(), "shop": SHOP}),
        pl.DataFrame({"day": STEP, "shop": pl.Series(SHOP, dtype=pl.Categorical)}),
        np.array([STEP, SHOP], dtype=object).T,
        [[int(step), str(shop)] for step, shop in zip(STEP, SHOP, strict=True)],
    ],
)
def test_categories_equal_their_codes(X):
    codes = np.column_stack([STEP, np.unique(SHOP, return_inverse=True)[1]])
    plain = PSplineRegressor(categorical_features=[1]).fit(codes, Y)
    column = "shop" if hasattr(X, "columns") else 1
    model = PSplineRegressor(categorical_features=[column]).fit(X, Y)
    assert_allclose(model.predict_interval(X), plain.predict_interval(codes), atol=1e-6)
    assert_allclose(
        model.predict_derivative(X), plain.predict_derivative(codes), atol=1e-6
    )


def test_period_of_dates_is_a_duration():
    X = pd.DataFrame({"day": DATES})
    model = PSplineRegressor(periodic_features={"day": timedelta(days=94)}).fit(X, Y)
    plain = PSplineRegressor(periodic_features={0: 94}).fit(STEP[:, None], Y)
    assert_allclose(model.predict(X), plain.predict(STEP[:, None]))


def test_inputs_are_unchanged():
    X, y, weight = np.column_stack([STEP, STEP % 4]), Y.copy(), (STEP % 4).astype(float)
    for array in (X, y, weight):
        array.flags.writeable = False
    PSplineRegressor(categorical_features=[1]).fit(X, y, weight)
    assert_array_equal(X[:, 1], STEP % 4)


@pytest.mark.filterwarnings("ignore::skwic.exceptions.GridEdgeWarning")
@pytest.mark.parametrize("family", ["gaussian", "poisson", "gamma"])
@pytest.mark.parametrize("categories", [False, True])
def test_rows_of_zero_weight_are_absent(family, categories):
    X = np.column_stack([STEP / 100, STEP % 3])[:, : 1 + categories]
    y = np.ceil(3 * np.exp(Y))
    padded = np.vstack([X, X + 500]), np.append(y, np.tile([1e12, -1e12], 50))
    weight = np.repeat([1, 0], 100)
    model = PSplineRegressor(family=family, categorical_features=[1] * categories)
    alone, both = clone(model).fit(X, y), clone(model).fit(*padded, weight)
    assert_allclose(both.predict_interval(X), alone.predict_interval(X), rtol=1e-5)
    search = WeightedICSearchCV(model, {"alpha": [1e-6, 1e-2, 1e2]})
    scores = clone(search).fit(*padded, sample_weight=weight).cv_results_["ic"]
    assert_allclose(scores, search.fit(X, y).cv_results_["ic"], rtol=1e-6)


@pytest.mark.parametrize("extra", [np.full(100, 7.0), STEP, 3.0 - 2 * STEP])
@pytest.mark.parametrize("role", [{}, {"linear_features": [1]}])
def test_constant_and_repeated_columns_are_harmless(extra, role):
    X = np.column_stack([STEP, extra])
    alone = PSplineRegressor().fit(X[:, :1], Y).predict(X[:, :1])
    both = PSplineRegressor(**role).fit(X, Y).predict(X)
    assert_allclose(both, alone, atol=0.12)


FRAME = pd.DataFrame({"day": DATES, "step": STEP, "shop": SHOP})


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"alpha": -1}, "alpha must be a number"),
        ({"alpha": "best"}, "alpha must be 'auto'"),
        ({"alpha": [1, 2, 3]}, "2 smooth terms"),
        ({"n_basis": 3}, "n_basis must be an integer of at least 4"),
        ({"n_basis": 10**6}, "limit of 2000"),
        ({"categorical_features": []}, "'shop' of X holds text"),
        ({"family": "normal"}, "family must be one of"),
        ({"family": "poisson"}, "y >= 0"),
        ({"family": "gamma"}, "y > 0"),
        ({"extrapolation": "none"}, "extrapolation must be one of"),
        ({"categorical_features": "shop"}, "must be a sequence"),
        ({"categorical_features": [False, False, True]}, "boolean mask"),
        ({"linear_features": ["price"]}, "no column 'price'"),
        ({"periodic_features": {"shop": 3}}, "'shop' of X is listed twice"),
        ({"knots": "quantile"}, "knots must be one of"),
        ({"interactions": ("day", "step")}, "pairs of two different columns"),
        ({"interactions": [(0, 1), (1, 0)]}, "each pair once"),
        ({"interactions": [(0, 0)]}, "two different columns"),
        ({"monotonic_cst": {"shop": 1}}, "cannot be monotonic"),
        ({"monotonic_cst": {0: 1}, "interactions": [(0, 1)]}, "cannot be monotonic"),
        ({"monotonic_cst": {0: 2}}, "1, -1 or 0"),
        ({"monotonic_cst": [1]}, "must be a dict"),
        ({"family": "tweedie", "power": 2}, "power, unless 'auto'"),
        ({"family": "tweedie"}, "y >= 0"),
        ({"periodic_features": ["day"]}, "must be a dict"),
        ({"periodic_features": {"day": 7}}, "must be a duration"),
        ({"periodic_features": {"step": 0}}, "period must be a number"),
    ],
)
def test_bad_parameters(parameters, message):
    model = PSplineRegressor(categorical_features=["shop"]).set_params(**parameters)
    with pytest.raises(ValueError, match=message):
        model.fit(FRAME, Y)
    assert not hasattr(model, "n_features_in_")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": FRAME.assign(step=[np.inf, *STEP[1:]])}, "'step' of X holds infinity"),
        ({"X": FRAME[1:]}, "99 rows and y has 100"),
        ({"y": np.full(100, np.nan)}, "y contains NaN"),
        ({"sample_weight": np.ones(3)}, "one weight per row"),
        ({"sample_weight": np.zeros(100)}, "zero for every row"),
        ({"exposure": np.ones(3)}, "exposure has shape"),
        ({"exposure": -np.ones(100)}, "negative values"),
        ({"exposure": STEP}, "exposure is zero"),
    ],
)
def test_bad_data(arguments, message):
    model = PSplineRegressor(family="poisson", categorical_features=["shop"])
    with pytest.raises(ValueError, match=message):
        model.fit(**{"X": FRAME, "y": STEP} | arguments)


def test_bad_requests_of_a_fitted_model():
    model = PSplineRegressor(categorical_features=["shop"]).fit(FRAME, Y)
    with pytest.raises(ValueError, match="same type as in the fit"):
        model.predict(FRAME.assign(shop=1))
    with pytest.raises(ValueError, match="dates for both"):
        model.predict(FRAME.assign(day=1.0))
    with pytest.raises(ValueError, match="no derivative"):
        model.predict_derivative(FRAME, "shop")
    with pytest.raises(ValueError, match="level must be"):
        model.predict_interval(FRAME, level=95)
    with pytest.raises(ValueError, match="log link"):
        model.predict(FRAME, exposure=2)


def test_too_many_coefficients_are_refused():
    X = np.arange(5000.0)[:, None]
    with pytest.raises(ValueError, match="more than 4096 coefficients"):
        PSplineRegressor(categorical_features=[0], linear_features=[0]).fit(X, X[:, 0])


def test_what_the_classifier_refuses():
    with pytest.raises(ValueError, match="one class"):
        PSplineClassifier().fit(STEP[:, None], STEP * 0)
    with pytest.raises(ValueError, match="needs two classes"):
        PSplineClassifier(monotonic_cst={0: 1}).fit(STEP[:, None], SHOP)


def test_an_arrow_table_gives_the_fit_of_a_frame():
    pa = pytest.importorskip("pyarrow")
    day = pd.date_range("2021-01-01", periods=60, tz="Europe/Paris")
    frame = pd.DataFrame({"day": day, "site": ["a", "b"] * 30})
    y, weight = np.sin(np.arange(60) / 9), Above("2021-02-01", column="day")
    model = PSplineRegressor(1.0, categorical_features=["site"], weight_function=weight)
    expected, table = model.fit(frame, y).predict(frame), pa.table(frame)
    assert_allclose(model.fit(table, y).predict(table), expected)
