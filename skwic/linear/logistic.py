"""Weighted ridge logistic regression."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skwic._summary import ModelSummary, coefficient_table, column_names
from skwic._typing import Data, FloatArray, Parameters, Weight, WeightCallable
from skwic._validation import check_number, check_option, column_position, encode_groups
from skwic.families.classes import Categorical, class_family
from skwic.fit.estimator import GroupedModel
from skwic.linear.classifier import WeightedClassifierMixin
from skwic.linear.errors import coefficient_variances
from skwic.linear.glm import GLMFit, too_many_coefficients
from skwic.linear.newton_path import NewtonPath
from skwic.solvers.hessian import MANY_OUTPUTS, max_coefficients


class WeightedLogistic(WeightedClassifierMixin, GroupedModel):
    """Logistic regression with a ridge penalty and a weight function.

    It minimizes ``Σ vᵢ log_lossᵢ / Σ vᵢ + alpha / 2 * ‖coef_‖²``, where v is the
    product of all the weights. The intercept is free, and three or more classes share
    one softmax. `LogisticRegression`'s ``1 / C`` is ``alpha * Σv``.

    Parameters
    ----------
    alpha : float, default=1e-4
        The strength of the penalty; larger values shrink the coefficients more.
    weight_function : callable, default=None
        ``w(X, y)``, which says how much each row matters.
    class_weight : dict or "balanced", default=None
        A factor for each label. ``"balanced"`` gives all classes equal total weight.
    untilt : bool, default=False
        Divide the factors by which `class_weight` and `weight_function` favour a class
        out of all predictions, so that probabilities are calibrated.
    columns : sequence of int or str, default=None
        The columns of X to use, by position or name; all by default.
    fit_intercept : bool, default=True
        Whether the model has an intercept.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels.
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The coefficients; zero outside `columns`.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The intercepts, less the tilt if `untilt` is set.
    edf_ : float
        Effective degrees of freedom.
    n_iter_ : int
        The number of Newton iterations.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X has any.

    Examples
    --------
    >>> from skwic import WeightedLogistic
    >>> from skwic.weights import ClassWeight
    >>> X, y = [[-1]] * 5 + [[1]] * 5, [1, 0, 0, 0, 0] * 2
    >>> model = WeightedLogistic(weight_function=ClassWeight({1: 4}))
    >>> model.fit(X, y).predict_proba([[0]]).round(3)
    array([[0.5, 0.5]])
    >>> model.set_params(untilt=True).fit(X, y).predict_proba([[0]]).round(3)
    array([[0.8, 0.2]])
    """

    path_parameters: ClassVar = {"alpha": "descending"}
    takes_repeats = True
    _errors: tuple[Any, ...]

    def __init__(
        self,
        alpha: float = 1e-4,
        *,
        weight_function: WeightCallable | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        untilt: bool = False,
        columns: Sequence[int | str] | None = None,
        fit_intercept: bool = True,
    ) -> None:
        self.alpha = alpha
        self.weight_function = weight_function
        self.class_weight = class_weight
        self.untilt = untilt
        self.columns = columns
        self.fit_intercept = fit_intercept

    def _open(
        self,
        X: Data,
        y: Data,
        expected: Sequence[Parameters],
        sample_weight: Weight,
        groups: Data = None,
    ) -> Callable[[Self], GLMFit]:
        check_option(self.untilt, "untilt", (True, False))
        check_option(self.fit_intercept, "fit_intercept", (True, False))
        matrix, labels = validate_data(self, X, y, accept_sparse="csr", dtype=float)
        targets = self._encode_targets(X, y, labels, sample_weight)
        positions = self._positions()
        family = class_family(targets.codes, self.classes_)
        used = matrix if self.columns is None else matrix[:, positions]
        if len(expected) > 1:
            _check_path_size(
                min(used.shape) + self.fit_intercept, len(self.classes_) - 1
            )
        path = NewtonPath(used, family, targets.weight, bool(self.fit_intercept))
        codes = encode_groups(groups, len(labels))

        def finish(model: Self, fit: GLMFit) -> Self:
            model._store(path, family, fit, positions, targets.tilt)
            variances, units = coefficient_variances(fit, len(positions), codes)
            n_rows = int(np.count_nonzero(fit.weight))
            model._errors = positions, variances, n_rows, units.freedom, units.note
            return model

        def fit_one(model: Self) -> GLMFit:
            alpha = check_number(model.alpha, "alpha", 0)
            solution = path.solve(alpha * path.problem.total_weight)
            own, tilt = targets.own_weight, targets.tilt
            return GLMFit(path.problem, solution, partial(finish, model), own, tilt)

        return fit_one

    def _positions(self) -> list[int]:
        if self.columns is None:
            return list(range(self.n_features_in_))
        if isinstance(self.columns, str) or not np.iterable(self.columns):
            raise ValueError(
                f"columns must be a sequence, such as [{self.columns!r}], or None."
            )
        names = getattr(self, "feature_names_in_", None)
        positions = [
            column_position(c, names, self.n_features_in_) for c in self.columns
        ]
        if len(set(positions)) < len(positions):
            raise ValueError(
                f"columns={self.columns!r} repeats a column. Name each once."
            )
        if not (positions or self.fit_intercept):
            raise ValueError("The model is empty. Name a column or fit an intercept.")
        return positions

    def _store(
        self,
        path: NewtonPath,
        family: Categorical,
        fit: GLMFit,
        positions: list[int],
        tilt: FloatArray | float,
    ) -> None:
        intercept, slopes = path.split(fit.solution)
        self.intercept_ = np.atleast_1d(family.decision(intercept) - tilt)
        self.coef_ = np.zeros((len(self.intercept_), self.n_features_in_))
        self.coef_[:, positions] = family.decision(slopes).T
        self.edf_, self.n_iter_ = fit.edf, fit.solution.n_iter + 1

    def decision_function(self, X: Data) -> FloatArray:
        """Return the log-odds of ``classes_[1]``, or a logit for each class.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to score.

        Returns
        -------
        decision : ndarray of shape (n_samples,) or (n_samples, n_classes)
            One column per class where there are more than two.
        """
        check_is_fitted(self, "coef_")
        X = validate_data(self, X, accept_sparse=("csr", "csc"), reset=False)
        if len(self.coef_) == 1:
            return X @ self.coef_[0] + self.intercept_
        return X @ self.coef_.T + self.intercept_

    def summary(self, level: float = 0.95) -> ModelSummary:
        """Return the coefficients and odds ratios, with errors and limits of `level`.

        The text's attribute ``coefficients`` holds the table as a dict.
        """
        check_is_fitted(self, "coef_")
        positions, variances, n_rows, freedom, note = self._errors
        names = np.array(["intercept", *column_names(self)], object)
        first = 1 - bool(self.fit_intercept)
        kept = np.append(0, np.add(positions, 1)).astype(int)[first:]
        is_binary = len(self.classes_) == 2
        prefixes = [""] if is_binary else [f"{label}: " for label in self.classes_]
        table = coefficient_table(
            [prefix + name for prefix in prefixes for name in names[kept]],
            np.column_stack([self.intercept_, self.coef_])[:, kept].ravel(),
            variances[:, first:].ravel(),
            freedom,
            level,
            "odds_ratio",
        )
        odds = f"Odds are those of {self.classes_.item(1)!r}."
        odds = odds if is_binary else "Each class is compared with the mean logit."
        title = f"WeightedLogistic, {n_rows} rows, {self.edf_:.1f} edf"
        notes = [odds, note]
        if (lost := len(kept) * max(len(self.classes_) - 1, 1) - self.edf_) > 0.05:
            notes.append(
                f"alpha shrinks away {lost:.1f} edf; alpha=0 gives plain estimates."
            )
        return ModelSummary.of(title, table, {}, notes)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _check_path_size(n_columns: int, n_outputs: int) -> None:
    """Refuse now, since with many classes even the first fit of a search is costly."""
    if n_outputs > MANY_OUTPUTS and n_columns * n_outputs > max_coefficients(n_outputs):
        raise too_many_coefficients(n_outputs)
