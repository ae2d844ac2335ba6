"""What every type of outcome provides."""

from abc import ABC, abstractmethod
from math import inf, nan
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.special import stdtrit

from skwic._typing import BoolArray, FloatArray, IntArray
from skwic._validation import check_number
from skwic.exceptions import CriterionUnavailableError
from skwic.families.links import LOG, Link
from skwic.fit.key import LossKey
from skwic.fit.row_weight import RowWeight


class Terms(NamedTuple):
    """A loss and its first two derivatives in the predictor, row by row.

    A softmax's curvature is a `SoftmaxCurvature`; all else is an array.
    """

    value: FloatArray
    gradient: FloatArray
    curvature: Any


class Noise(NamedTuple):
    """The variance of y: `dispersion` times the family's, plus ``excess * mean²``.

    Attributes
    ----------
    dispersion, excess : float
        Only counts have an `excess`.
    n_residuals : float
        The degrees of freedom of the estimate.
    power : float
        That of the mean in a Tweedie family's variance.
    """

    dispersion: Any
    excess: float
    n_residuals: float
    power: float = nan

    def standard_limits(self, level: float) -> FloatArray:
        """Return the lower and the upper limit in standard errors."""
        return stdtrit(self.n_residuals, tail_probabilities(level))


def tail_probabilities(level: float) -> FloatArray:
    """Return the probabilities below the two limits of a central interval."""
    level = check_number(level, "level", 0, 1, strict=True)
    return np.array([1 - level, 1 + level]) / 2


class Family(ABC):
    """A type of outcome. An instance holds the targets `y`.

    The loss is half the unit deviance, so the negative log-likelihood is ``loss /
    dispersion`` plus a term that is free of the predictor. Only `terms` must be
    written. Scalar families broadcast, so `y` may hold many series.

    Attributes
    ----------
    link : Link
    has_dispersion : bool
        Whether y has a density with a scale to estimate. Otherwise it is discrete.
    is_quadratic : bool
        Whether the loss is half the squared error, which has a closed-form fit.
    is_stackable : bool
        Whether y alone makes an instance, and may hold many series.
    deviance_power : float
        The power of the mean that the variance is, roughly, proportional to.
    support : str
        The values that `supports` allows, and a remedy for others.
    predictor_shape : tuple
        That of each row's predictor; () for a scalar.
    classes, class_codes : ndarray or None
        The labels and each row's position among them, if y is a class.
    """

    link: ClassVar[Link] = LOG
    has_dispersion: ClassVar[bool] = False
    is_quadratic: ClassVar[bool] = False
    is_stackable: ClassVar[bool] = True
    deviance_power: ClassVar[float] = 1
    support: ClassVar[str] = "y >= 0"
    predictor_shape: tuple[int, ...] = ()
    classes: np.ndarray | None = None
    class_codes: IntArray | None = None

    def __init__(self, y: np.ndarray) -> None:
        if not self.supports(y).all():
            raise ValueError(f"The {type(self).__name__} family needs {self.support}.")
        self.y = y

    @staticmethod
    def supports(y: np.ndarray) -> BoolArray:
        """Return whether each value is possible; 1 must be."""
        return y >= 0

    @classmethod
    def loss_key(cls) -> LossKey:
        """Return what the loss measures; without its constants, this family alone."""
        lacks_constants = cls.negative_log_likelihood is Family.negative_log_likelihood
        return LossKey(
            "continuous" if cls.has_dispersion else "discrete",
            cls.__name__ if lacks_constants and not cls.is_quadratic else None,
        )

    @abstractmethod
    def terms(self, predictor: FloatArray) -> Terms:
        """Return the loss and its derivatives, finite at any finite predictor."""

    def value(self, predictor: FloatArray) -> FloatArray:
        """Return the loss alone."""
        return self.terms(predictor).value

    def information(self, terms: Terms) -> FloatArray:
        """Return the expected curvature."""
        return terms.curvature

    def gradient(self, predictors: FloatArray) -> FloatArray:
        """Return the gradient alone, for several sets of predictors on a first axis."""
        return self.terms(predictors).gradient

    def constant(self, weight: FloatArray) -> Any:
        """Return the best predictor that is the same for all rows."""
        return self.link.predictor(np.average(self.y, -1, weight))

    def resolution(self, weight: FloatArray) -> Any:
        """Return the weighted mean of `value` below which it is rounding noise."""
        return 1e-14

    def dispersion(self, mean_value: Any) -> Any:
        """Return the likeliest dispersion, given the weighted mean of `value`."""
        return 2 * mean_value if self.has_dispersion else 1.0

    def negative_log_likelihood(self, value: FloatArray, dispersion: Any) -> FloatArray:
        """Complete `value` to minus the log-likelihood, up to a constant."""
        if not self.has_dispersion:
            return value
        return value / dispersion + np.log(2 * np.pi * dispersion) / 2

    def loss_of_means(
        self, value: FloatArray, dispersion: float, size: FloatArray
    ) -> FloatArray:
        """Return that for means of `size` observations, per observation."""
        if not self.has_dispersion:
            return self.negative_log_likelihood(value, dispersion)
        return self.negative_log_likelihood(value, dispersion / size) / size

    def expected_weight(
        self, weight: RowWeight, predictor: FloatArray, dispersion: float
    ) -> FloatArray:
        """Return each row's mean weight when y follows the model."""
        raise CriterionUnavailableError(
            f"the {type(self).__name__} family has no closed form to average a weight "
            "on y over"
        )

    def respond(self, method: str, predictor: FloatArray, tilt: Any) -> Any:
        """Return what an estimator's `method` gives, or None if there is no such."""
        return self.link.mean(predictor) if method == "predict" else None

    def explained(self, mean: FloatArray, weight: FloatArray) -> float:
        """Return D². As with R², a constant y gives 1 if it is predicted, else 0."""
        y = self.y[rows := weight > 0]
        if np.ptp(y) <= 1e-12 * np.abs(y).max():
            return float(np.allclose(mean[rows], y, atol=0 if y.any() else 1e-8))
        predictors = (
            self.link.predictor(mean),
            np.full(len(mean), self.constant(weight)),
        )
        left, whole = (weight[rows] @ self.value(p)[rows] for p in predictors)
        return float(1 - left / whole)

    def count_events(self, weight: FloatArray) -> float:
        """Return the total count, or the size of the rarer class; else infinity."""
        return inf if self.has_dispersion else float(np.ceil(self.y[weight > 0]).sum())

    def is_exact(self, terms: Terms, weight: FloatArray) -> bool:
        """Return whether a fit with these terms already gets every row right."""
        return bool(weight @ terms.value < 100 * self.resolution(weight) * weight.sum())

    def pearson_residuals(
        self, predictor: FloatArray, present: BoolArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return residuals of equal variance, and a unit of the predictor in them."""
        terms = self.terms(predictor)
        information = self.information(terms)
        typical = information.mean(axis=-1, keepdims=True, where=present) + 1e-300
        # One event at a tiny mean would dwarf all else.
        residual = -terms.gradient / np.sqrt(information + 0.1 * typical)
        return np.where(present, residual, 0.0), np.sqrt(typical / 1.1)

    def pearson_dispersion(
        self, terms: Terms, weight: FloatArray, inflation: float
    ) -> float:
        """Return the residuals' variance, times `inflation`, over the family's."""
        squares = np.where(weight > 0, terms.gradient, 0.0) ** 2 * inflation
        ratio = float(weight @ squares / (weight @ self.information(terms)))
        return max(ratio, self.resolution(weight) if self.has_dispersion else 1.0)

    def noise(
        self,
        predictor: FloatArray,
        weight: FloatArray,
        n_residuals: float,
        inflation: float,
    ) -> tuple[Noise, FloatArray | None]:
        """Return the noise, and the variance of each row's gradient.

        None stands for the dispersion times the curvature.
        """
        terms = self.terms(predictor)
        dispersion = self.pearson_dispersion(terms, weight, inflation)
        variance = None if are_even(weight) else dispersion * self.information(terms)
        return Noise(dispersion, 0.0, n_residuals), variance

    @classmethod
    def prediction_limits(
        cls, mean: FloatArray, variance: FloatArray, noise: Noise, level: float
    ) -> FloatArray:
        """Return limits (n, 2) for a new y, from the mean and η's variance (n, 1)."""
        raise ValueError(
            f"The {cls.__name__} family has no limits for a new outcome. Use "
            "kind='confidence'."
        )


def are_even(weight: FloatArray) -> bool:
    """Return whether all positive weights are equal."""
    return bool((weight / weight.sum()) @ weight >= weight.max() * (1 - 1e-9))


def mean_error(variance: FloatArray) -> FloatArray:
    """Return the relative variance of a gamma factor that stands for a mean's error."""
    # Past this such a factor piles up at zero, and the limits would close again.
    return np.minimum(variance, 4.0)
