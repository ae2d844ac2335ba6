"""The noise about an additive fit, and the covariance of its coefficients.

Weights say how much rows matter, not how precise they are. So with the Hessian
``H = G + S`` the covariance is ``H⁻¹(K + κS)H⁻¹``. K is the variance of the weighted
gradient, which gives the sampling variance. The rest is the squared bias to expect of
a well chosen S, with κ the scale of K.
"""

from typing import Any, NamedTuple

import numpy as np

from skwic._typing import FloatArray
from skwic.families import Noise, Terms
from skwic.families.base import are_even
from skwic.solvers.hessian import FactorizedHessian, factorize, weighted_gram
from skwic.solvers.low_rank import Matrix, add_diagonal, product_trace
from skwic.splines.evidence import Evidence, TermTests
from skwic.splines.fit import hessian_of
from skwic.splines.function import AdditiveFunction
from skwic.splines.path import STRONGEST, SplinePath
from skwic.splines.penalty_uncertainty import add_choice_covariance
from skwic.splines.row_dependence import dependent_noise
from skwic.splines.spread import find_spread


class Estimate(NamedTuple):
    """A fit in the path's unknowns, and the noise about it.

    Attributes
    ----------
    spread : AdditiveFunction or None
        The logarithm of the dispersion over ``noise.dispersion``, if it varies.
    """

    unknowns: FloatArray
    covariance: Matrix
    noise: Noise
    spread: AdditiveFunction | None
    term_edf: FloatArray
    tests: TermTests

    def function(self, path: SplinePath) -> AdditiveFunction:
        """Return the fitted function of a scalar predictor."""
        shift = float(path.level - path.data.tilt)
        return AdditiveFunction.of(path, self.unknowns, self.covariance, shift)


def estimate(path: SplinePath, alpha: FloatArray, fit: Any, n_fixed: int) -> Estimate:
    """Return the estimate; the penalties after the first `n_fixed` were chosen."""
    penalty = path.penalty(alpha)
    unknowns, gram = _solution(path, fit)
    # Ties between a monotonic term's coefficients are chance, and narrow no interval.
    is_own = not (path.is_spectral or any(term.sign for term in path.terms))
    hessian = hessian_of(fit.solution) if is_own else factorize(gram, penalty)
    inverse, flat = hessian.inverse, unknowns.ravel()
    spread, relative = find_spread(path, fit, hessian)
    scale: FloatArray | float
    if path.dependence is None:
        noise, meat, scale = _independent_noise(path, fit, hessian, relative)
    else:
        solution = path.solve(alpha) if path.is_spectral else fit.solution
        noise, meat = dependent_noise(path.dependence, path.problem, solution, relative)
        scale = _bias_scale(path, hessian, meat, solution.point.terms)
    if spread is not None:
        error = 1 / noise.n_residuals + spread.edf / np.count_nonzero(path.weight)
        noise = noise._replace(n_residuals=1 / error)
    if meat is None:
        covariance, meat = inverse * scale, gram * scale
    else:
        covariance = inverse @ add_diagonal(meat, scale * penalty) @ inverse
    chosen = (np.minimum(alpha, STRONGEST)[:, None] * path.roughness)[n_fixed:]
    n_rough = path.n_given - n_fixed
    covariance = add_choice_covariance(covariance, inverse, flat, chosen, n_rough)
    is_free = is_own or path.is_spectral
    moment = gram @ flat - (-penalty * flat if is_free else fit.solution.point.gradient)
    evidence = Evidence(gram, meat, penalty, scale, moment, path.owner, path.mode_rank)
    tests = TermTests.of(
        path, fit, evidence, product_trace(inverse, meat) / hessian.edf
    )
    own = hessian.inverse if path.is_spectral else hessian_of(fit.solution).inverse
    function = None if spread is None else spread.function
    return Estimate(
        unknowns, covariance, noise, function, path.term_edf(own, gram), tests
    )


def _solution(path: SplinePath, fit: Any) -> tuple[FloatArray, Matrix]:
    """Return the unknowns, and the Hessian of the loss."""
    if not path.is_spectral:
        return fit.solution.coefficients, hessian_of(fit.solution).gram
    coefficients = fit.grid.coefficients(fit.position)
    gram = path.total_weight * fit.grid.squares.mean_gram
    if not path.is_one_curve:
        return coefficients, gram
    # A lone curve was solved in its B-splines, which hold the intercept.
    transform = path.transform[1:] + path.transform[0]
    return np.linalg.solve(transform, coefficients), transform.T @ gram @ transform


def _independent_noise(
    path: SplinePath, fit: Any, hessian: FactorizedHessian, relative: Any
) -> tuple[Noise, Matrix | None, float]:
    """Return the noise, K and κ; no K means κG."""
    family, weight, inverse = path.data.family, path.data.weight, hessian.inverse
    design, edf = path.design if path.is_spectral else path.problem.design, hessian.edf
    total, unit = weight.sum(), weight @ weight / weight.sum()
    curvature = (
        np.ones(len(weight)) if path.is_spectral else fit.solution.point.terms.curvature
    )
    plain = None if are_even(weight) else weighted_gram(design, curvature, weight**2)
    used = (
        unit * edf if plain is None else product_trace(inverse, plain)
    ) / path.n_outputs
    # A heavy row that is fitted exactly leaves the residuals of the others.
    least = min(np.count_nonzero(weight) - edf, 5.0)
    n_residuals = max(float(total - used) / unit, least, 1.0)
    inflation = total / max(total - used, 1e-9 * total)
    noise, variance = family.noise(fit.predictor, weight, n_residuals, inflation)
    if np.ndim(relative):
        variance = relative * (
            noise.dispersion * curvature if variance is None else variance
        )
    if variance is None:
        return noise, None, noise.dispersion * unit
    meat = weighted_gram(design, variance, weight**2)
    if (peaks := path.data.marks) is None or path.data.outliers is not None:
        return noise, meat, product_trace(inverse, meat) / edf
    # The peaks' weights stand for a weaker penalty, and not for more bias elsewhere.
    rest = weight * ~peaks
    parts = design.gram(rest**2 * variance), design.gram(rest * curvature)
    return (
        noise,
        meat,
        product_trace(inverse, parts[0]) / product_trace(inverse, parts[1]),
    )


def _bias_scale(
    path: SplinePath, hessian: FactorizedHessian, meat: Matrix, terms: Terms
) -> FloatArray:
    """Return each unknown's κ under dependence: the noise in its term's directions.

    Levels were shrunk as if the rows were independent, so they hold that noise already.
    """
    edf = path.term_edf(hessian.inverse, hessian.gram).clip(1e-100)
    scale = path.term_edf(hessian.inverse, meat) / edf
    plain = path.data.family.pearson_dispersion(terms, path.weight, 1.0)
    plain *= (path.weight @ path.weight) / path.total_weight
    sizes = np.bincount(path.owner + 1, minlength=len(edf) + 1)[1:]
    rest = plain - (scale - plain).clip(0) * (sizes - edf) / edf
    return np.where([term.is_random for term in path.terms], rest, scale).clip(0)[
        path.owner
    ]
