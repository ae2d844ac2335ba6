"""Copula likelihoods on one sample, whose transforms serve every family."""

from collections.abc import Callable
from functools import cache, cached_property
from math import asin, pi, sqrt

import numpy as np

from skwic._typing import FloatArray
from skwic.fit import LossKey
from skwic.fit.row_weight import RowWeight
from skwic.likelihood.copulas import Pairs, Rotated
from skwic.likelihood.fit import Likelihood
from skwic.likelihood.outcomes import weigh_outcomes
from skwic.likelihood.quadrature import Rule, unit_square_rule
from skwic.solvers.bounded import Minimum


class CopulaLikelihood(Likelihood):
    """A copula's loss at `pairs`, which are reflected already, in its coordinates."""

    key = LossKey("continuous", "copula")

    def __init__(
        self, copula: Rotated, pairs: Pairs, rule_for: Callable[[RowWeight], Rule]
    ) -> None:
        self.copula, self.pairs, self.rule_for = copula, pairs, rule_for
        self.lower, self.upper = map(copula.family.to_coordinates, copula.family.limits)

    def loss(self, theta: FloatArray) -> FloatArray:
        family = self.copula.family
        return -family.log_density(self.pairs, family.to_parameters(theta))

    def expected_weight(
        self, weight: RowWeight, theta: FloatArray, by_row: FloatArray | None
    ) -> FloatArray:
        corners, coefficients = self.rule_for(weight)
        mass = self.copula.cdf(corners, self.copula.family.to_parameters(theta))
        return np.full(len(weight.values), weight.fixed * (coefficients @ mass))


class CopulaPath:
    """Fits families and rotations to the same weighted pairs."""

    def __init__(self, pairs: Pairs, weight: FloatArray) -> None:
        self.pairs, self.weight = pairs, weight
        self._reflect = cache(pairs.reflect)
        self._rule_for = cache(_weight_rule)

    @cached_property
    def tau(self) -> float:
        """Kendall's τ as the correlation of the normal scores implies it."""
        scores = self.pairs.quantiles.normal
        (xx, xy), (_, yy) = (scores * (self.weight / self.weight.max())) @ scores.T
        return 2 / pi * asin(np.clip(xy / (sqrt(xx * yy) or 1.0), -0.9999, 0.9999))

    def solve(self, copula: Rotated) -> tuple[CopulaLikelihood, Minimum]:
        """Return the copula's likelihood and its maximum."""
        likelihood = CopulaLikelihood(
            copula, self._reflect(copula.axes), self._rule_for
        )
        start = copula.family.to_coordinates(
            copula.family.guess(copula.sign * self.tau)
        )
        return likelihood, likelihood.maximize(self.weight, start)


def _weight_rule(weight: RowWeight) -> Rule:
    return unit_square_rule(
        lambda u, v: weigh_outcomes(weight, np.column_stack([u, v]))
    )
