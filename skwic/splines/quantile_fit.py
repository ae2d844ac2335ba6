"""Quantile curves: the first estimate that they start from, and their criterion."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, Self, cast

import numpy as np

from skwic._typing import BoolArray, FloatArray
from skwic.families import Gaussian
from skwic.families.smooth_check import SmoothCheck
from skwic.fit import CriterionValue, Focus
from skwic.fit.correction import Step
from skwic.fit.row_weight import RowWeight
from skwic.quantile.check_fit import CheckLossFit
from skwic.quantile.correction import record_losses
from skwic.quantile.loss import check_loss, weighted_quantile
from skwic.quantile.proper import weighted_losses
from skwic.splines.growth import merged_if_wide, tune
from skwic.splines.path import SplineData, SplinePath
from skwic.splines.row_dependence import Serial
from skwic.splines.spread import fit_spread, is_uneven

# The first estimate heeds no residual beyond this many mean absolute deviations.
_REACH, _MOST_REFITS = 8.0, 3
# The corner's width in mean absolute deviations, at one row a degree of freedom.
_WIDTH = 2.0
# The share of rows at one value that counts as a tie, and how its corner may narrow.
_TIED, _NARROWINGS = 0.02, (4, 16, 64)


class Pilot(NamedTuple):
    """A robust additive model of the centre and the scale of y.

    Attributes
    ----------
    errors, weight : ndarray of shape (n,)
        Each row's studentized residual over its scale, and how much it counts.
    n_per_edf : float
        The effective number of rows for each degree of freedom.
    serial : Serial or None
        The noise that neighbours share, which a tail's few rows show too faintly.
    """

    centre: FloatArray
    scale: FloatArray
    errors: FloatArray
    weight: FloatArray
    n_per_edf: float
    serial: Serial | None

    @classmethod
    def of(cls, path: SplinePath) -> Self:
        """Fit it to the data of a Gaussian path."""
        data, target = (merged_if_wide(path) or path).data, path.data.family.y
        weight, least = data.weight, np.sqrt(path.data.family.resolution(data.weight))
        low, high = weighted_quantile(target, weight, np.array([0.1, 0.9]))
        # Data without noise would leave Newton's method only rounding to work on.
        least = 1e-4 * (high - low) + 1e4 * least
        reach = _REACH / 2 * (high - low or np.inf)
        data = data._replace(family=Gaussian(target.clip(low - reach, high + reach)))
        for _ in range(_MOST_REFITS):
            model, alpha = tune(SplinePath(path.terms, data), grow=True)
            fit = model.fit(alpha)
            residual = target - fit.predictor
            offset = weighted_quantile(residual, weight, 0.5)
            size = np.abs(residual - offset)
            # The upper decile of normal noise is twice its mean absolute deviation.
            limit = _REACH / 2 * weighted_quantile(size, weight, 0.9) + least
            clipped = fit.predictor + offset + (residual - offset).clip(-limit, limit)
            change = np.average((clipped - data.family.y) ** 2, weights=weight)
            if change < (limit / _REACH) ** 2 / 4:
                break
            data = data._replace(family=Gaussian(clipped))
        support = (1 - weight * fit.expansion.curvature * fit.expansion.influence).clip(
            0.1
        )
        size = np.minimum(size, limit) / np.sqrt(support) + least
        scale = np.full(len(size), typical := np.average(size, weights=weight))
        if is_uneven(model, size):
            found = np.exp(fit_spread(model, size).function.value(data.columns))
            scale = found.clip(1e-2 * typical, 1e2 * typical)
        n_rows = weight.sum() ** 2 / (weight @ weight)
        errors = residual / np.sqrt(support) / scale
        serial = model.dependence if isinstance(model.dependence, Serial) else None
        return cls(fit.predictor, scale, errors, weight, n_rows / fit.edf, serial)

    def data_for(self, data: SplineData, quantile: float) -> SplineData:
        """Return the data under the rounded check loss of one quantile."""
        level = weighted_quantile(self.errors, self.weight, quantile)
        width = _WIDTH * self.n_per_edf ** (-1 / 3)
        family = SmoothCheck(
            data.family.y, self.scale, self.weight, quantile, width, self.errors - level
        )
        correlation = float(self.serial.noise.correlation) if self.serial else 0.0
        data = data._replace(serial=self.serial, autocorrelation=correlation)
        return data._replace(family=family, guess=self.centre + level * self.scale)


def find_bounds(y: FloatArray, weight: FloatArray) -> tuple[float, float]:
    """Return the least and greatest y where many rows share them, as zeros of amounts.

    No quantile lies beyond those.
    """
    y = y[weight > 0]
    ends = [(y.min(), -np.inf), (y.max(), np.inf)]
    low, high = (
        end if _is_tied(y == end, weight[weight > 0]) else far for end, far in ends
    )
    return float(low), float(high)


def _is_tied(is_equal: BoolArray, weight: FloatArray) -> bool:
    return bool(is_equal.sum() >= 10 and weight @ is_equal > _TIED * weight.sum())


def sharpen(path: SplinePath) -> SplinePath:
    """Return the path with a narrower corner, if ties in y call for one.

    A quantile sits right on a tied value, and rounding would push it off. Narrowing
    must gain half the fit's optimism, which is what following noise could bring.
    """
    family, weight = (
        cast(SmoothCheck, path.data.family),
        (merged_if_wide(path) or path).weight,
    )
    values, counts = np.unique(family.y[weight > 0], return_counts=True)
    if not _is_tied((family.y == values[counts.argmax()]) & (weight > 0), weight):
        return path
    tuned, alpha = tune(path, grow=False)
    fit, best = SmoothQuantileFit(tuned.fit(alpha), object), path
    optimism, least = fit.optimism(Focus(RowWeight(weight, weight))), weight @ fit.loss
    guess = tuned.solve(alpha).point.predictor
    for factor in _NARROWINGS:
        data = path.data._replace(family=family.narrowed(factor), guess=guess)
        trial = SmoothQuantileFit(
            rounded := SplinePath(tuned.terms, data).fit(alpha), object
        )
        if (loss := weight @ trial.loss) < least - optimism / 2:
            best, least = SplinePath(path.terms, data), loss
        guess = rounded.predictor
    return best


class SmoothQuantileFit(CheckLossFit):
    """A fit under `SmoothCheck`, kept within `bounds` and judged by the check loss."""

    def __init__(
        self,
        rounded: Any,
        finish: Callable[[], Any],
        bounds: tuple[float, float] = (-np.inf, np.inf),
    ) -> None:
        family = rounded.problem.family
        super().__init__(family.quantile, family.y)
        self._rounded, self._finish, self._bounds = rounded, finish, bounds
        self.predictor = rounded.predictor.clip(*bounds)
        self.weight, self.own_weight = rounded.weight, rounded.own_weight
        self.autocorrelation, self.tint = rounded.autocorrelation, rounded.tint
        self.loss = check_loss(self.target - self.predictor, self.quantile)
        if not rounded.solution.is_flat:
            self.failure = (
                "The fit did not converge. Use a less extreme alpha or quantile."
            )

    def to_estimator(self) -> Any:
        return self._finish()

    @cached_property
    def edf(self) -> float:  # type: ignore[override]
        return self._rounded.edf

    def leave_out(self, focus: Focus, *, ranking: bool = False) -> FloatArray:
        return self._rounded.leave_out(focus).clip(*self._bounds)

    def ordered_residual(self) -> None:
        return None

    def _gain(self, focus: Focus, shift: FloatArray) -> float:
        """Return the first-order rise in the weighted check loss under a `shift`."""
        side = (self.target < self.predictor) - self.quantile
        return focus.total(side * shift)

    def optimism(self, focus: Focus) -> float:
        expansion = self._rounded.expansion
        force = (self.weight * expansion.gradient)[:, None]
        shift = np.zeros(len(force))
        for rows, reach in expansion.units(focus.groups):
            shift[rows] = reach(force[rows])[..., 0]
        return self._gain(focus, shift)

    def corrected(self, focus: Focus) -> CriterionValue:
        """Return the leave-out loss, plus the smoother's charge in its units."""
        step = Step.of(self._rounded.expansion, focus)
        losses = weighted_losses(
            self, focus, self.target - step.predictor.clip(*self._bounds)
        )
        price = max(self._gain(focus, step.shift), 0.0) / self.edf
        value = losses.sum() + price * self._rounded.charge(step, focus) / 2
        return record_losses(
            self, focus, self.weighted_loss(focus).sum(), value, losses, 0.0
        )
