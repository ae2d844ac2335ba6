"""The automatic choice of an additive model's penalties and basis sizes."""

from typing import Any

import numpy as np

from skwic._typing import FloatArray
from skwic.solvers.glm import Solution
from skwic.solvers.hessian import MAX_COEFFICIENTS
from skwic.splines.fit import hessian_of
from skwic.splines.path import SplinePath
from skwic.splines.smoothing import Series, Smooths, choose_smoothing
from skwic.splines.terms.base import Curve
from skwic.splines.tuning import choose_alpha

# One term's cycles can hide another's, so the terms are reviewed more than once.
_MAX_REVIEWS = 3


def tune(path: SplinePath, grow: bool) -> tuple[SplinePath, FloatArray]:
    """Return the path with the chosen bases, and one α for each smooth term.

    The bases keep their sizes unless they may `grow`.
    """
    data = path.data
    if path.is_one_curve and (curve := path.curve(0)):
        offset = None if data.offset is None else data.offset[None]
        best = _choose(
            curve, data.weight, data.family.y, grow, type(data.family), offset
        )
        return _refined(path, best.n_basis.tolist()), best.alpha
    if 0 < data.family.count_events(data.weight) <= len(path.penalized_term):
        # So few events can be singled out by a bend in each term, and often by the
        # lines alone, which therefore get a ridge of half their information.
        path = SplinePath(path.terms, data, shrinkage=0.5)
        return path, choose_alpha(path)
    alpha = choose_alpha(path)
    for _ in range(_MAX_REVIEWS):
        sizes, guess = _review(path, alpha, grow)
        if np.array_equal(guess, alpha) or sum(sizes) > MAX_COEFFICIENTS:
            break
        path = _refined(path, sizes)
        alpha = choose_alpha(path, guess)
    return path, alpha


def _review(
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
    coefficients = path.split(solution.point.coefficients)
    room = _room_to_gain(path, solution)
    for index, position in enumerate(path.penalized_term.tolist()):
        if (curve := path.curve(position)) is None:
            continue
        partial = path.blocks[position].predict(coefficients[position]) + residual
        best = _choose(curve, weight, partial, grow)
        is_larger = sizes[position] < best.n_basis[0]
        cost = best.n_basis[0] if is_larger else 2 * best.edf[0]
        if cost <= room and (is_larger or best.edf[0] > 2 * term_edf[position] + 6):
            sizes[position] = int(best.n_basis[0])
            guess[index] = best.alpha[0] * weight.sum() / path.total_weight
    return sizes, guess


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
    information = information + 1e-3 * (weight @ information) / path.total_weight
    return weight * information, np.where(
        weight > 0, -terms.gradient / information, 0.0
    )


def _choose(
    curve: Curve, weight: FloatArray, y: FloatArray, grow: bool, *rest: Any
) -> Smooths:
    series = Series(curve.unit, weight, y[None], *rest)
    return choose_smoothing(
        series, curve.basis, None if grow else [curve.basis.n_basis]
    )


def _refined(path: SplinePath, sizes: list[int]) -> SplinePath:
    if sizes == [block.n_basis for block in path.blocks]:
        return path
    terms = [
        term if size == block.n_basis else term.refined(size)
        for term, block, size in zip(path.terms, path.blocks, sizes, strict=True)
    ]
    return SplinePath(terms, path.data)
