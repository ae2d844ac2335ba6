"""A reference fit for least squares: the posterior mean over four smoothness priors.

The distance from it ranks penalties with far less noise than their own residuals do.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from skwic._typing import FloatArray
from skwic.solvers.least_squares import paired
from skwic.splines.risk.colour import Colour
from skwic.splines.risk.excess_noise import excess_noise
from skwic.splines.risk.problem import SmoothingProblem

# At a scale a, a direction of roughness f has the noise-to-signal ratio
# (a f)^power + 1 / ceiling. In order, the priors suit the penalty's own curves; jumps,
# and terms of unequal roughness; very smooth curves; and faint cycles.
_PRIORS = np.array([(1, np.inf), (0.5, np.inf), (2, 300), (2, 10)])
_SCALES = np.linspace(-1, 1, 20)


class Reference(NamedTuple):
    """The reference fit of each series. Leading axes are (..., m).

    Attributes
    ----------
    rotated : ndarray of shape (..., m, k)
        Its coefficients in the problem's directions.
    gain : ndarray of shape (..., m, k)
        The gain of its part that is a weighted fit.
    excess_noise : ndarray of shape (..., m, 1) or float
        The noise variance at the rows that have leverage, over that at all rows.
    plain_edf : ndarray of shape (..., m, 1) or float
        The degrees of freedom of its part that ignores the weights.
    equal_noise : ndarray of shape (..., m, 1) or float
        The probability that the noise does not fall with a row's weight.
    """

    rotated: FloatArray
    gain: FloatArray
    excess_noise: Any
    plain_edf: Any = 0.0
    equal_noise: Any = 1.0


def find_reference(problem: SmoothingProblem, colour: Colour) -> Reference:
    """Return the reference fit.

    Weights may be precisions, and then the weighted fit is the efficient one. If they
    only say what matters, the plain fit is, though it misses the tilt that weights on y
    or a wrong model give the target; a weighted fit to its residuals restores that.
    The evidence for the two models of the noise blends them.
    """
    excess, tint = excess_noise(problem), colour.power / colour.rest
    gain, evidence = _posterior(problem, problem.moment, problem.square, excess * tint)
    if not problem.is_weighted:
        return Reference(gain * problem.moment, gain, excess)
    plain = problem.unweighted()
    plain_excess = excess_noise(plain)
    plain_gain, plain_evidence = _posterior(
        plain, plain.moment, plain.square, plain_excess * tint
    )
    log_weight = np.log(problem.weight + (problem.weight == 0)).sum(axis=-1)
    equal = expit(plain_evidence - evidence - log_weight[..., None, None] / 2)
    rotated = problem.rotate(plain.coefficients(plain_gain))
    moment = problem.moment - problem.data * rotated
    square = problem.square - paired(rotated, problem.moment + moment)
    noise = (problem.noise * problem.unpenalized).clip(1e-12)
    tilt, _ = _posterior(
        problem, moment, square, plain_excess * tint, noise, _PRIORS[:1]
    )
    gain *= 1 - equal
    return Reference(
        equal * (rotated + tilt * moment) + gain * problem.moment,
        gain,
        excess + equal * (plain_excess - excess),
        equal * paired(plain.data * colour.power, plain_gain),
        equal,
    )


def _posterior(
    problem: SmoothingProblem,
    moment: FloatArray,
    square: FloatArray,
    excess: Any,
    noise: Any = 1.0,
    priors: FloatArray = _PRIORS,
) -> tuple[FloatArray, FloatArray]:
    """Return the posterior mean's gain (..., m, k) and the log evidence (..., m, 1).

    The variance of `moment`, relative to that under precision weights, is each series'
    `excess` times the `noise` that they share.
    """
    ratio = _noise_to_signal(problem, priors, noise)
    kept = 1 / (1 + ratio)
    dropped = np.multiply(ratio, kept, out=ratio)
    power = moment**2 * problem.unpenalized
    remainder = np.maximum(square - power.sum(axis=-1, keepdims=True), problem.floor)
    n_free = ((problem.data > 0) & ~problem.is_penalized).sum(axis=-1, keepdims=True)
    # The restricted likelihood of each prior and scale, with the variance profiled out.
    evidence = (power / (noise * excess)) @ dropped.mT
    evidence += remainder
    np.log(evidence, out=evidence)
    evidence *= (n_free - problem.n_samples) / 2
    dropped += ~problem.is_penalized
    evidence += np.einsum("...k->...", np.log(dropped, out=dropped))[..., None, :] / 2
    peak = evidence.max(axis=-1, keepdims=True)
    evidence -= peak
    # Clipped, since subnormal numbers are slow.
    posterior = np.exp(evidence.clip(-100.0, out=evidence), out=evidence)
    total = posterior.sum(axis=-1, keepdims=True)
    peak -= (np.log(excess) * problem.is_penalized).sum(axis=-1, keepdims=True) / 2
    return posterior @ kept * (problem.unpenalized / total), peak + np.log(total)


def _noise_to_signal(
    problem: SmoothingProblem, priors: FloatArray, noise: Any
) -> FloatArray:
    """Return each direction's ratio under every prior and scale: shape (..., p, k)."""
    powers, ceilings = priors.T[..., None, None]
    scales = problem.alpha_at(_SCALES)[..., None, :, None]
    ratio = scales**powers * problem.frequency[..., None, :, :] ** powers
    ratio += 1 / ceilings
    ratio = ratio.reshape(*ratio.shape[:-3], -1, ratio.shape[-1])
    # The priors speak of the curve at new inputs, of which the rows may see but little.
    hidden = 1 + problem.unseen * problem.unpenalized
    ratio *= hidden * noise * problem.is_penalized
    return ratio
