"""The likelihood of a `scipy.stats` family on one column."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from skwic._typing import FloatArray
from skwic.fit import Focus, LossKey
from skwic.fit.correction import Step
from skwic.fit.row_weight import RowWeight
from skwic.likelihood.distributions.coordinates import Coordinates
from skwic.likelihood.fit import Likelihood, LikelihoodFit
from skwic.likelihood.outcomes import weigh_outcomes
from skwic.likelihood.quadrature import unit_interval_mean
from skwic.solvers.bounded import Minimum, minimize

# Effective observations per unit of half AICc's term; see `DistributionFit.charge`.
_TAIL_PRICE = 8.0
# A sample with many more distinct values is first fitted at this many quantiles.
_N_SUMMARY = 1000


def loss_key(family: Any) -> LossKey:
    """Return what the family's loss measures."""
    return LossKey("discrete" if hasattr(family, "logpmf") else "continuous")


def log_density(
    family: Any, values: FloatArray, parameters: Mapping[str, Any]
) -> FloatArray:
    """Return the family's log-density or log-probability."""
    function = family.logpmf if hasattr(family, "logpmf") else family.logpdf
    with np.errstate(all="ignore"):
        return function(values, **parameters)


class DistributionLikelihood(Likelihood):
    """The loss of `values` in the given coordinates."""

    def __init__(self, coordinates: Coordinates, values: FloatArray) -> None:
        self.coordinates, self.values = coordinates, values
        self.key = loss_key(coordinates.family)
        self.lower, self.upper = coordinates.lower, coordinates.upper

    def loss(self, theta: FloatArray) -> FloatArray:
        parameters = self.coordinates.parameters(theta)
        return -log_density(self.coordinates.family, self.values, parameters)

    def count_edges(self, theta: FloatArray) -> int:
        return self.coordinates.count_closed(theta)

    def expected_weight(
        self, weight: RowWeight, theta: FloatArray, by_row: FloatArray | None
    ) -> FloatArray:
        family, parameters = self.coordinates.family, self.coordinates.parameters(theta)

        def at_level(level: FloatArray) -> FloatArray:
            return weigh_outcomes(weight, family.ppf(level, **parameters)[:, None])

        with np.errstate(all="ignore"):
            mean = unit_interval_mean(at_level)
        return np.full(len(self.values), weight.fixed * mean)


class DistributionFit(LikelihoodFit):
    """A family at its maximum."""

    def charge(self, step: Step, focus: Focus) -> float:
        """Return four times AICc's term, for a density.

        A spare shape can draw a tail in to the extreme value. The cost falls on values
        beyond it, which a small sample does not hold and leaving rows out cannot show.
        """
        if self.key.kind == "discrete":
            return 0.0
        n_spare = focus.n_fitted - self.edf - 1
        return _TAIL_PRICE * self.edf * (self.edf + 1) / max(n_spare, 1)


class DistributionPath:
    """Fits families to the same weighted values, each distinct one taken once."""

    def __init__(self, values: FloatArray, weight: FloatArray) -> None:
        self.values, self.n_samples = values, np.count_nonzero(weight)
        self.distinct, codes = np.unique(values[weight > 0], return_inverse=True)
        self.mass = np.bincount(codes, weight[weight > 0]).astype(float)

    def quantiles(self, n: int) -> FloatArray:
        """Return the midpoints of `n` parts of equal weight, then both extremes."""
        cumulative = np.cumsum(self.mass)
        middles = np.searchsorted(cumulative, (np.arange(n) + 0.5) / n * cumulative[-1])
        return self.distinct[np.append(middles, [0, -1])]

    def solve(
        self, family: Any, fixed: Mapping[str, float]
    ) -> tuple[DistributionLikelihood, Minimum]:
        """Return the family's likelihood on all rows, and its maximum."""
        with np.errstate(all="ignore"):
            coordinates = Coordinates(family, fixed, self.distinct)
            self._check(coordinates)
            pooled = DistributionLikelihood(coordinates, self.distinct)
            starts, shapes = self._starts(coordinates), slice(len(coordinates.scales))
            minimum = self._climb(pooled, starts[0])
            # A stall can be a plateau, as between the two signs of a skew normal.
            heading = (minimum.point - starts[0])[shapes]
            beyond = starts[(starts - minimum.point)[:, shapes] @ heading > 0]
            if not minimum.converged and len(beyond):
                second = self._climb(pooled, beyond[0])
                minimum = second if second.converged else minimum
            if not minimum.converged and len(heading):
                minimum = self._hold_flat_shape(pooled, minimum) or minimum
        if coordinates.has_collapsed(minimum.point):
            minimum = minimum._replace(converged=False)
        return DistributionLikelihood(coordinates, self.values), minimum

    def _climb(self, pooled: DistributionLikelihood, start: FloatArray) -> Minimum:
        """Maximize from `start`, keeping an infinite density away from the data."""
        coordinates = pooled.coordinates
        if len(self.distinct) > 10 * _N_SUMMARY:
            summary = DistributionLikelihood(coordinates, self.quantiles(_N_SUMMARY))
            extremes = self.mass[[0, -1]] / self.mass.sum()
            weight = np.append(np.full(_N_SUMMARY, 1 / _N_SUMMARY), extremes)
            start = summary.maximize(weight, start).point
        minimum = pooled.maximize(self.mass, start)
        while coordinates.back_off(minimum.point):
            minimum = pooled.maximize(self.mass, start)
        return minimum

    def _hold_flat_shape(
        self, pooled: DistributionLikelihood, stalled: Minimum
    ) -> Minimum | None:
        """Fix the most extreme shape where it stalled, if nothing is gained around it.

        Many families tend to another as a shape grows, as the gamma does to the normal,
        and their likelihood levels off into rounding noise.
        """
        objective, point = pooled.objective(self.mass), stalled.point
        axis = np.abs(point[: len(pooled.coordinates.scales)]).argmax()
        is_held = np.arange(len(point)) == axis

        def profile(shift: float) -> Minimum:
            held = objective.clip(point + shift * is_held)
            lower, upper = np.where(is_held, held, [objective.lower, objective.upper])
            return minimize(replace(objective, lower=lower, upper=upper), held)

        if not (middle := profile(0)).converged:
            return None
        nearby = np.array([objective(profile(shift).point) for shift in (-0.5, 0.5)])
        gain = self.n_samples * (objective(middle.point) - nearby)
        return middle if np.isfinite(gain).all() and gain.max() < 0.05 else None

    def _check(self, coordinates: Coordinates) -> None:
        name = coordinates.family.name
        if coordinates.is_discrete and np.any(
            (self.distinct - coordinates.fixed["loc"]) % 1
        ):
            raise ValueError(
                f"X holds fractions, which are outside the support of {name}. Use "
                "whole numbers or a continuous family."
            )
        if len(self.distinct) == 1 and len(coordinates.lower) > 1:
            raise ValueError(
                f"X has one distinct value, as if n_samples=1, which cannot determine "
                f"{len(coordinates.lower)} parameters of {name}. Give values that vary."
            )

    def _starts(self, coordinates: Coordinates) -> FloatArray:
        """Return starting points as rows, the likeliest first."""
        points = self.quantiles(45)
        likelihood = DistributionLikelihood(coordinates, points[:, None])
        # A support that moves with the shapes may hold the data only when stretched.
        stretched = points[22] + coordinates.span * np.array([-10, 0, 10])
        for quantiles in points[[4, 22, 40]], stretched:
            loss = likelihood.loss(starts := coordinates.starts(quantiles))
            if len(usable := np.flatnonzero(np.isfinite(loss).all(axis=0))):
                return starts.T[usable[loss[:-2, usable].sum(axis=0).argsort()]]
        raise ValueError(
            f"X ranges from {points[-2]:g} to {points[-1]:g}, which is not inside the "
            f"support of {coordinates.family.name} with fixed={coordinates.fixed} at "
            "any start. Remove the values outside it, fix the parameters that set its "
            "ends, or use another family."
        )
