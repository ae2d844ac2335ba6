"""Additive classification with penalized B-splines."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from skwic._typing import Data, FloatArray, Weight, WeightCallable
from skwic._validation import check_option
from skwic.families.classes import Binomial, class_family, class_probability
from skwic.linear.classifier import WeightedClassifierMixin
from skwic.splines.columns import read_new_columns, validate_target
from skwic.splines.estimator import PSplineModel
from skwic.splines.path import SplineData


class PSplineClassifier(WeightedClassifierMixin, PSplineModel):
    """An additive model of the log-odds of classes, with a penalized spline per column.

    It minimizes ``Σ vᵢ log_lossᵢ / Σ vᵢ + Σⱼ alphaⱼ / 2 * ‖Dβⱼ‖²``, where v is the
    product of all the weights and Dβⱼ holds the differences of term j's coefficients.
    Three or more classes share one softmax, and each term's penalty.

    Parameters
    ----------
    alpha, n_basis, degree, penalty_order, knots, extrapolation, autocorrelation
        As for `PSplineRegressor`.
    linear_features, categorical_features, periodic_features, interactions
        As for `PSplineRegressor`.
    monotonic_cst, weight_function
        As for `PSplineRegressor`; the first needs two classes.
    class_weight : dict or "balanced", default=None
        A factor for each label. ``"balanced"`` gives all classes equal total weight.
    untilt : bool, default=False
        Divide the factor by which `class_weight` and weight functions favour a class
        out of all predictions, so that probabilities are calibrated.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels. The other attributes are those of `PSplineRegressor`, with the
        log-odds of ``classes_[1]`` as the linear predictor. With more classes,
        ``intercept_`` and ``coef_`` have an entry for each.

    Examples
    --------
    >>> import numpy as np
    >>> from skwic import PSplineClassifier
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(-2, 2, 1000)
    >>> y = np.where(np.abs(x) + rng.normal(0, 0.3, 1000) < 1, "near", "far")
    >>> PSplineClassifier().fit(x[:, None], y).predict([[-1.8], [0], [1.8]]).tolist()
    ['far', 'near', 'far']
    """

    def __init__(
        self,
        alpha: float | Sequence[float] | str = "auto",
        *,
        n_basis: int | Sequence[int] | str = "auto",
        degree: int = 3,
        penalty_order: int = 2,
        knots: str = "auto",
        linear_features: Sequence[int | str] = (),
        categorical_features: Sequence[int | str] | str = "from_dtype",
        periodic_features: Mapping[int | str, Any] | None = None,
        interactions: Sequence[tuple[int | str, int | str]] = (),
        monotonic_cst: Mapping[int | str, int] | None = None,
        extrapolation: str = "auto",
        autocorrelation: float | str = "auto",
        weight_function: WeightCallable | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        untilt: bool = False,
    ) -> None:
        self.alpha = alpha
        self.n_basis = n_basis
        self.degree = degree
        self.penalty_order = penalty_order
        self.knots = knots
        self.linear_features = linear_features
        self.categorical_features = categorical_features
        self.periodic_features = periodic_features
        self.interactions = interactions
        self.monotonic_cst = monotonic_cst
        self.extrapolation = extrapolation
        self.autocorrelation = autocorrelation
        self.weight_function = weight_function
        self.class_weight = class_weight
        self.untilt = untilt

    def _read_targets(self, X: Data, y: Data, sample_weight: Weight) -> SplineData:
        check_option(self.untilt, "untilt", (True, False))
        labels = validate_target(X, y, None)
        codes, weight, own, tilt = self._encode_targets(X, y, labels, sample_weight)
        if len(self.classes_) > 2 and self._roles.signs:
            raise ValueError(
                f"monotonic_cst needs two classes, but y has {len(self.classes_)}."
            )
        return SplineData(
            (), class_family(codes, self.classes_), weight, own, None, tilt
        )

    def decision_function(self, X: Data) -> FloatArray:
        """Return the log-odds of ``classes_[1]``, or for more classes a logit each."""
        return self._predictor(X)

    def predict_interval(
        self, X: Data, level: float = 0.95, kind: str = "confidence"
    ) -> FloatArray:
        """Return limits for the probability of ``classes_[1]``, or for a new outcome.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to predict.
        level : float, default=0.95
            The coverage, on average over the rows.
        kind : {"confidence", "prediction"}, default="confidence"
            Whether to cover the probability or a new outcome, which is 1 if the row is
            of that class and else 0.

        Returns
        -------
        limits : ndarray of shape (n_samples, 2) or (n_samples, n_classes, 2)
            The lower and the upper limit; of each class, if there are over two.
        """
        check_option(kind, "kind", ("confidence", "prediction"))
        if kind == "prediction":
            chance = self.predict_proba(X)[..., None]
            limits = Binomial.prediction_limits(chance, chance, self.noise_, level)
            return limits[:, 1] if len(self.classes_) == 2 else limits
        columns = read_new_columns(self, X)
        if len(self.classes_) == 2:
            return Binomial.link.mean(self._band(columns, Binomial.link, level))
        return self.function_.probability_limits(
            columns, self.noise_.standard_limits(level)
        )

    def predict_derivative(self, X: Data, column: int | str = 0) -> FloatArray:
        """Return the derivative of the probability of ``classes_[1]`` along one column.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to predict.
        column : int or str, default=0
            The column's position or name.

        Returns
        -------
        slope : ndarray of shape (n_samples,) or (n_samples, n_classes)
            Per unit of the column, or per day for dates; of each class, if there are
            over two.
        """
        columns = read_new_columns(self, X)
        logits, slope = self.function_.value(columns), self._term_slope(columns, column)
        if logits.ndim == 1:
            return slope * Binomial.link.slope(logits)
        chance = class_probability(logits)
        return chance * (slope - np.vecdot(chance, slope)[:, None])

    @property
    def _ratio_name(self) -> str:
        return "odds_ratio"
