"""Tests of whether a term is needed, given the others.

A term's score is the slope of the loss along its modes, at the fit without it. That
does not depend on the term's own penalty, whose choice would bias a test.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import fdtrc

from skwic._typing import FloatArray, IntArray
from skwic.solvers.hessian import factorize
from skwic.solvers.low_rank import LowRank, Matrix, add_diagonal, take_columns
from skwic.splines.path import SplinePath
from skwic.splines.terms import Term

# A curve is tested in this many of its smoothest modes, and in all of them.
_RANKS = (1, 3, 9, np.inf)
# The range, in log-odds or log rates, from which a term is strong.
_STRONG = 5.0


class Evidence(NamedTuple):
    """A fit's loss to second order, in its p unknowns.

    Attributes
    ----------
    gram, meat : matrix of shape (p, p)
        The Hessian of the loss, and the covariance of its gradient.
    penalty, scale : ndarray of shape (p,)
        The diagonal penalty, and what turns it into the variance of its bias.
    moment : ndarray of shape (p,)
        Minus the gradient where all unknowns are zero.
    owner, rank : ndarray of shape (p,)
        Each unknown's term, and how many of that term's modes are smoother.
    """

    gram: Matrix
    meat: Matrix
    penalty: FloatArray
    scale: FloatArray | float
    moment: FloatArray
    owner: IntArray
    rank: IntArray

    def p_value(self, members: list[int], n_residuals: float) -> float:
        """Return the chance of such scores if these terms are zero."""
        is_own = np.isin(self.owner, members)
        stiff = np.where(is_own, 1e30 * self.gram.diagonal().max(), self.penalty)
        inverse = factorize(self.gram, stiff).inverse
        score = (self.moment - self.gram @ (inverse @ self.moment))[is_own]
        noise = add_diagonal(self.meat, self.scale * self.penalty * ~is_own)
        covariance = _score_covariance(
            self.gram, inverse, noise, np.flatnonzero(is_own)
        )
        floor, rank = 1e-9 * self.meat.diagonal()[is_own], self.rank[is_own]
        chances = {
            _test(score, covariance, floor, rank < most, n_residuals) for most in _RANKS
        }
        return _combine(np.array(list(chances)))


class TermTests(NamedTuple):
    """The tests of one fit's terms.

    Attributes
    ----------
    for_levels : Evidence
        It takes the rows to be independent, since noise that a level's rows share is
        that level's effect.
    refitted : dict
        The p-values of strong terms of a discrete outcome, by their columns. Those
        flatten the loss at the fit, which then hides their evidence.
    """

    evidence: Evidence
    for_levels: Evidence
    refitted: dict[tuple[int, ...], float]

    @classmethod
    def of(
        cls, path: SplinePath, fit: Any, evidence: Evidence, noise: float
    ) -> "TermTests":
        """Return them; `noise` is the gradient's variance over the loss's curvature."""
        for_levels, family, weight = evidence, path.data.family, path.weight
        if path.dependence and path.is_level.any():
            plain = family.pearson_dispersion(family.terms(fit.predictor), weight, 1.0)
            plain *= (weight @ weight) / path.total_weight
            for_levels = evidence._replace(meat=evidence.gram * plain, scale=plain)
        refitted = {}
        for columns in () if family.has_dispersion else _strong_terms(path, fit):
            members = [j for j, t in enumerate(path.terms) if t.columns == columns]
            stiff = np.where(
                np.isin(path.owner, members), 1e30 * path.total_weight, evidence.penalty
            )
            start = path.origin.point
            start = path.problem.at(
                start.coefficients
                * (stiff < 1e29 * path.total_weight).reshape(start.coefficients.shape)
            )
            point, hessian, *_ = path.minimize(stiff, start, None)
            gram = hessian.gram  # type: ignore[union-attr]
            moment = gram @ point.coefficients.ravel() - point.gradient.ravel()
            without = evidence._replace(
                gram=gram, meat=gram * noise, scale=noise, moment=moment
            )
            refitted[columns] = without.p_value(members, np.inf)
        return cls(evidence, for_levels, refitted)

    def p_value(
        self, terms: Sequence[Term], members: list[int], n_residuals: float
    ) -> float:
        """Return that of the terms that share some columns."""
        if (first := terms[members[0]]).columns in self.refitted:
            return self.refitted[first.columns]
        own = self.for_levels if first.is_random else self.evidence
        return own.p_value(members, n_residuals)


def _strong_terms(path: SplinePath, fit: Any) -> set[tuple[int, ...]]:
    """Return the columns of the terms that span much of the predictor's scale.

    A refit costs the cube of the unknowns, so a large model gets only a few.
    """
    _, *coefficients = path.split(fit.solution.coefficients)
    spans = [np.ptp(own, axis=0).max() for own in coefficients]
    for j in np.flatnonzero(np.greater(spans, _STRONG)):
        spans[j] = np.ptp(path.blocks[j].predict(coefficients[j]), axis=0).max()
    n_unknowns = len(path.owner) - path.design.n_levels
    order = np.argsort(spans)[::-1][: 1 + int((1500 / n_unknowns) ** 3)]
    return {path.terms[j].columns for j in order if spans[j] > _STRONG}


def _score_covariance(
    gram: Matrix, inverse: Matrix, noise: Matrix, own: IntArray
) -> FloatArray:
    """Return ``P noise P′`` for the `own` rows P of ``I - gram inverse``.

    Of many levels it returns the diagonal.
    """
    if isinstance(gram, LowRank) and own[-1] == len(gram) - 1:
        hat = gram @ inverse
        rest = LowRank(1 - hat.base, -hat.left, hat.right)
        turned = LowRank(rest.base, rest.right, rest.left)
        return (rest @ noise @ turned).diagonal()[own]
    rows = -(inverse @ take_columns(gram, own)).T
    rows[np.arange(len(own)), own] += 1
    return rows @ noise @ rows.T


def _test(
    score: FloatArray,
    covariance: FloatArray,
    floor: FloatArray,
    kept: np.ndarray,
    n_residuals: float,
) -> float:
    """Return the p-value of Wald's statistic in the directions that the data reach."""
    unit = np.sqrt(floor[kept] + 1e-300)
    if covariance.ndim == 1:
        variance, score = covariance[kept] / unit**2, score[kept] / unit
    else:
        variance, axes = np.linalg.eigh(
            covariance[np.ix_(kept, kept)] / np.outer(unit, unit)
        )
        score = score[kept] / unit @ axes
    if not (is_seen := variance > 100).any():
        return np.nan
    statistic = np.mean(score[is_seen] ** 2 / variance[is_seen])
    return float(fdtrc(is_seen.sum(), min(n_residuals, 1e9), statistic))


def _combine(chances: FloatArray) -> float:
    """Return Simes's combination of p-values, which allows them to be correlated."""
    chances = np.sort(chances[~np.isnan(chances)])
    bounds = chances * len(chances) / np.arange(1, len(chances) + 1)
    return float(bounds.min()) if len(chances) else np.nan
