"""The automatic choice of one penalty for each of several terms.

The weighted criterion is nearly flat in some directions, and with several penalties its
free minimum is now and then far too rough. So its quadratic form is minimized near the
penalties that the marginal likelihood supports. Smoothing one term at a time, as a lone
curve is, takes longer and can fail badly where columns are correlated.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from skwic._typing import FloatArray
from skwic.solvers.hessian import factorize
from skwic.splines.fit import hessian_of
from skwic.splines.log_penalties import (
    Local,
    PenalizedQuadratic,
    QuadraticLoss,
    descend,
)
from skwic.splines.path import SplinePath
from skwic.splines.row_dependence import dependent_noise

# The rise in -2 log marginal likelihood that is free. It is less in a small sample,
# where a unit of deviance is a large share of the loss.
_SUPPORT, _SUPPORT_PER_ROW = 2.0, 1 / 250
# How far a log penalty may go past the point at which all modes are free, or none.
_REACH = 12.0
_MAX_EXPANSIONS = 20


class _Working(NamedTuple):
    """The loss about one fit.

    Attributes
    ----------
    loss : QuadraticLoss
    variance : ndarray of shape (n,)
        That of each row's weighted gradient.
    meat : ndarray of shape (p, p) or None
        The covariance of their sum, where the rows are dependent.
    likelihood : QuadraticLoss
        The loss whose marginal likelihood allows for that.
    """

    loss: QuadraticLoss
    variance: FloatArray
    meat: FloatArray | None
    likelihood: QuadraticLoss


def choose_alpha(path: SplinePath, guess: FloatArray | None = None) -> FloatArray:
    """Return the α of each smooth term, searching from `guess`."""
    halving = _halving_levels(path)
    low = np.array([levels[-1] for levels in halving]) - _REACH
    high = np.array([levels[0] for levels in halving]) + _REACH
    room = np.count_nonzero(path.data.weight) - path.origin.hessian.edf
    is_exact = path.data.family.is_exact(path.origin.point.terms, path.data.weight)
    if room < 3 or not halving or path.shrinkage or is_exact:
        return np.exp(high)
    share = int(room / (3 * len(halving)))
    start = np.array([levels[min(len(levels) // 3, share)] for levels in halving])
    point, working = _likeliest(
        path, start if guess is None else np.log(guess), low, high
    )
    support = min(_SUPPORT, _SUPPORT_PER_ROW * room)
    ceiling = _marginal(working.likelihood, point).value + support
    meat = (
        path.problem.design.gram(working.variance)
        if working.meat is None
        else working.meat
    )

    def objective(point: FloatArray) -> Local:
        model = PenalizedQuadratic(working.loss, point)
        is_same = working.likelihood is working.loss
        marginal = model.marginal() if is_same else _marginal(working.likelihood, point)
        return _restrained(model.predictive(meat), marginal, ceiling)

    # From far into the flat, stiff end no gradient could bring a term back.
    return np.exp(descend(objective, np.minimum(point, high - _REACH + 3), low, high))


def alpha_for_edf(path: SplinePath, edf: int) -> FloatArray:
    """Return penalties that leave each term about this many degrees of freedom."""
    return np.exp([levels[: edf - 1][-1] for levels in _halving_levels(path)])


def _halving_levels(path: SplinePath) -> list[FloatArray]:
    """Return for each term the log penalties that halve its modes, highest first."""
    information = (
        hessian_of(path.origin).gram.diagonal().clip(1e-100 * path.total_weight)
    )
    ratios = (information[row > 0] / row[row > 0] for row in path.roughness)
    return [
        np.sort(np.log(ratio))[::-1] if len(ratio) else np.zeros(1) for ratio in ratios
    ]


def _likeliest(
    path: SplinePath, point: FloatArray, low: FloatArray, high: FloatArray
) -> tuple[FloatArray, _Working]:
    """Maximize the marginal likelihood of one expansion of the loss after another."""
    for _ in range(_MAX_EXPANSIONS):
        working = _expand(path, np.exp(point))
        marginal, before = partial(_marginal, working.likelihood), point
        point = descend(marginal, point, np.maximum(low, point - 5), high)
        if marginal(before).value - marginal(point).value < 0.5:
            break
    return point, working


def _expand(path: SplinePath, alpha: FloatArray) -> _Working:
    solution = path.solve(alpha)
    point, hessian = solution.point, hessian_of(solution)
    problem, weight = path.problem, path.data.weight
    n_samples, has_dispersion = np.count_nonzero(weight), problem.family.has_dispersion
    inflation = n_samples / max(n_samples - hessian.edf - 1, 1)
    dispersion = problem.family.pearson_dispersion(point.terms, weight, inflation)
    scale = dispersion * path.total_weight / n_samples
    variance = (weight * point.terms.gradient) ** 2
    if np.ptp(weight[weight > 0]) > 1e-9 * weight.max():
        # Weights may be precisions or say what matters, so ask the residuals.
        influence = problem.design.squared_norms(hessian.root)
        leverage = weight * point.terms.curvature * influence
        support = (1 - leverage).clip(1e-6)
        found = variance @ influence / (leverage @ support)
        scale = max(found, scale * (1e-6 if has_dispersion else 1 / dispersion))
        variance /= support
    else:
        variance = weight * scale if path.is_quadratic else variance * inflation
    # The slight ridge keeps the determinant smooth where columns repeat others.
    ridge = path.ridge + 1e-10 * hessian.gram.diagonal() + 1e-300
    loss = QuadraticLoss(
        point.coefficients, point.gradient, hessian.gram, path.roughness, ridge, scale
    )
    if path.dependence is None:
        return _Working(loss, variance * inflation, None, loss)
    _, meat = dependent_noise(path.dependence, problem, solution)
    return _Working(loss, variance, meat, _likelihood(loss, meat, hessian.inverse))


def _likelihood(
    loss: QuadraticLoss, meat: FloatArray, inverse: FloatArray
) -> QuadraticLoss:
    """Return the log-likelihood of a gradient whose covariance is `meat`.

    Each penalty is divided by its term's noise, and so smooths as much as before.
    """
    modes = loss.roughness > 0
    found, plain = (modes @ np.vecdot(inverse, m) + 1e-300 for m in (meat, loss.gram))
    noise = np.where(modes.any(axis=1), found / plain, loss.scale).clip(
        1e-6 * loss.scale
    )
    gain = loss.gram @ factorize(meat, 1e-9 * meat.diagonal() + 1e-300).inverse
    gram = gain @ loss.gram
    return QuadraticLoss(
        loss.coefficients,
        gain @ loss.gradient,
        gram,
        loss.roughness / noise[:, None],
        loss.ridge / loss.scale + 1e-10 * gram.diagonal(),
        1.0,
    )


def _marginal(loss: QuadraticLoss, log_alpha: FloatArray) -> Local:
    return PenalizedQuadratic(loss, log_alpha).marginal()


def _restrained(criterion: Local, marginal: Local, ceiling: float) -> Local:
    """Add the square of the amount by which `marginal` exceeds `ceiling`."""
    if (excess := marginal.value - ceiling) <= 0:
        return criterion

    def derivatives() -> tuple[FloatArray, FloatArray]:
        gradient, hessian = criterion.derivatives()
        slope, bend = marginal.derivatives()
        bend = excess * bend + np.outer(slope, slope)
        return gradient + 2 * excess * slope, hessian + 2 * bend

    return Local(criterion.value + excess**2, derivatives)
