"""What the curves of an additive model have missed, and the sizes that find it."""

from typing import Any, cast

import numpy as np

from skwic._typing import FloatArray
from skwic.solvers.glm import Solution
from skwic.splines.fit import hessian_of
from skwic.splines.model_noise import follows_time
from skwic.splines.path import SplinePath
from skwic.splines.row_dependence import Serial
from skwic.splines.smoothing import FIRST_SIZE, Series, Smoother
from skwic.splines.terms.base import Curve

_LEAST_VALUES = 5
# A curve is smoothed alone, which is costly, only if it uses this share of its
# functions, or its binned residuals exceed noise by this many standard deviations.
_FULL, _SURPLUS, _COARSEST = 0.65, 2.0, 10
# The share of the residuals' variance that each further function must explain.
_PRICE = 1e-4
# Among dependent rows each function costs passes over them, and this bounds the work.
_MOST_PASSES = 10**7


def smoother_for(curve: Curve, grow: bool, autocorrelation: float | None) -> Smoother:
    """Return what smooths a curve alone, at its own size unless it may `grow`."""
    sizes = None if grow else [curve.basis.n_basis]
    return Smoother(curve.basis, sizes, autocorrelation=autocorrelation)


def review(
    path: SplinePath, alpha: FloatArray, grow: bool
) -> tuple[list[int], FloatArray]:
    """Return new sizes and penalties for the terms that miss much of their signal.

    Each curve is smoothed alone, on its working residuals. That search covers all
    penalties, so it also finds cycles that a local one took for noise.
    """
    solution = path.solve(alpha)
    sizes, guess = [block.n_basis for block in path.blocks], alpha.copy()
    weight, residual = _working_residual(path, solution)
    hessian = hessian_of(solution)
    term_edf = path.term_edf(hessian.inverse, hessian.gram)
    coefficients = path.split(solution.point.coefficients)[1:]
    room = _room_to_gain(path, solution)
    for index, position in enumerate(path.penalized_term[: path.n_given].tolist()):
        curve = path.curve(position)
        if curve is None or 0 < path.terms[position].n_values < _LEAST_VALUES:
            continue
        most = _useful_size(curve, weight, residual)
        if term_edf[position] > _FULL * path.n_outputs * sizes[position]:
            most = max(most, 2 * sizes[position] * (sizes[position] <= 4 * FIRST_SIZE))
        serial = path.dependence
        is_timed = isinstance(serial, Serial) and follows_time(
            path, position, serial.places
        )
        if path.dependence:
            # Along any column but the time, shared noise passes for detail.
            most = min(
                most, max(is_timed * _MOST_PASSES // len(weight), 4 * FIRST_SIZE)
            )
        if not most:
            continue
        fitted = path.blocks[position].predict(coefficients[position])
        partial = (fitted + residual).reshape(len(weight), -1).T
        smoother = smoother_for(
            curve, grow, path.data.autocorrelation if is_timed else 0
        )
        is_known = ~np.isnan(curve.unit)
        rows = curve.unit[is_known], weight[is_known], partial[:, is_known]
        best = smoother(Series(*rows, most_functions=max(most, sizes[position])))
        best = best.take(best.edf.argmax())
        is_larger = max(sizes[position], FIRST_SIZE) < best.n_basis
        cost = best.n_basis if is_larger else 2 * best.edf
        is_rougher = best.edf > 2 * term_edf[position] / path.n_outputs + 6
        if cost <= room and (is_larger or is_rougher):
            sizes[position] = int(best.n_basis)
            guess[index] = best.alpha * weight[is_known].sum() / path.total_weight
    return sizes, guess


def _useful_size(curve: Curve, weight: FloatArray, residual: FloatArray) -> int:
    """Return the most functions that binned residuals call for; 0 if they are noise.

    A large table shows ever finer detail, which must also be worth its cost.
    """
    n_rows, unit = np.count_nonzero(weight), curve.unit
    n_bins = _COARSEST * 2 ** int(np.clip(np.log2(n_rows / _COARSEST), 0, 7))
    place = np.nan_to_num(unit % 1 if curve.basis.periodic else unit.clip(0, 1 - 1e-9))
    bins, weight = (place * n_bins).astype(np.intp), weight * ~np.isnan(unit)
    force = residual.T * weight
    noise = np.bincount(bins, weight, n_bins) * np.vdot(force, residual.T) / n_rows
    table = np.array(
        [*(np.bincount(bins, f, n_bins) for f in np.atleast_2d(force)), noise]
    )
    surplus, is_structured = {}, False
    while n_bins >= _COARSEST:
        *sums, noise = table[:, table[-1] > 0]
        surplus[n_bins] = np.sum(np.square(sums) / noise) - len(noise)
        is_structured |= surplus[n_bins] > _SURPLUS * np.sqrt(2 * len(noise))
        table, n_bins = table[:, ::2] + table[:, 1::2], n_bins // 2
    gains = {k: (s - surplus.get(k // 2, 0)) / n_rows for k, s in surplus.items()}
    worthwhile = [k for k, gain in gains.items() if gain > _PRICE * k]
    return 2 * max(worthwhile, default=0) * is_structured


def _room_to_gain(path: SplinePath, solution: Solution) -> float:
    """Return the most that a rougher term could gain: a discrete outcome's deviance.

    The working residual of a rare event promises far more, and would grow the basis.
    """
    if path.data.family.has_dispersion:
        return np.inf
    n_samples = np.count_nonzero(path.data.weight)
    return float(2 * solution.point.loss / path.total_weight * n_samples)


def _working_residual(
    path: SplinePath, solution: Solution
) -> tuple[FloatArray, FloatArray]:
    """Return the weights and residuals of one step of Fisher scoring."""
    weight, terms = path.data.weight, solution.point.terms
    information = path.data.family.information(terms)
    if path.n_outputs > 1:
        information = cast(Any, information).trace() / path.n_outputs
    information = information + 1e-3 * (weight @ information) / path.total_weight
    residual = np.where(weight > 0, -terms.gradient.T / information, 0.0)
    return weight * information, residual.T
