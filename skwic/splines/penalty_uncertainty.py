"""What the choice of penalties adds to the uncertainty of an additive fit."""

import numpy as np

from skwic._typing import FloatArray
from skwic.solvers.low_rank import Matrix, add_product, take_columns

# The multiples of a term's penalty that are averaged over.
_MULTIPLES = np.exp(np.arange(-24, 12, 0.5))[:, None]
# The degrees of freedom by which a term's own allowance for bias has taken over.
_SETTLED_EDF = 14.0
# So many levels or functions pin their penalty down.
_MOST_MODES = 320
# The prior density of a term's edf is this power of it. One of several terms is often
# straight; a lone curve that looks straight is more often drowned in noise.
_POWER_ALONE, _POWER_AMONG_OTHERS = 0.4, -0.3


def add_choice_covariance(
    covariance: Matrix,
    inverse: Matrix,
    unknowns: FloatArray,
    penalties: FloatArray,
    n_rough: int,
) -> Matrix:
    """Add the covariance that is owed to terms which may have been made too stiff.

    A term that was smoothed to a line allows for no bias, although weak data cannot
    rule a bend out. Each such term adds its mean squared change, and the mean rise in
    its variance, over the penalties that the marginal likelihood supports.

    `inverse` is that of the Hessian, and `penalties` holds the diagonals as rows.
    After the first `n_rough` they shrink lines and levels. Shrinking those further
    would add their whole square, so only weaker penalties count.
    """
    scale = covariance.diagonal().sum() / inverse.diagonal().sum()
    power = _POWER_ALONE if len(penalties) == n_rough == 1 else _POWER_AMONG_OTHERS
    edfs = np.count_nonzero(penalties, axis=1) - penalties @ inverse.diagonal()
    left, right = [np.empty((len(unknowns), 0))], [np.empty((len(unknowns), 0))]
    for index, (penalty, edf) in enumerate(zip(penalties, edfs, strict=True)):
        own = np.flatnonzero(penalty)
        # A column with two values says nothing about a bend at any penalty.
        if not 1e-8 < edf < _SETTLED_EDF or len(own) > _MOST_MODES:
            continue
        root = np.sqrt(penalty[own])
        columns = take_columns(inverse, own) * root
        # Along these axes a change of the penalty acts on each coefficient alone.
        shrinkage, axes = np.linalg.eigh(columns[own] * root[:, None])
        size = root * unknowns[own] @ axes / np.sqrt(scale)
        moments = _moments(
            shrinkage, size, power if index < n_rough else _POWER_ALONE, index < n_rough
        ) * np.exp(-5 * (edf / _SETTLED_EDF) ** 2)
        right.append(columns @ axes)
        left.append(scale * right[-1] @ moments)
    return add_product(covariance, np.hstack(left), np.hstack(right))


def _moments(
    shrinkage: FloatArray, size: FloatArray, power: float, both_ways: bool
) -> FloatArray:
    """Average over the multiples, under a prior density of ``edf**power``."""
    kept = (1 - shrinkage).clip(1e-12, 1 - 1e-12)
    precision = kept + _MULTIPLES * (1 - kept)
    change, share = (_MULTIPLES - 1) / precision, kept / precision
    marginal = change @ size**2 + np.log(precision / _MULTIPLES).sum(axis=1)
    prior = np.vecdot(share, 1 - share) * share.sum(axis=1) ** power
    posterior = prior * np.exp((marginal.min() - marginal) / 2)
    posterior *= (both_ways | (_MULTIPLES[:, 0] < 1)) / posterior.sum()
    moves = change * size
    return moves.T * posterior @ moves + np.diag((-posterior @ change).clip(0))
