"""What both models of a table do with their input."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import check_is_fitted, validate_data

from skwic import CellProbabilityModel, LogLinear

X, Y = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([20, 0, 10, 15])


def independent(theta, X):
    return np.where(np.asarray(X) == 1, theta, 1 - theta).prod(axis=1)


def trend(theta, X):
    return softmax(theta * X[:, 0])


@pytest.fixture(params=[LogLinear(), CellProbabilityModel(independent, [0.5, 0.5])])
def model(request):
    return clone(request.param)


class OnSigns:
    """Makes a small table of the checks' real-valued data."""

    def fit(self, X, y):
        X, y = validate_data(self, X, y, y_numeric=True)
        self.table_ = self.table_model(**self.get_params())
        self.table_.fit([[0], [1], *self._cells(X)], [1, 1, *np.abs(y)])
        return self

    def _cells(self, X):
        return (X[:, :1] > 0.5).astype(int)

    def predict(self, X):
        check_is_fitted(self)
        return self.table_.predict(self._cells(validate_data(self, X, reset=False)))

    def score(self, X, y):
        check_is_fitted(self)
        cells = self._cells(validate_data(self, X, reset=False))
        return self.table_.score(cells, np.abs(y))

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = False
        return tags


class LogLinearOnSigns(OnSigns, LogLinear):
    table_model = LogLinear


class CellModelOnSigns(OnSigns, CellProbabilityModel):
    table_model = CellProbabilityModel


@parametrize_with_checks([LogLinearOnSigns(), CellModelOnSigns(trend, (0.0,))])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_rows_may_be_shuffled_split_or_absent(model):
    expected = [40 / 3, 20 / 3, 50 / 3, 25 / 3]
    assert_allclose(model.fit(X, Y).predict(X), expected, rtol=1e-6)
    model.fit(X[[3, 0, 2, 0]], [15, 7.5, 10, 12.5])
    assert_allclose(model.predict(X), expected, rtol=1e-6)
    assert_allclose(model.predict(X[1:2]), expected[1], rtol=1e-6)


def test_scale_of_the_counts_and_a_constant_weight(model):
    expected = model.fit(X, Y).predict(X)
    assert_allclose(model.fit(X, Y * 1e12).predict(X), expected * 1e12, rtol=1e-6)
    assert_allclose(model.fit(X, Y, np.full(4, 7)).predict(X), expected)


def test_inputs_are_not_changed(model):
    cells, counts = X.astype(float), Y.astype(float)
    cells.flags.writeable = counts.flags.writeable = False
    assert model.fit(cells, counts).total_count_ == 45


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": [20, -1, 10, 15]}, "y holds negative"),
        ({"y": [20, np.nan, 10, 15]}, "NaN"),
        ({"y": [0, 0, 0, 0]}, "zero in every cell"),
        ({"y": list("abcd")}, "must hold counts"),
        ({"y": [1, 2, 3]}, "inconsistent numbers"),
        ({"y": None}, "requires y"),
        ({"X": [0, 1, 2, 3]}, "Expected 2D array"),
        ({"X": np.where(X, np.nan, X)}, "missing level"),
        ({"X": [["a"], ["b"], [None], ["a"]]}, "missing level"),
        (
            {"X": pd.DataFrame({"a": ["a", "b", None, "a"]}, dtype="string")},
            "missing level",
        ),
        ({"X": pd.DataFrame({"a": [1, 2, None, 1]}, dtype="Int64")}, "missing level"),
        ({"sample_weight": [1, 2, 3, 4]}, "takes no sample_weight"),
        ({"sample_weight": [1, -2, 3, 4]}, "negative"),
    ],
)
def test_bad_data_leaves_the_model_unfitted(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        model.fit(**{"X": X, "y": Y} | arguments)
    assert not hasattr(model, "n_features_in_")


def test_predict_refuses_other_cells(model):
    model.fit(pd.DataFrame(X, columns=["a", "b"]), Y)
    with pytest.raises(ValueError, match="unknown categories"):
        model.predict(pd.DataFrame({"a": [2], "b": [0]}))
    with pytest.raises(ValueError, match="feature names"):
        model.predict(pd.DataFrame({"b": [1], "a": [0]}))
