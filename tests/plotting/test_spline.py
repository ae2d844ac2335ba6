import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skwic import (
    PSplineClassifier,
    PSplineQuantileRegressor,
    PSplineRegressor,
    SplineTermsDisplay,
    WeightedICSearchCV,
)
from skwic.weights import Above, Below, ClassWeight

RNG = np.random.default_rng(0)
X = np.column_stack([np.linspace(0, 10, 101), RNG.random(101)])
Y = np.sin(X[:, 0]) + RNG.normal(0, 0.2, 101)


def span(patch):
    x = patch.get_patch_transform().transform(patch.get_path().vertices)[:, 0]
    return [round(x.min(), 6), round(x.max(), 6)]


def shaded(display):
    return [list(map(span, patches)) for patches in display.regions_]


def test_curve_and_band_are_the_models_own():
    model = PSplineRegressor().fit(X[:, :1], Y)
    display = SplineTermsDisplay.from_estimator(model, X[:, :1], Y, level=0.8)
    grid, term = display.lines_[0].get_data()
    assert (grid[0], grid[-1]) == (0, 10)
    assert_allclose(term + model.intercept_, model.predict(grid[:, None]), atol=1e-12)
    limits = model.predict_interval(grid[:, None], level=0.8) - model.intercept_
    band = display.bands_[0].get_paths()[0].vertices[:, 1]
    assert_allclose(np.unique(band), np.unique(limits), atol=1e-9)
    assert_allclose(display.curves[0].residual, Y - model.intercept_, atol=1e-12)
    assert shaded(display) == [[]]


@pytest.mark.parametrize(
    "weight",
    [Above(8, column=0) * Below(1, 3, 0), lambda X, y: 1 + (abs(X[:, 0] - 4.5) > 3.45)],
)
def test_region_is_shaded_on_its_own_column_alone(weight):
    model = PSplineRegressor(alpha=0.01, weight_function=weight).fit(X, Y)
    assert shaded(SplineTermsDisplay.from_estimator(model, X)) == [
        [[0, 1], [8, 10]],
        [],
    ]


def test_search_around_a_pipeline_shows_its_score_weight_in_transformed_units():
    pipeline = make_pipeline(StandardScaler(), PSplineRegressor(alpha=0.01))
    search = WeightedICSearchCV(pipeline, {}, score_weight=Above(5, column=0)).fit(X, Y)
    ((region,), _) = shaded(SplineTermsDisplay.from_estimator(search, X))
    assert_allclose(region, [0, 5 / X[:, 0].std()], atol=1e-6)


def test_a_weight_on_y_colours_rows_if_y_is_given():
    labels = RNG.random(101) < 0.3
    model = PSplineClassifier(alpha=1, weight_function=ClassWeight({True: 3})).fit(
        X, labels
    )
    display = SplineTermsDisplay.from_estimator(model, X, labels)
    assert_array_equal(display.favoured, labels)
    assert shaded(display) == [[], []]
    assert not SplineTermsDisplay.from_estimator(model, X).favoured.any()


def test_dates_categories_and_names_that_look_like_mathematics():
    name, levels = r"$\frac{a$", [r"$\b$", "_c"]
    frame = pd.DataFrame(
        {"day": pd.date_range("2020", periods=101), name: RNG.choice(levels, 101)}
    )
    weight = Above("2020-03-01", column="day")
    model = PSplineRegressor(categorical_features=[name], weight_function=weight)
    display = SplineTermsDisplay.from_estimator(model.fit(frame, Y), frame, Y)
    display.figure_.canvas.draw()
    assert [ax.get_xlabel() for ax in display.axes_] == ["day", name]
    assert [tick.get_text() for tick in display.axes_[1].get_xticklabels()] == levels
    assert_allclose(
        np.unique(model.predict_terms(frame)[:, 1]), sorted(display.curves[1].value)
    )
    assert np.ptp(span(display.regions_[0][0])) == 40


def test_axes_and_features():
    model = PSplineRegressor(alpha=0.01).fit(X, Y)
    figure, axes = plt.subplots(1, 3)
    display = SplineTermsDisplay.from_estimator(model, X, features=[1, 0], ax=axes[:2])
    assert [ax.get_xlabel() for ax in axes] == ["x1", "x0", ""]
    assert display.plot(axes[2]).figure_ is figure
    assert len(figure.axes) == 5
    with pytest.raises(ValueError, match="3 axes, but there are 2 terms"):
        display.plot(axes)


def test_bad_arguments():
    model = PSplineRegressor(alpha=0.01).fit(X, Y)
    for options, message in [
        ({"features": [2]}, "no column 2"),
        ({"features": 0}, "must list"),
        ({"level": 95}, "level must be"),
        ({"y": Y[1:]}, "inconsistent"),
    ]:
        with pytest.raises(ValueError, match=message):
            SplineTermsDisplay.from_estimator(model, X, **options)
    with pytest.raises(TypeError, match="no spline terms"):
        SplineTermsDisplay.from_estimator(Ridge().fit(X, Y), X)


def test_an_interaction_is_drawn_with_its_columns_own_terms():
    frame = pd.DataFrame({"x": X[:, 0], "z": X[:, 1], "g": ["$a", "_b"] * 50 + [None]})
    model = PSplineRegressor(interactions=[("x", "z"), ("g", "x")]).fit(
        frame, Y * X[:, 1]
    )
    features = [("z", "x"), ("x", "g")]
    display = SplineTermsDisplay.from_estimator(model, frame, features=features)
    display.figure_.canvas.draw()
    surface, curves = display.curves
    corner = model.predict_terms(frame[:1].assign(x=10.0, z=frame.z.min()))[0]
    assert surface.value[0, -1] == pytest.approx(corner[[0, 1, 3]].sum())
    assert curves.value[-1, 0] == pytest.approx(corner[[0, 2, 4]].sum())
    legend = display.axes_[1].get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["$a", "_b", "(missing)"]


def test_a_periodic_term_is_drawn_over_one_period():
    model = PSplineRegressor(periodic_features={0: 6.25}).fit(X, Y)
    display = SplineTermsDisplay.from_estimator(model, X, Y)
    assert display.lines_[0].get_xdata()[[0, -1]].tolist() == [0, 6.25]
    assert_allclose(display.curves[0].axis.x, X[:, 0] % 6.25)


def test_a_band_across_a_gap_does_not_set_the_axis():
    x = X[:, :1] + 40 * (X[:, :1] > 5)
    display = SplineTermsDisplay.from_estimator(
        PSplineRegressor(1e-4, n_basis=80, degree=0).fit(x, Y), x, Y
    )
    (curve,), (low, high) = display.curves, display.axes_[0].get_ylim()
    assert (
        high - low
        < np.ptp([curve.value - curve.margin, curve.value + curve.margin]) / 2
    )


def test_classes_and_quantiles_get_a_line_each_and_missing_values_a_mark():
    gappy = np.where(np.arange(101)[:, None] % 9 > 0, X, np.nan)
    labels = np.digitize(Y, [-0.4, 0.4])
    for model, y in (
        (PSplineClassifier(), labels),
        (PSplineQuantileRegressor([0.1, 0.5, 0.9]), Y),
    ):
        display = SplineTermsDisplay.from_estimator(model.fit(gappy, y), gappy)
        assert len(display.lines_[0]) == len(display.bands_[0]) == 3
        assert_allclose(display.curves[0].missing[0], model.predict_terms(gappy)[0, 0])
