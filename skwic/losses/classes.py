"""The log loss of two or more classes."""

from abc import abstractmethod

import numpy as np
from scipy.linalg import helmert
from scipy.special import expit, log_softmax, logit, softmax

from skwic._typing import FloatArray, IntArray
from skwic.losses.base import Loss, Terms, bounded_exp
from skwic.losses.softmax import SoftmaxCurvature
from skwic.row_weight import RowWeight


class ClassLoss(Loss):
    """A log loss; `y` holds positions in `classes`."""

    def __init__(self, y: np.ndarray, classes: np.ndarray) -> None:
        super().__init__(y)
        self.classes = classes

    @abstractmethod
    def decision(self, predictor: FloatArray) -> FloatArray:
        """Return what ``decision_function`` gives; it is linear in the predictor."""

    def expected_weight(
        self, weight: RowWeight, predictor: FloatArray, dispersion: float
    ) -> FloatArray:
        probability = class_probability(self.decision(predictor))
        return weight.mean_over_classes(self.classes, probability)


class BinomialLoss(ClassLoss):
    """``log(1 + exp(η)) - yη`` for y in {0, 1}."""

    def __init__(self, y: np.ndarray, classes: np.ndarray | None = None) -> None:
        super().__init__(y, np.arange(2) if classes is None else classes)
        self._sign = 1.0 - 2.0 * y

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

    def mean(self, predictor: FloatArray) -> FloatArray:
        return expit(predictor)

    def constant(self, weight: FloatArray) -> FloatArray:
        return logit(np.clip(np.average(self.y, -1, weight), 1e-15, 1 - 1e-15))

    def decision(self, predictor: FloatArray) -> FloatArray:
        return predictor


class MultinomialLoss(ClassLoss):
    """Minus the log of a softmax whose K logits are ``predictor @ contrasts``.

    The default contrasts are K - 1 orthonormal rows that sum to zero. They remove the
    softmax's redundant direction and leave a ridge penalty as it is.
    """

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

    def mean(self, predictor: FloatArray) -> FloatArray:
        return class_probability(self.decision(predictor))

    def constant(self, weight: FloatArray) -> FloatArray:
        share = np.bincount(self.y, weight, len(self.classes)) / weight.sum()
        return self.contrasts @ np.log(np.maximum(share, 1e-15))

    def decision(self, predictor: FloatArray) -> FloatArray:
        return predictor @ self.contrasts


def softplus(margin: FloatArray) -> FloatArray:
    """Return ``log(1 + exp(margin))``, several times faster than `np.logaddexp`."""
    return np.maximum(np.log1p(bounded_exp(margin)), margin)


def class_loss(y: IntArray, classes: np.ndarray) -> ClassLoss:
    """Return the log loss that suits the number of classes."""
    return (BinomialLoss if len(classes) == 2 else MultinomialLoss)(y, classes)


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
