"""How the size of the noise changes with the columns."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc

from skwic._typing import FloatArray, IntArray
from skwic.families import Gamma
from skwic.solvers.hessian import FactorizedHessian
from skwic.splines.basis import BSplineBasis
from skwic.splines.function import AdditiveFunction
from skwic.splines.path import SplineData, SplinePath
from skwic.splines.terms import LinearTerm, SmoothTerm, Term
from skwic.splines.tuning import choose_alpha

# So many rows give a variance to a few percent.
_MOST_ROWS = 5000
_N_BASIS = 12
# Noise counts as even unless bins of some column differ at this level.
_LEVEL, _COARSE, _FINE = 0.05, 3, 12


class Spread(NamedTuple):
    """The logarithm of a size, as a function of the columns, and its edf."""

    function: AdditiveFunction
    edf: float


def find_spread(
    path: SplinePath, fit: Any, hessian: FactorizedHessian
) -> tuple[Spread | None, Any]:
    """Return how the dispersion varies, if it does, and its value at each row.

    Both are relative to the pooled dispersion.
    """
    family, weight = path.data.family, path.weight
    if not family.has_dispersion or np.count_nonzero(weight) < 2 * hessian.edf + 20:
        return None, 1.0
    residual, _ = family.pearson_residuals(fit.predictor, weight > 0)
    if not is_uneven(path, np.abs(residual)):
        return None, 1.0
    terms = family.terms(fit.predictor)
    leverage = weight * terms.curvature * hessian.influence(path.design)
    square = terms.gradient**2 / family.information(terms) / (1 - leverage).clip(0.05)
    spread = fit_spread(path, square)
    relative = np.exp(spread.function.value(path.data.columns))
    pooled = np.average(square[weight > 0], weights=weight[weight > 0])
    function = replace(spread.function, level=spread.function.level - np.log(pooled))
    return Spread(function, spread.edf), np.where(weight > 0, relative / pooled, 1.0)


def _sample(path: SplinePath) -> IntArray:
    rows = np.flatnonzero(path.weight)
    if len(rows) <= _MOST_ROWS:
        return rows
    return rows[
        np.sort(np.random.default_rng(0).choice(len(rows), _MOST_ROWS, replace=False))
    ]


def is_uneven(path: SplinePath, size: FloatArray) -> bool:
    """Return whether the mean `size` differs along some column."""
    rows, chances = _sample(path), [1.0]
    if not (deviation := size[rows].std()) > 1e-9 * size[rows].mean():
        return False
    size = (size[rows] - size[rows].mean()) / deviation
    for term, block in zip(path.terms, path.blocks, strict=True):
        if len(term.columns) > 1:
            continue
        cell = block.cell[rows]
        if isinstance(term, LinearTerm):
            place = (
                cell + block.values[rows, -1] * (block.n_cells == 1)
            ) / block.n_cells
            cells = [(place.clip(0, 0.999) * k).astype(int) for k in (_COARSE, _FINE)]
        else:
            cells = [cell]
        for cell in cells:
            counts, sums = np.bincount(cell), np.bincount(cell, size)
            freedom = max(np.count_nonzero(counts) - 1, 1)
            chances.append(chdtrc(freedom, sums**2 @ (1 / counts.clip(1))))
    return min(chances) * max(len(chances) - 1, 1) < _LEVEL


def fit_spread(path: SplinePath, size: FloatArray) -> Spread:
    """Return an additive model of the logarithm of the mean `size`."""
    rows = _sample(path)
    size = size[rows] + 1e-6 * size[rows].mean() + 1e-300
    terms = [_for_spread(term) for term in path.terms if len(term.columns) == 1]
    columns = [column[rows] for column in path.data.columns]
    data = SplineData(columns, Gamma(size), np.ones(len(rows)))
    model = SplinePath(terms or path.terms, data)
    solution = model.solve(choose_alpha(model))
    return Spread(
        AdditiveFunction.of(model, solution.coefficients), solution.hessian.edf
    )


def _for_spread(term: Term) -> Term:
    if not isinstance(term, LinearTerm):
        return term
    # Noise may bend where the mean is straight, and is unknown beyond the rows.
    warp, periodic = term.basis.warp, term.basis.periodic
    basis = BSplineBasis(_N_BASIS, 3, 2, periodic, "constant", warp)
    return (
        SmoothTerm(term.columns, term.scale, term.n_values, basis)
        .shrunk()
        .at_most(_N_BASIS)
    )
