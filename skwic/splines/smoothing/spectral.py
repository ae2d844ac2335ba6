"""Gaussian series, solved at every penalty by one decomposition per design."""

from functools import partial

import numpy as np

from skwic._typing import FloatArray
from skwic.families import Family
from skwic.solvers.least_squares import Product, crossed, paired
from skwic.splines.basis import BSplineBasis
from skwic.splines.risk.colour import Colour
from skwic.splines.risk.formula import LOG_NORMAL_CONSTANT, SquaredRisk
from skwic.splines.risk.problem import SmoothingProblem
from skwic.splines.smoothing.records import Series, Smooths, evaluate
from skwic.splines.smoothing.search import Stack


def is_spectral(family: type[Family], criterion: str) -> bool:
    """Return whether a `SpectralStack` serves this family and criterion."""
    return family.is_quadratic and criterion in ("ic_corrected", "aic", "bic")


class SpectralStack(Stack):
    """Scores a penalty without touching the rows."""

    nodes = np.linspace(1, -1, 40)

    def __init__(self, series: Series, basis: BSplineBasis, criterion: str) -> None:
        design, weight = basis.design(series.unit), series.weight
        y = series.y if series.is_shared else series.y[:, None]
        self._total = weight.sum(axis=-1)[..., None, None]
        mean = y @ weight[..., None] / self._total
        probes = partial(basis.probes, series.unit, weight > 0)
        self._problem = SmoothingProblem(
            probes, design, y - mean, weight, basis.penalty, mean
        )
        self._criterion, self._noise = criterion, series.noise_or_white
        self._colour = series.colour(basis.n_basis)
        if series.noise is not None and not series.is_shared:
            self._colour = Colour(*(part[:, None] for part in self._colour))
        self._risk = None
        if criterion == "ic_corrected":
            self._risk = SquaredRisk(self._problem, self._colour)

    def alpha_at(self, nodes: FloatArray) -> FloatArray:
        return self._problem.alpha_at(nodes)

    def scan(self, alphas: FloatArray) -> FloatArray:
        return self._evaluate(alphas, crossed)

    def score(self, alpha: FloatArray) -> FloatArray:
        return self._evaluate(alpha, paired)[..., 0]

    def _evaluate(self, alpha: FloatArray, dot: Product) -> FloatArray:
        problem, gain = self._problem, self._problem.spectrum.gain(alpha)
        if self._risk is not None:
            return self._total * self._risk.evaluate(gain, dot).value
        n = problem.n_samples
        training = n * (np.log(problem.mean_square(gain, dot)) + LOG_NORMAL_CONSTANT)
        price = 2.0 if self._criterion == "aic" else np.log(n)
        return training + price * (dot(problem.data, gain) + 1)

    def finish(self, alpha: FloatArray, ic: FloatArray) -> Smooths:
        problem, gain = self._problem, self._problem.spectrum.gain(alpha)
        coef = (problem.coefficients(gain) + problem.offset).reshape(alpha.size, -1)
        variance = problem.mean_square(gain, paired).ravel()
        return Smooths(
            alpha.ravel(),
            np.full(alpha.size, coef.shape[1]),
            np.vecdot(gain, problem.data).ravel(),
            ic.ravel(),
            variance,
            coef,
            evaluate(problem.design, coef),
            self._noise,
        )
