"""The automatic choice of an additive model's penalties, basis sizes and outliers."""

from copy import copy
from dataclasses import dataclass
from operator import is_

import numpy as np

from skwic._typing import BoolArray, FloatArray
from skwic.fit import CriterionValue, Focus
from skwic.fit.row_weight import RowWeight
from skwic.splines.model_noise import (
    along,
    find_dependence,
    stated_dependence,
)
from skwic.splines.outliers import deviance_residual, find_inliers, least_scale
from skwic.splines.path import SplinePath
from skwic.splines.review import review, smoother_for
from skwic.splines.smoothing import (
    FIRST_SIZE,
    Component,
    Smooths,
    mark_weight,
    smooth_components,
)
from skwic.splines.terms import SmoothTerm
from skwic.splines.terms.base import Curve
from skwic.splines.tuning import alpha_for_edf, choose_alpha, ridge_alphas

# One term's cycles can hide another's, so the terms are reviewed more than once.
_MAX_REVIEWS = 3
# Many curves start with fewer functions each, so as to have about this many in all.
_BUDGET, _LEAST_SIZE = 400, 5


def prepare(path: SplinePath) -> tuple[SplinePath, FloatArray]:
    """Return the path for a given ``alpha``: without outliers, with its dependence.

    The strengths of its other penalties follow, which then serve for every ``alpha``.
    """
    path = _without_outliers(path)
    if len(path.penalized_term) == path.n_given:
        path.dependence = find_dependence(path)
        return path, np.empty(0)
    path.dependence = stated_dependence(path)
    return path, _choose_with_noise(path, None)[path.n_given :]


def tune(path: SplinePath, grow: bool) -> tuple[SplinePath, FloatArray]:
    """Return the `prepare`d path with the chosen bases, and each penalty's α.

    The bases keep their sizes unless they may `grow`.
    """
    if not (curve := _lone_curve(path)):
        path = _without_outliers(path)
        return tune_terms(path if len(path.terms) == 1 else _shrunk(path, grow), grow)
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
    alone = Component(smoother_for(curve, grow, path.data.autocorrelation), curve.unit)
    (best,), marks = smooth_components(path.series(curve), [alone], path.data.outliers)
    return path if marks is None else _reweighted(path, marks[0]), best


def _shrunk(path: SplinePath, grow: bool) -> SplinePath:
    """Return the path on which each term can vanish, with bases of a first size."""
    terms = [term.shrunk() for term in path.terms]
    n_curves = sum(isinstance(term, SmoothTerm) for term in terms)
    room = _BUDGET // (path.n_outputs * max(n_curves, 1))
    size = int(np.clip(room, _LEAST_SIZE, FIRST_SIZE))
    for j, term in enumerate(terms):
        if grow and isinstance(term, SmoothTerm):
            terms[j] = term.at_most(size * 2**term.basis.n_doublings)
    return SplinePath(terms, path.data)


def merged_if_wide(path: SplinePath) -> SplinePath | None:
    """Return the path with copies of a row merged, if it has more terms than rows.

    The terms can then fit every row, and copies would show that there is no noise.
    """
    data, present, size = path.data, path.data.weight > 0, len(path.terms)
    if any(term.n_values > size for term in path.terms):
        return None
    table = (column[present] for column in (data.family.y, *data.columns))
    codes = [np.unique(column, return_inverse=True)[1] for column in table]
    _, first, copy_of = np.unique(codes, True, True, axis=1)
    if len(first) > size or len(first) < 3:
        return None
    weight = np.zeros(len(present))
    weight[np.flatnonzero(present)[first]] = np.bincount(
        copy_of.ravel(), data.weight[present]
    )
    return SplinePath(path.terms, data._replace(weight=weight))


def tune_terms(path: SplinePath, grow: bool) -> tuple[SplinePath, FloatArray]:
    """Choose the penalties of all terms together, and grow their bases if asked."""
    if wide := merged_if_wide(path):
        # So few rows can choose one penalty, but not one for each term.
        return path, min(ridge_alphas(wide), key=lambda a: _criterion(wide, a).value)
    path.dependence = stated_dependence(path)
    alpha = _choose_with_noise(path, None)
    for _ in range(_MAX_REVIEWS):
        sizes, guess = review(path, alpha, grow)
        if np.array_equal(guess, alpha) or not path.has_room(sizes):
            break
        trial = _refined(path, sizes)
        guess = _choose_with_noise(trial, guess)
        # The review takes the rows to be independent along most columns.
        if path.data.groups is None:
            path.dependence = trial.dependence
        if not _is_better(_criterion(trial, guess), _criterion(path, alpha)):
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


def _criterion(path: SplinePath, alpha: FloatArray) -> CriterionValue:
    weight = RowWeight(path.data.weight, path.data.weight)
    return path.fit(alpha).corrected(Focus(weight, groups=path.data.groups))


def _is_better(new: CriterionValue, old: CriterionValue) -> bool:
    """Return whether the gain is beyond its error, as that from a few rows is not."""
    if new.sketch is None or old.sketch is None:
        return new.score > old.score
    return new.score - old.score > float(np.linalg.norm(new.sketch - old.sketch))


def _refined(path: SplinePath, sizes: list[int]) -> SplinePath:
    terms = [
        term if size == block.n_basis else term.refined(size)
        for term, block, size in zip(path.terms, path.blocks, sizes, strict=True)
    ]
    if all(map(is_, terms, path.terms)):
        return copy(path)
    refined = SplinePath(terms, path.data)
    is_grouped = path.data.groups is not None
    refined.dependence = stated_dependence(refined) if is_grouped else path.dependence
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
        chosen, self.alpha = tune_terms(self._weighted(trust[0] > 0.5), grow=True)
        self.path = SplinePath(chosen.terms, self.path.data)

    def residual(self, trust: FloatArray) -> FloatArray:
        predictor = self._weighted(trust[0]).solve(self.alpha).point.predictor
        return deviance_residual(self.path.data.family, predictor)[None]
