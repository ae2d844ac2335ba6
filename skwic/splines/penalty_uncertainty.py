"""What the choice of penalties adds to the uncertainty of an additive fit."""

import numpy as np

from skwic._typing import FloatArray
from skwic.solvers.glm import Solution
from skwic.splines.fit import hessian_of

# The multiples of a term's penalty that are averaged over.
_MULTIPLES = np.exp(np.arange(-24, 12, 0.5))[:, None]
# The degrees of freedom by which a term's own allowance for bias has taken over.
SETTLED_EDF = 14.0
# The prior density of a term's edf is this power of it. One of several terms is often
# straight; a lone curve that looks straight is more often drowned in noise.
_POWER_ALONE, _POWER_AMONG_OTHERS = 0.4, -0.8


def choice_covariance(
    solution: Solution, penalties: FloatArray, scale: float
) -> FloatArray:
    """Return the covariance that is owed to terms which may have been made too stiff.

    A term that was smoothed to a line allows for no bias, although weak data cannot
    rule a bend out. Each such term adds its mean squared change, and the mean rise in
    its variance, over the penalties that the marginal likelihood supports.

    `penalties` holds each term's diagonal as a row, and `scale` times the inverse
    Hessian is the covariance at the chosen ones.
    """
    inverse, coefficients = hessian_of(solution).inverse, solution.point.coefficients
    covariance = np.zeros_like(inverse)
    power = _POWER_ALONE if len(penalties) == 1 else _POWER_AMONG_OTHERS
    for penalty in penalties:
        own = np.flatnonzero(penalty)
        root = np.sqrt(penalty[own])
        block = inverse[np.ix_(own, own)] * np.outer(root, root)
        edf = len(own) - np.trace(block)
        # A column with two values says nothing about a bend at any penalty.
        if not 1e-8 < edf < SETTLED_EDF:
            continue
        # Along these axes a change of the penalty acts on each coefficient alone.
        shrinkage, axes = np.linalg.eigh(block)
        size = root * coefficients[own] @ axes / np.sqrt(scale)
        moments = _moments(shrinkage, size, power)
        reach = inverse[:, own] * root @ axes
        covariance += np.exp(-5 * (edf / SETTLED_EDF) ** 2) * reach @ moments @ reach.T
    return scale * covariance


def _moments(shrinkage: FloatArray, size: FloatArray, power: float) -> FloatArray:
    """Average over the multiples, under a prior density of ``edf**power``."""
    kept = (1 - shrinkage).clip(1e-12, 1 - 1e-12)
    precision = kept + _MULTIPLES * (1 - kept)
    change, share = (_MULTIPLES - 1) / precision, kept / precision
    marginal = change @ size**2 + np.log(precision / _MULTIPLES).sum(axis=1)
    prior = np.vecdot(share, 1 - share) * share.sum(axis=1) ** power
    posterior = prior * np.exp((marginal.min() - marginal) / 2)
    posterior /= posterior.sum()
    moves = change * size
    return moves.T * posterior @ moves + np.diag((-posterior @ change).clip(0))
