"""The likelihood of a log-density that the user wrote."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from skwic._typing import FloatArray, IntArray
from skwic.exceptions import CriterionUnavailableError
from skwic.fit import LossKey
from skwic.fit.row_weight import RowWeight
from skwic.likelihood.fit import Likelihood
from skwic.likelihood.outcomes import weigh_outcomes
from skwic.likelihood.quadrature import Rule, support_rules

LogDensity: TypeAlias = Callable[[FloatArray, FloatArray, Any], Any]

# Each row with its own θ costs a call. Beyond the rows that move most, a quadratic is
# accurate to the cube of a step of order 1/n.
_MAX_CALLS = 500


def evaluate(
    function: LogDensity, theta: FloatArray, X: FloatArray, y: Any
) -> FloatArray:
    """Return the log-density of each row, after checking its shape."""
    with np.errstate(all="ignore"):
        values = np.asarray(function(theta.copy(), X, y), dtype=np.float64)
    if values.shape != (len(X),):
        raise ValueError(
            f"log_density returned shape {values.shape} for {len(X)} rows. Return one "
            f"value per row of its argument X, shape ({len(X)},), and not their sum."
        )
    return values


@dataclass(frozen=True, eq=False)
class CustomLikelihood(Likelihood):
    """Minus ``function(θ, X, y)``. The outcome is y, or X where y is None."""

    function: LogDensity
    X: FloatArray
    y: np.ndarray | None
    key: LossKey
    lower: FloatArray
    upper: FloatArray
    penalty: Callable[[FloatArray], float] | None = None

    def loss(self, theta: FloatArray) -> FloatArray:
        return -evaluate(self.function, theta, self.X, self.y)

    @cached_property
    def class_codes(self) -> IntArray | None:
        if self.y is None or self.y.size != len(self.X) or self.key.kind != "discrete":
            return None
        classes, codes = np.unique(self.y.ravel(), return_inverse=True)
        return codes if len(classes) == 2 else None

    def loss_by_row(self, theta: FloatArray, urgency: FloatArray) -> FloatArray:
        loss = np.full(len(self.X), np.nan)
        rows = np.argsort(urgency)[-_MAX_CALLS:]
        if self._is_row_wise(theta[:, rows[-1]], rows[-3:]):
            loss[rows] = [self._row_loss(theta[:, row], row) for row in rows]
        return loss

    def _row_loss(self, theta: FloatArray, row: int) -> float:
        y = None if self.y is None else self.y[row : row + 1]
        return -evaluate(self.function, theta, self.X[row : row + 1], y)[0]

    def _is_row_wise(self, theta: FloatArray, rows: np.ndarray) -> bool:
        """Return whether rows have the same loss alone as among the others.

        They do not if the function centres a column, or reads data of its own.
        """
        try:
            alone = [self._row_loss(theta, row) for row in rows]
        except (IndexError, ValueError):
            return False
        return np.allclose(alone, self.loss(theta)[rows], equal_nan=True)

    def expected_weight(
        self, weight: RowWeight, theta: FloatArray, by_row: FloatArray | None
    ) -> FloatArray:
        if self.y is not None and not weight.depends_on_y:
            return weight.values
        outcome = self.X if self.y is None else self.y
        if outcome.size == len(self.X) and self._is_row_wise(theta, np.arange(1)):
            for rule in support_rules(outcome.ravel(), weight.breaks or ()):
                mass, total = self._integrate(rule, weight, theta, by_row)
                if np.all(np.abs(mass - 1) < 1e-3):
                    return total / mass
        raise CriterionUnavailableError(
            "a weight on the outcome needs its mean under the model, and log_density "
            "could not be integrated to 1 over one column of outcomes"
        )

    def _integrate(
        self,
        rule: Rule,
        weight: RowWeight,
        theta: FloatArray,
        by_row: FloatArray | None,
    ) -> tuple[Any, FloatArray]:
        """Return each row's integrals of the density, and of the weight times it."""
        nodes, n_samples = rule.nodes, len(self.X)
        if self.y is None:
            masses = rule.coefficients * self._density(theta, nodes[:, None], None)
            mean = masses @ weigh_outcomes(weight, nodes[:, None])
            return masses.sum(), np.full(n_samples, weight.fixed * mean)
        mass, total = np.zeros((2, n_samples))
        for node, coefficient, density in zip(
            *rule, self._densities(nodes, theta, by_row), strict=True
        ):
            mass += coefficient * density
            total += coefficient * density * weight.at(node)
        return mass, total

    def _densities(
        self, nodes: np.ndarray, theta: FloatArray, by_row: FloatArray | None
    ) -> Iterable[FloatArray]:
        """Return, for each node, every row's density of that y."""
        # The rows' own θ change the total by an amount that vanishes as n grows.
        if by_row is None or len(self.X) > _MAX_CALLS:
            return (
                self._density(theta, self.X, np.full(len(self.X), y)) for y in nodes
            )
        own = zip(by_row.T, self.X, strict=True)
        return np.transpose(
            [self._density(t, np.tile(x, (len(nodes), 1)), nodes) for t, x in own]
        )

    def _density(self, theta: FloatArray, X: FloatArray, y: Any) -> FloatArray:
        if self.y is not None:
            y = y.reshape(-1, *self.y.shape[1:])
        log_density = np.nan_to_num(evaluate(self.function, theta, X, y), nan=-np.inf)
        return np.exp(np.minimum(log_density, 200))
