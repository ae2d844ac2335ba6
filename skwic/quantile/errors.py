"""The variances of a linear quantile fit's coefficients."""

import numpy as np
from scipy.special import ndtri

from skwic._typing import FloatArray, IntArray
from skwic.dependence import Units, find_units
from skwic.families.base import are_even
from skwic.quantile.loss import hall_sheather
from skwic.quantile.vertex import Vertex
from skwic.solvers.design import DenseDesign
from skwic.solvers.hessian import factorize
from skwic.solvers.sandwich import gradient_covariance


def coefficient_variances(
    vertex: Vertex, columns: IntArray, groups: IntArray | None
) -> tuple[FloatArray, Units]:
    """Return those of the intercept and these columns' slopes, by Powell's sandwich.

    Its kernel estimate of each row's density lets the noise differ between rows.
    """
    quantile, weight = vertex.quantile, vertex.weight / vertex.weight.max()
    residual, y = vertex.residual[vertex.rows], vertex.target[vertex.rows]
    design = DenseDesign(vertex.sample.fitted_X[:, columns], weight, True)
    design.stop_rounding(keep=False)
    side = np.where(residual == 0, 0.0, quantile - (residual < 0))
    groups = None if groups is None else np.unique(groups[vertex.rows], False, True)[1]
    units = find_units(groups, y, side + 1e-9 * np.tanh(residual), weight > 0)
    if units.codes is None and are_even(weight):
        meat = quantile * (1 - quantile) * design.gram(weight)
    else:
        # The rows that the fit passes through would have pulled on it too.
        meat = gradient_covariance(design, weight * side, units.codes)
        meat += quantile * (1 - quantile) * design.gram(weight**2 * (residual == 0))
    reach = hall_sheather(quantile, weight.sum() ** 2 / (weight @ weight))
    low, high = np.sort(residual)[[len(y) // 4, 3 * len(y) // 4]]
    scale = (
        min(residual.std(), (high - low) / 1.34 or np.inf) + vertex.sample.resolution
    )
    width = (ndtri(quantile + reach) - ndtri(quantile - reach)) / 2 * scale + 1e-150
    density = np.exp(-((residual / width).clip(-30, 30) ** 2) / 2) / np.sqrt(2 * np.pi)
    hessian = factorize(design.gram(weight * density), np.zeros(len(meat)))
    rows = np.vstack([design.split(hessian.inverse)[0], hessian.inverse[1:]]) * width
    return np.vecdot(rows @ meat, rows).clip(0), units
