"""The automatic choice of one penalty for each of several terms.

The weighted criterion is nearly flat in some directions, and with several penalties its
free minimum is now and then far too rough. So the marginal likelihood chooses. It knows
nothing of weights or dependence, and under those the criterion's quadratic form is then
minimized nearby. Smoothing one term at a time, as a lone curve is, takes longer and can
fail badly where columns are correlated.
"""

from copy import copy
from functools import partial
from typing import NamedTuple

import numpy as np

from skwic._typing import FloatArray
from skwic.families.base import are_even
from skwic.solvers.glm import Solution
from skwic.solvers.hessian import factorize, weighted_gram
from skwic.solvers.low_rank import (
    Matrix,
    from_parts,
    parts_of,
    product_diagonal,
    product_trace,
)
from skwic.splines.fit import hessian_of
from skwic.splines.log_penalties import (
    Local,
    PenalizedQuadratic,
    QuadraticLoss,
    descend,
)
from skwic.splines.path import SplinePath
from skwic.splines.row_dependence import dependent_noise
from skwic.splines.term_prior import TermPrior

# The rise in -2 log marginal likelihood that is free. It is less in a small sample,
# where a unit of deviance is a large share of the loss.
_SUPPORT, _SUPPORT_PER_ROW = 2.0, 1 / 250
# How far a log penalty may go past the point at which all modes are free, or none.
_REACH = 12.0
_MAX_EXPANSIONS = 20
# With more rows, uneven noise moves the penalties too little to repay a pass over them.
_MANY_ROWS = 4000


class _Working(NamedTuple):
    """The loss about one fit.

    Attributes
    ----------
    loss : QuadraticLoss
    meat : matrix of shape (p, p), or None
        The covariance of its gradient, if the rows are weighted or dependent.
    likelihood : QuadraticLoss
        The loss whose marginal likelihood allows for that.
    """

    loss: QuadraticLoss
    meat: Matrix | None
    likelihood: QuadraticLoss


def choose_alpha(path: SplinePath, guess: FloatArray | None = None) -> FloatArray:
    """Return the α of each smooth term, searching from `guess`."""
    halving = _halving_levels(path)
    is_shrinkage = np.arange(len(halving)) >= path.n_given
    low = np.array([levels[-1] for levels in halving]) - _REACH * (1 + is_shrinkage / 2)
    high = np.array([levels[0] for levels in halving]) + _REACH
    room = np.count_nonzero(path.data.weight) - path.origin.hessian.edf
    is_exact = path.data.family.is_exact(path.origin.point.terms, path.data.weight)
    if room < 3 or not halving or is_exact:
        return np.exp(high)
    share = int(room / (3 * len(halving)))
    start = np.array([levels[min(len(levels) // 3, share)] for levels in halving])
    start -= 3 * (np.array([len(levels) for levels in halving]) <= path.n_outputs)
    start = start if guess is None else np.log(guess)
    is_level = np.array([path.terms[j].is_random for j in path.penalized_term])
    if path.dependence and is_level.any():
        # Noise that a level's rows share is as much its effect as any signal is.
        plain = copy(path)
        plain.dependence = None
        own = np.log(choose_alpha(plain, guess))
        low, high, start = (np.where(is_level, own, a) for a in (low, high, start))
    prior = TermPrior.of(path, halving)
    point, working = _likeliest(path, prior, start, low, high)
    if working.meat is None:
        return np.exp(point)
    meat, support = working.meat, min(_SUPPORT, _SUPPORT_PER_ROW * room)
    ceiling = prior.posterior(working.likelihood, point).value + support

    def objective(point: FloatArray) -> Local:
        model = PenalizedQuadratic(working.loss, point)
        is_same = working.likelihood is working.loss
        likelihood = model if is_same else PenalizedQuadratic(working.likelihood, point)
        marginal = prior.add_to(likelihood.marginal(), point)
        return _restrained(model.predictive(meat), marginal, ceiling)

    # From far into the flat, stiff end no gradient could bring a term back.
    return np.exp(descend(objective, np.minimum(point, high - _REACH + 3), low, high))


def alpha_for_edf(path: SplinePath, edf: int) -> FloatArray:
    """Return penalties that leave each term about this many degrees of freedom."""
    halving, size = _halving_levels(path), (edf - 1) * path.n_outputs
    rough = [levels[:size][-1] for levels in halving[: path.n_given]]
    return np.exp(rough + [np.median(levels) - 2 for levels in halving[path.n_given :]])


def ridge_alphas(path: SplinePath) -> FloatArray:
    """Return rows of penalties that keep the curves straight and shrink all alike."""
    halving = _halving_levels(path)
    level = np.array([np.logaddexp.reduce(levels) for levels in halving])
    is_rough = np.arange(len(halving)) < path.n_given
    shifts = np.log(len(path.terms)) + np.arange(3, -8, -1)[:, None]
    return np.exp(level + np.where(is_rough, 2 * _REACH, shifts))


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
    path: SplinePath,
    prior: TermPrior,
    point: FloatArray,
    low: FloatArray,
    high: FloatArray,
) -> tuple[FloatArray, _Working]:
    """Maximize the marginal likelihood of one expansion of the loss after another."""
    for _ in range(_MAX_EXPANSIONS):
        working = _expand(path, np.exp(point))
        marginal, before = partial(prior.posterior, working.likelihood), point
        point = descend(marginal, point, np.maximum(low, point - 5), high)
        if marginal(before).value - marginal(point).value < 0.5:
            break
    return point, working


def _expand(path: SplinePath, alpha: FloatArray) -> _Working:
    solution = path.solve(alpha)
    point, hessian = solution.point, hessian_of(solution)
    scale, meat = _noise(path, solution)
    # The slight ridge keeps the determinant smooth where columns repeat others.
    ridge = path.ridge + 1e-10 * hessian.gram.diagonal() + 1e-300
    position = point.coefficients.ravel(), point.gradient.ravel()
    loss = QuadraticLoss(*position, hessian.gram, path.roughness, ridge, scale)
    if path.dependence is None:
        return _Working(loss, meat, loss)
    _, meat = dependent_noise(path.dependence, path.problem, solution)
    return _Working(loss, meat, _likelihood(loss, meat, hessian.inverse))


def _noise(path: SplinePath, solution: Solution) -> tuple[float, Matrix | None]:
    """Return the `QuadraticLoss.scale`, and under weights the gradient's covariance.

    The scale is the noise where the leverage is. Weights may be precisions or say what
    matters, and a column's far rows are often the noisiest, so ask the residuals.
    """
    problem, weight, terms = path.problem, path.data.weight, solution.point.terms
    hessian, n_samples = hessian_of(solution), np.count_nonzero(weight)
    inflation = n_samples / max(n_samples - hessian.edf / path.n_outputs - 1, 1)
    dispersion = problem.family.pearson_dispersion(terms, weight, inflation)
    scale, is_even = dispersion * path.total_weight / n_samples, are_even(weight)
    if is_even and (n_samples > _MANY_ROWS or problem.family.classes is not None):
        return scale, None
    force, ones = problem.weigh(terms.gradient), np.ones(len(weight))
    if force.ndim > 1:
        meat = weighted_gram(problem.design, force, ones)
        found = product_trace(hessian.inverse, meat) / hessian.edf
        return max(found, scale), meat * inflation
    influence = hessian.influence(problem.design)
    leverage = weight * terms.curvature * influence
    support = (1 - leverage).clip(1e-6)
    found = float(force**2 @ influence / (leverage @ support))
    if is_even:
        return max(found, scale), None
    least = scale * (1e-6 if problem.family.has_dispersion else 1 / dispersion)
    return max(found, least), problem.design.gram(force**2 / support * inflation)


def _likelihood(loss: QuadraticLoss, meat: Matrix, inverse: Matrix) -> QuadraticLoss:
    """Return the log-likelihood of a gradient whose covariance is `meat`.

    Each penalty is divided by its term's noise, and so smooths as much as before.
    """
    modes, given = loss.roughness > 0, loss.gram
    found, plain = (
        modes @ product_diagonal(inverse, m) + 1e-300 for m in (meat, given)
    )
    noise = np.where(modes.any(axis=1), found / plain, loss.scale).clip(
        1e-6 * loss.scale
    )
    covariance = factorize(meat, 1e-9 * meat.diagonal() + 1e-300)
    (within, _), (spread, factor) = parts_of(given, given), parts_of(meat, given)
    floor = 1e-9 * meat.diagonal()[: len(spread)] + 1e-300
    gram = from_parts(
        within @ factorize(spread, floor).inverse @ within, 1 / factor, given
    )
    pull = covariance.solve(loss.gradient)
    return QuadraticLoss(
        loss.coefficients,
        given @ pull,
        gram,
        loss.roughness / noise[:, None],
        loss.ridge / loss.scale + 1e-10 * gram.diagonal(),
        1.0,
    )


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
