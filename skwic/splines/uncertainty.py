"""The noise about an additive fit, and the covariance of its coefficients."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from skwic._typing import BoolArray, FloatArray
from skwic.families import Noise
from skwic.families.base import are_even
from skwic.linear.ridge import TallRidge
from skwic.splines.bridges import Bridges
from skwic.splines.fit import hessian_of
from skwic.splines.function import AdditiveFunction
from skwic.splines.path import STRONGEST, SplinePath
from skwic.splines.penalty_uncertainty import SETTLED_EDF, choice_covariance
from skwic.splines.row_dependence import dependent_noise


class Estimate(NamedTuple):
    """What a fitted model keeps."""

    function: AdditiveFunction
    noise: Noise
    term_edf: FloatArray


class _Sandwich:
    """How a fit with the Hessian ``H = X′VCX + S`` responds to noise in y.

    Weights say how much rows matter, not how precise they are, so H⁻¹ alone is the
    covariance only where they are equal.
    """

    def __init__(
        self,
        design: Any,
        weight: FloatArray,
        curvature: FloatArray | float,
        inverse: FloatArray,
        penalty: FloatArray,
        edf: float,
        peaks: BoolArray | None,
    ) -> None:
        self.peaks = peaks
        self._design, self._weight, self._curvature = design, weight, curvature
        self._inverse, self._penalty, self._edf = inverse, penalty, edf
        total, self._unit = weight.sum(), weight @ weight / weight.sum()
        self._is_even = are_even(weight)
        used = self._unit * edf if self._is_even else np.vdot(inverse, self._meat)
        self.inflation = total / max(total - used, 1e-9 * total)
        # A heavy row that is fitted exactly leaves the residuals of the others.
        least = min(np.count_nonzero(weight) - edf, 5.0)
        self.n_residuals = max(float(total - used) / self._unit, least, 1.0)

    @cached_property
    def _meat(self) -> FloatArray:
        return self._design.gram(self._weight**2 * self._curvature)

    def covariance(self, variance: FloatArray | None = None) -> FloatArray:
        """Return H⁻¹(K + κS)H⁻¹, for gradients whose variance is by default C.

        K is the variance of their weighted sum, which gives the sampling variance. The
        rest is the squared bias to expect of a well chosen S, with κ the scale of K.
        """
        if variance is None and self._is_even:
            return self._unit * self._inverse
        gram = self._design.gram
        meat = self._meat if variance is None else gram(self._weight**2 * variance)
        scale = np.vdot(self._inverse, meat) / self._edf
        if self.peaks is not None:
            # Their weights stand for a weaker penalty, and not for more bias elsewhere.
            rest = self._weight * ~self.peaks
            scale = np.vdot(
                self._inverse,
                gram(rest**2 * (self._curvature if variance is None else variance)),
            )
            scale /= np.vdot(self._inverse, gram(rest * self._curvature))
        return self._inverse @ (meat + scale * self._penalty) @ self._inverse


def summarize(
    path: SplinePath, alpha: FloatArray, fit: Any, is_chosen: bool
) -> Estimate:
    """Return the fitted function with its covariance, and the noise about it.

    The covariance allows for the uncertainty of an α that `is_chosen` from the data.
    """
    alpha = np.minimum(alpha, STRONGEST)
    solve = _by_least_squares if path.is_quadratic else _by_likelihood
    solve = solve if path.dependence is None else _by_dependence
    unknowns, inverse, covariance, noise = solve(path, alpha, fit)
    scale = np.trace(covariance) / np.trace(inverse)
    if path.is_one_curve and solve is _by_least_squares:
        coefficients, term_edf = [unknowns], np.array([fit.edf - 1])
    else:
        solution = path.origin if path.is_quadratic else fit.solution
        term_edf = path.term_edf(inverse, hessian_of(solution).gram)
        coefficients = path.split(unknowns)
        covariance = path.transform @ covariance @ path.transform.T
    if is_chosen and (term_edf[path.penalized_term] < SETTLED_EDF).any():
        solution = path.solve(alpha) if path.is_quadratic else fit.solution
        added = choice_covariance(solution, alpha[:, None] * path.roughness, scale)
        covariance += path.transform @ added @ path.transform.T
    level = float(path.level - path.data.tilt)
    present, bridges = path.data.weight > 0, {}
    for position, own in enumerate(coefficients):
        curve = path.curve(position)
        if curve and (found := Bridges.of(curve.basis, own[None], curve.unit, present)):
            bridges[position] = found
    function = AdditiveFunction(
        path.terms, level, coefficients, path.means, covariance, bridges
    )
    return Estimate(function, noise, term_edf)


def _by_least_squares(
    path: SplinePath, alpha: FloatArray, fit: Any
) -> tuple[FloatArray, FloatArray, FloatArray, Noise]:
    grid: TallRidge = fit.grid
    if path.is_one_curve:
        penalty = alpha[0] * path.total_weight * grid.squares.penalty
    else:
        penalty = np.diag(alpha @ path.roughness)
    inverse = grid.directions * grid.gain[fit.position] @ grid.directions.T
    sandwich = _Sandwich(
        grid.squares.design, fit.weight, 1.0, inverse, penalty, fit.edf, _peaks(path)
    )
    square = grid.squares.mean_square(grid.mean_gain[[fit.position]]).item()
    noise = Noise(float(square * sandwich.inflation), 0.0, sandwich.n_residuals)
    covariance = noise.dispersion * sandwich.covariance()
    return grid.coefficients(fit.position), inverse, covariance, noise


def _by_likelihood(
    path: SplinePath, alpha: FloatArray, fit: Any
) -> tuple[FloatArray, FloatArray, FloatArray, Noise]:
    problem, inverse = fit.problem, hessian_of(fit.solution).inverse
    penalty = np.diag(alpha @ path.roughness + path.ridge)
    curvature = fit.solution.point.terms.curvature
    sandwich = _Sandwich(
        problem.design, fit.weight, curvature, inverse, penalty, fit.edf, _peaks(path)
    )
    noise, variance = problem.family.noise(
        fit.predictor, fit.weight, sandwich.n_residuals, sandwich.inflation
    )
    covariance = sandwich.covariance(variance)
    if variance is None:
        covariance *= noise.dispersion
    return fit.solution.coefficients, inverse, covariance, noise


def _by_dependence(
    path: SplinePath, alpha: FloatArray, fit: Any
) -> tuple[FloatArray, FloatArray, FloatArray, Noise]:
    """Use the sandwich of `_Sandwich.covariance`, with a κ for each term."""
    assert path.dependence is not None
    solution = path.solve(alpha) if path.is_quadratic else fit.solution
    noise, meat = dependent_noise(path.dependence, path.problem, solution)
    inverse, gram = hessian_of(solution).inverse, hessian_of(solution).gram
    scale = path.term_edf(inverse, meat) / path.term_edf(inverse, gram).clip(1e-100)
    bias = np.diag((alpha @ path.roughness + path.ridge) * scale.clip(0)[path.owner])
    return solution.coefficients, inverse, inverse @ (meat + bias) @ inverse, noise


def _peaks(path: SplinePath) -> BoolArray | None:
    return path.data.marks if path.data.outliers is None else None
