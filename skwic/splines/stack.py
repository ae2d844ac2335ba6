"""Several additive functions of the same terms: of classes, or of quantiles."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
from scipy.special import expit, logsumexp, softmax

from skwic._typing import FloatArray
from skwic.splines.function import AdditiveFunction, Columns, Effect
from skwic.splines.path import SplinePath


@dataclass(frozen=True, eq=False)
class FunctionStack:
    """Named functions, whose results gain a last axis."""

    functions: Sequence[AdditiveFunction]
    names: Sequence[str]

    def value(self, table: Columns) -> FloatArray:
        """Return each `AdditiveFunction.value`."""
        return np.column_stack([f.value(table) for f in self.functions])

    def slope(self, column: int, table: Columns) -> FloatArray:
        """Return each `AdditiveFunction.slope`."""
        return np.column_stack([f.slope(column, table) for f in self.functions])

    def effect(self, effect: Effect, columns: Columns) -> FloatArray:
        """Return each `AdditiveFunction.effect`."""
        return np.column_stack([f.effect(effect, columns) for f in self.functions])

    def effect_variance(self, effect: Effect, columns: Columns) -> FloatArray:
        """Return each `AdditiveFunction.effect_variance`."""
        return np.column_stack(
            [f.effect_variance(effect, columns) for f in self.functions]
        )


@dataclass(frozen=True, eq=False)
class Logits(FunctionStack):
    """The logits of three or more classes, which sum to zero but for a tilt.

    Attributes
    ----------
    covariance : ndarray of shape (p, K, p, K)
        That of the unknowns, which `transform` (K′, p) turns into coefficients.
    contrasts : ndarray of shape (K, n_classes)
    """

    covariance: FloatArray
    transform: FloatArray
    contrasts: FloatArray

    @classmethod
    def of(cls, path: SplinePath, unknowns: FloatArray, covariance: FloatArray) -> Self:
        """Return those of a path's unknowns, shape (p, K)."""
        family, covariance = path.data.family, covariance.reshape(unknowns.shape * 2)
        contrasts: FloatArray = family.contrasts  # type: ignore[attr-defined]
        tilts = np.broadcast_to(path.data.tilt, contrasts.shape[1])
        functions = [
            AdditiveFunction.of(path, unknowns @ c, _along(covariance, c), -tilt)
            for c, tilt in zip(contrasts.T, tilts, strict=True)
        ]
        names = list(map(str, np.asarray(family.classes).tolist()))
        return cls(functions, names, covariance, path.transform, contrasts)

    def probability_limits(self, table: Columns, standard: FloatArray) -> FloatArray:
        """Return limits (n, n_classes, 2) from each class's log-odds and its error."""
        logits, size = self.value(table), len(self.functions)
        apart = np.zeros((len(logits), size, size))
        for j, k in combinations(range(size), 2):
            own = _along(self.covariance, self.contrasts[:, j] - self.contrasts[:, k])
            own = self.transform @ own @ self.transform.T
            apart[:, j, k] = apart[:, k, j] = self.functions[0].variance(table, own)
        others = np.where(np.eye(size), -np.inf, logits[:, None])
        # Weights that sum to zero need only the variances of differences.
        gradient = np.eye(size) - softmax(others, axis=-1)
        variance = -np.vecdot(gradient @ apart, gradient).clip(max=0) / 2
        odds = logits - logsumexp(others, axis=-1)
        return expit(odds[..., None] + np.sqrt(variance)[..., None] * standard)


def _along(covariance: FloatArray, contrast: FloatArray) -> FloatArray:
    return contrast @ (covariance @ contrast)
