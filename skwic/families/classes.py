"""The log loss of two or more classes."""

from abc import abstractmethod
from typing import Any

import numpy as np
from scipy.linalg import helmert
from scipy.special import expit, log_softmax, softmax

from skwic._typing import BoolArray, FloatArray, IntArray
from skwic.families.base import Family, Noise, Terms, are_even, tail_probabilities
from skwic.families.links import LOGIT, bounded_exp
from skwic.families.softmax import SoftmaxCurvature
from skwic.fit.correction import softplus
from skwic.fit.key import LossKey
from skwic.fit.row_weight import RowWeight


class Categorical(Family):
    """A log loss; `y` holds positions in `classes`."""

    link = LOGIT
    classes: np.ndarray

    def __init__(self, y: np.ndarray, classes: np.ndarray) -> None:
        self.y, self.classes = y, classes
        self.class_codes = y.astype(np.intp, copy=False)

    @classmethod
    def loss_key(cls) -> LossKey:
        return LossKey("discrete")

    @abstractmethod
    def decision(self, predictor: FloatArray) -> FloatArray:
        """Return what ``decision_function`` gives; it is linear in the predictor."""

    def expected_weight(
        self, weight: RowWeight, predictor: FloatArray, dispersion: float
    ) -> FloatArray:
        probability = class_probability(self.decision(predictor))
        return weight.mean_over_classes(self.classes, probability)

    def pearson_dispersion(
        self, terms: Terms, weight: FloatArray, inflation: float
    ) -> float:
        return 1.0

    def respond(self, method: str, predictor: FloatArray, tilt: Any) -> Any:
        decision = self.decision(predictor) - tilt
        match method:
            case "decision_function":
                return decision
            case "predict_proba":
                return class_probability(decision)
            case "predict_log_proba":
                return class_log_probability(decision)
            case "predict":
                return self.classes[likeliest_class(decision)]
        return None


class Binomial(Categorical):
    """``log(1 + exp(η)) - yη`` for y in {0, 1}."""

    def __init__(self, y: np.ndarray, classes: np.ndarray | None = None) -> None:
        super().__init__(y, np.arange(2) if classes is None else classes)
        self._sign = 1.0 - 2.0 * y

    @staticmethod
    def supports(y: np.ndarray) -> BoolArray:
        return (y == 0) | (y == 1)

    def terms(self, predictor: FloatArray) -> Terms:
        # In terms of the odds of the wrong class, no step cancels in either tail.
        margin = self._sign * predictor
        odds = bounded_exp(margin)
        right = 1 / (1 + odds)
        wrong = odds * right
        value = np.maximum(np.log1p(odds), margin)
        return Terms(value, self._sign * wrong, wrong * right)

    def value(self, predictor: FloatArray) -> FloatArray:
        return softplus(self._sign * predictor)

    def decision(self, predictor: FloatArray) -> FloatArray:
        return predictor

    def count_events(self, weight: FloatArray) -> float:
        y = self.y[weight > 0]
        return float(min(y.sum(), len(y) - y.sum()))

    def is_exact(self, terms: Terms, weight: FloatArray) -> bool:
        return bool(np.abs(terms.gradient[weight > 0]).max() < 0.5)

    def noise(
        self,
        predictor: FloatArray,
        weight: FloatArray,
        n_residuals: float,
        inflation: float,
    ) -> tuple[Noise, FloatArray | None]:
        """Allow for weights that depend on the class.

        A weighted gradient has the variance w₀w₁p(1 - p) if the classes have the
        weights w₀ and w₁ and p is the tilted probability. Given the log-odds, only
        w₁ / w₀ ties a row's weight to its class.
        """
        noise = Noise(1.0, 0.0, np.inf)
        if are_even(weight):
            return noise, None
        present = weight > 0
        y, weight = self.y[present].astype(int), weight[present]
        columns = np.column_stack([y, np.vander(predictor[present].clip(-30, 30), 4)])
        # Rows that hardly count in their class have huge logarithms, and would prevail.
        root = np.sqrt(weight / np.bincount(y, weight)[y])
        tilt = np.linalg.lstsq(columns * root[:, None], np.log(weight) * root)[0][0]
        # Where the log-odds nearly give the class away, the regression can be wild.
        limit = min(np.ptp(np.log(weight)), 30.0)
        factor = np.exp(self._sign * tilt.clip(-limit, limit))
        return noise, self.terms(predictor).curvature * factor

    @classmethod
    def prediction_limits(
        cls, mean: FloatArray, variance: FloatArray, noise: Noise, level: float
    ) -> FloatArray:
        return (1 - mean < tail_probabilities(level)).astype(float)


class Multinomial(Categorical):
    """Minus the log of a softmax whose K logits are ``predictor @ contrasts``.

    The default contrasts are K - 1 orthonormal rows that sum to zero. They remove the
    softmax's redundant direction and leave a ridge penalty as it is.
    """

    is_stackable = False

    def __init__(
        self, y: IntArray, classes: np.ndarray, contrasts: FloatArray | None = None
    ) -> None:
        super().__init__(y, classes)
        self.contrasts = helmert(len(classes)) if contrasts is None else contrasts
        self.predictor_shape = (len(self.contrasts),)
        # Where each row's class lies in a flattened (n_classes, n) array.
        self._observed = len(y) * y.astype(np.intp) + np.arange(len(y))
        self._ones = np.ones(len(y))

    def terms(self, predictor: FloatArray) -> Terms:
        value, odds, right, wrong = self._odds(predictor)
        share = 1 / (right + wrong)
        odds *= share
        odds.ravel()[self._observed] = -wrong * share
        gradient = odds.T @ self.contrasts.T
        odds.ravel()[self._observed] = right * share
        return Terms(
            value, gradient, SoftmaxCurvature(odds.T, self.contrasts, self._ones)
        )

    def value(self, predictor: FloatArray) -> FloatArray:
        return self._odds(predictor)[0]

    def _odds(self, predictor: FloatArray) -> tuple[FloatArray, ...]:
        """Return the loss, and the odds of each wrong class, the right, and any wrong.

        With right and wrong kept apart, no step cancels in the tails.
        """
        # Classes run down the first axis, where NumPy reduces fastest.
        logits = np.ascontiguousarray(self.contrasts.T @ predictor.T)
        logits -= logits.max(axis=0)
        observed = logits.take(self._observed)
        odds = np.exp(logits, out=logits)
        right = odds.take(self._observed)
        odds.ravel()[self._observed] = 0.0
        wrong = odds.sum(axis=0)
        return np.log1p(right - 1 + wrong) - observed, odds, right, wrong

    def gradient(self, predictors: FloatArray) -> FloatArray:
        error = softmax(predictors @ self.contrasts, axis=-1)
        error[:, np.arange(len(self.y)), self.y] -= 1
        return error @ self.contrasts.T

    def constant(self, weight: FloatArray) -> FloatArray:
        share = np.bincount(self.y, weight, len(self.classes)) / weight.sum()
        return self.contrasts @ np.log(np.maximum(share, 1e-15))

    def decision(self, predictor: FloatArray) -> FloatArray:
        return predictor @ self.contrasts

    def pearson_residuals(
        self, predictor: FloatArray, present: BoolArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return those of the first contrast."""
        residual = np.where(present, -self.terms(predictor).gradient[:, 0], 0.0)
        scale = np.sqrt(np.mean(residual**2, keepdims=True, where=present)) + 1e-150
        return residual / scale, scale

    def noise(
        self,
        predictor: FloatArray,
        weight: FloatArray,
        n_residuals: float,
        inflation: float,
    ) -> tuple[Noise, FloatArray | None]:
        """Let each gradient stand for its own variance, if weights may follow y."""
        root = (
            None
            if are_even(weight)
            else self.terms(predictor).gradient * inflation**0.5
        )
        return Noise(1.0, 0.0, np.inf), root


def class_family(y: IntArray, classes: np.ndarray) -> Categorical:
    """Return the log loss that suits the number of classes."""
    return (Binomial if len(classes) == 2 else Multinomial)(y, classes)


def class_probability(decision: FloatArray) -> FloatArray:
    """Return probabilities (n, K) from logits (n, K) or from log-odds (n,)."""
    if decision.ndim == 1:
        return np.column_stack([expit(-decision), expit(decision)])
    return softmax(decision, axis=1)


def class_log_probability(decision: FloatArray) -> FloatArray:
    """Return the logarithm of `class_probability`, without underflow."""
    logits = np.outer(decision, [0, 1]) if decision.ndim == 1 else decision
    return log_softmax(logits, axis=1)


def likeliest_class(decision: FloatArray) -> IntArray:
    """Return the position of each row's likeliest class."""
    return (decision > 0).astype(np.intp) if decision.ndim == 1 else decision.argmax(1)
