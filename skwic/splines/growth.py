"""The automatic choice of an additive model's penalties, basis sizes and outliers."""

from copy import copy
from dataclasses import dataclass
from operator import is_

import numpy as np

from skwic._typing import BoolArray, FloatArray
from skwic.fit import Focus
from skwic.fit.row_weight import RowWeight
from skwic.solvers.glm import Solution
from skwic.solvers.hessian import MAX_COEFFICIENTS
from skwic.splines.fit import hessian_of
from skwic.splines.model_noise import (
    along,
    find_dependence,
    follows_time,
    stated_dependence,
)
from skwic.splines.outliers import deviance_residual, find_inliers, least_scale
from skwic.splines.path import SplinePath
from skwic.splines.row_dependence import Serial
from skwic.splines.smoothing import (
    FIRST_SIZE,
    Component,
    Series,
    Smoother,
    Smooths,
    mark_weight,
    smooth_components,
)
from skwic.splines.terms.base import Curve
from skwic.splines.tuning import alpha_for_edf, choose_alpha

# One term's cycles can hide another's, so the terms are reviewed more than once.
_MAX_REVIEWS = 3


def prepare(path: SplinePath) -> SplinePath:
    """Return the path for given penalties: without outliers, with its dependence."""
    path = _without_outliers(path)
    path.dependence = find_dependence(path)
    return path


def tune(path: SplinePath, grow: bool) -> tuple[SplinePath, FloatArray]:
    """Return the `prepare`d path with the chosen bases, and each penalty's α.

    The bases keep their sizes unless they may `grow`.
    """
    if not (curve := _lone_curve(path)):
        return _tune_terms(_without_outliers(path), grow)
    path, best = _smooth_alone(path, curve, grow)
    path = _refined(path, best.n_basis.tolist())
    path.dependence = along(path, best.noise[0])
    return path, best.alpha


def _lone_curve(path: SplinePath) -> Curve | None:
    """Return the model as one curve that a `Smoother` can choose."""
    return path.curve(0) if path.is_one_curve and path.data.groups is None else None


def _smooth_alone(
    path: SplinePath, curve: Curve, grow: bool
) -> tuple[SplinePath, Smooths]:
    """Return the path without outliers, and the choice that a batch would make."""
    alone = Component(_smoother(curve, grow, path.data.autocorrelation), curve.unit)
    (best,), marks = smooth_components(path.series(curve), [alone], path.data.outliers)
    return path if marks is None else _reweighted(path, marks[0]), best


def _smoother(curve: Curve, grow: bool, autocorrelation: float | None) -> Smoother:
    sizes = None if grow else [curve.basis.n_basis]
    return Smoother(curve.basis, sizes, autocorrelation=autocorrelation)


def _tune_terms(path: SplinePath, grow: bool) -> tuple[SplinePath, FloatArray]:
    data = path.data
    if 0 < data.family.count_events(data.weight) <= len(path.penalized_term):
        # So few events can be singled out by a bend in each term, and often by the
        # lines alone, which therefore get a ridge of half their information.
        path = SplinePath(path.terms, data, shrinkage=0.5)
    path.dependence = stated_dependence(path)
    alpha = _choose_with_noise(path, None)
    for _ in range(0 if path.shrinkage else _MAX_REVIEWS):
        sizes, guess = _review(path, alpha, grow)
        if np.array_equal(guess, alpha) or sum(sizes) > MAX_COEFFICIENTS:
            break
        trial = _refined(path, sizes)
        guess = _choose_with_noise(trial, guess)
        # The review takes the rows to be independent along most columns.
        path.dependence = trial.dependence
        if path.dependence and _criterion(trial, guess) > _criterion(path, alpha):
            break
        path, alpha = trial, guess
    return path, alpha


def _choose_with_noise(path: SplinePath, guess: FloatArray | None) -> FloatArray:
    """Choose the penalties, the path's dependence, and the penalties again."""
    alpha = choose_alpha(path, guess)
    if path.data.groups is not None or path.data.autocorrelation is not None:
        return alpha
    before, path.dependence = path.dependence, find_dependence(path, alpha)
    return choose_alpha(path, alpha) if before or path.dependence else alpha


def _criterion(path: SplinePath, alpha: FloatArray) -> float:
    weight = RowWeight(path.data.weight, path.data.weight)
    return path.fit(alpha).corrected(Focus(weight, groups=path.data.groups)).value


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
        serial = path.dependence
        is_timed = isinstance(serial, Serial) and follows_time(
            path, position, serial.places
        )
        smoother = _smoother(curve, grow, path.data.autocorrelation if is_timed else 0)
        best = smoother(Series(curve.unit, weight, partial[None]))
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


def _refined(path: SplinePath, sizes: list[int]) -> SplinePath:
    terms = [
        term if size == block.n_basis else term.refined(size)
        for term, block, size in zip(path.terms, path.blocks, sizes, strict=True)
    ]
    if all(map(is_, terms, path.terms)):
        return copy(path)
    refined = SplinePath(terms, path.data)
    refined.dependence = path.dependence
    return refined


def _without_outliers(path: SplinePath) -> SplinePath:
    data = path.data
    if data.outliers is None:
        return path
    if curve := _lone_curve(path):
        return _smooth_alone(path, curve, True)[0]
    # What is an outlier does not depend on the sizes that were asked for.
    terms = [term.refined(FIRST_SIZE) for term in path.terms]
    model, present = _Terms(SplinePath(terms, data), np.empty(0)), data.weight > 0
    (kept,) = find_inliers(
        model, present[None], data.outliers, least_scale(data.family, present)
    )
    return _reweighted(path, present & ~kept)


def _reweighted(path: SplinePath, marks: BoolArray) -> SplinePath:
    """Return the path with the `mark_weight` of outliers or peaks.

    The criterion leaves outliers out too, but gives peaks no more than their due.
    """
    data = path.data
    factor = np.where(marks, mark_weight(data.outliers), 1.0)
    own = RowWeight(factor.clip(max=1), factor.clip(max=1))
    own = own if data.own_weight is None else own * data.own_weight
    data = data._replace(weight=data.weight * factor, own_weight=own, marks=marks)
    return SplinePath(path.terms, data)


@dataclass
class _Terms:
    """The `Refittable` of an additive model; `path` has all rows."""

    path: SplinePath
    alpha: FloatArray

    def _weighted(self, factor: FloatArray) -> SplinePath:
        data = self.path.data
        return SplinePath(self.path.terms, data._replace(weight=data.weight * factor))

    def choose(self, trust: FloatArray, edf: int | None) -> None:
        if edf is not None:
            self.alpha = alpha_for_edf(self.path, edf)
            return
        chosen, self.alpha = _tune_terms(self._weighted(trust[0] > 0.5), grow=True)
        self.path = SplinePath(chosen.terms, self.path.data)

    def residual(self, trust: FloatArray) -> FloatArray:
        predictor = self._weighted(trust[0]).solve(self.alpha).point.predictor
        return deviance_residual(self.path.data.family, predictor)[None]
