"""The corrected criterion for a smooth likelihood."""

from math import pi, sqrt

import numpy as np

from skwic._typing import FloatArray, IntArray
from skwic.criteria.corrected.shrinkage import (
    LeaveOutSums,
    fading,
    fixed_charge,
    linear_charge,
    unevenness,
)
from skwic.criteria.focus import CriterionValue, Focus
from skwic.criteria.leave_out import leave_out_shift, require_expansion
from skwic.fit import Fit
from skwic.losses.classes import softplus
from skwic.parts.expansion import Expansion
from skwic.parts.roughness import Roughness

# How fast margins are blurred as rows get scarce; 50 to 100 do equally well.
_BLUR = 50.0
# A smaller share of blur changes no digit that the solver gets right.
_NO_BLUR = 1e-7
# A smaller loss is lost in rounding beside 1.
_LEAST_LOSS = 1e-16
# The number of rows at which the charge for a smoother's idle freedom has halved.
_IDLE_FADING = 1500


def corrected(fit: Fit, focus: Focus) -> CriterionValue:
    """Return twice the weighted loss at the one-step leave-out predictors.

    Its first-order term is the published criterion. An estimated dispersion is set
    from the leave-out deviances, and a classifier's losses go through `blur_margins`.
    A smoother adds `idle_freedom`, and a linear model `linear_charge`.
    """
    expansion = fit.smoothed_expansion or require_expansion(fit)
    shift = leave_out_shift(expansion, focus.left_out(fit.weight), focus.groups)
    predictor, precision = expansion.predictor + shift, 1.0
    if (dispersion := expansion.dispersion) is None:
        loss = expansion.loss_at(predictor)
    else:
        deviance = dispersion.deviance_at(predictor)
        # A score weight on y would bias the dispersion, and the score with it.
        weight = fit.weight if focus.is_proper_in_y else focus.weight
        mean = weight @ deviance / weight.sum()
        loss = dispersion.loss(deviance, mean)
        precision = float(dispersion.scale(dispersion.mean) / dispersion.scale(mean))
    if fit.class_codes is not None:
        loss = blur_margins(loss, fit.class_codes, fit.edf, focus)
    fragility = fit.fragility(focus.row_count(fit.weight).sum())
    value = (
        2 * focus.total(loss) + fixed_charge(fit.n_dispersions, fragility) * focus.unit
    )
    if focus.groups is None and fit.roughness is not None:
        value += idle_freedom(fit, fit.roughness, shift, focus)
    elif focus.groups is None and fit.is_linear:
        sums = _sum_rows(fit, expansion, shift, precision, focus)
        charge = linear_charge(sums, fit.class_codes is not None)
        value += charge * focus.unit * fading(focus.n_samples)
    if focus.proper is not None:
        expected = fit.expected_weight(focus.proper, predictor)
        value += 2 * (float(expected.sum()) - focus.total_weight)
    return focus.summarize(fit, value, loss, _noise(fit, expansion, shift, focus))


def _sum_rows(
    fit: Fit, expansion: Expansion, shift: FloatArray, precision: float, focus: Focus
) -> LeaveOutSums:
    """Return the sums; `precision` moves the dispersion to its leave-out value."""
    weight, n_rows = fit.weight, len(fit.weight)
    gradient = precision * expansion.gradient.reshape(n_rows, -1)
    edf = getattr(expansion, "edf", fit.edf)
    size = -np.vdot(weight[:, None] * gradient, expansion.predictor)
    size /= focus.unit_of(weight)
    noise = focus.total(np.vecdot(gradient, shift.reshape(n_rows, -1))) / focus.unit
    variance = uneven = 0.0
    if shift.ndim == 1:
        variance = precision * focus.total(expansion.curvature * shift**2) / focus.unit
        count, influence = focus.row_count(weight), expansion.influence * (weight > 0)
        influence /= influence.max() or 1.0
        uneven = unevenness(count.sum(), count @ influence, count @ influence**2)
    noise /= max(edf, 1e-9)
    return LeaveOutSums(edf - gradient.shape[1], size, noise, variance, uneven)


def _noise(fit: Fit, expansion: Expansion, shift: FloatArray, focus: Focus) -> float:
    """Return `CriterionValue.noise`: Pearson's ratio, under the criterion's weights."""
    if shift.ndim > 1 or fit.class_codes is not None or not np.isfinite(shift).all():
        return 1.0
    moved = focus.mask(expansion.gradient + expansion.curvature * shift)
    if expansion.dispersion is None:
        square, expected = expansion.gradient * moved, focus.total(expansion.curvature)
    else:
        square, expected = moved**2, focus.total(moved**2)
    return focus.total(focus.observation_weight * square) / (expected * focus.unit or 1)


def blur_margins(
    loss: FloatArray, codes: IntArray, edf: float, focus: Focus
) -> FloatArray:
    """Return the log losses that rows of these classes have if their margins blur.

    A row's margin m is the log-odds against its class, so its loss is log(1 + eᵐ).
    With few rows per degree of freedom, the total hangs on the few margins above zero,
    and a sample that happens to have none rewards overfitting without limit. So each
    margin becomes a normal law, in a way that keeps each class's mean and variance. The
    laws hold the share z / (1 + z) of that variance, with ``z = 50 (edf / n)³`` for n
    effective rows, which vanishes fast in large samples.
    """
    kept = 1 / (1 + _BLUR * (edf * focus.unit / focus.total_weight) ** 3)
    if kept > 1 - _NO_BLUR:
        return loss
    loss = np.minimum(np.maximum(focus.mask(loss), _LEAST_LOSS), 1e100)
    margin = loss + np.log(-np.expm1(-loss))
    totals = np.maximum(np.bincount(codes, focus.weight), 1e-300)
    mean = (np.bincount(codes, focus.weight * margin) / totals)[codes]
    margin -= mean
    variance = np.bincount(codes, focus.weight * margin * margin) / totals
    # By the probit approximation, blurring log(1 + eᵐ) stretches it by this factor.
    stretch = np.sqrt(1 + pi / 8 * (1 - kept) * variance)[codes]
    return stretch * softplus((mean + sqrt(kept) * margin) / stretch)


def idle_freedom(
    fit: Fit, roughness: Roughness, shift: FloatArray, focus: Focus
) -> float:
    """Return the charge for a penalty that is weaker than the curve's roughness needs.

    The leave-out loss is nearly flat there, so its minimum is now and then far too
    rough. Where the marginal likelihood peaks, the penalty's size s equals its degrees
    of freedom e times their noise κ. For smaller s, ``z = e (1 - s / κe)²`` of them are
    idle, and the charge is ``3κ log(1 + 3z) (1 + 2q)``, with q the mean variance of the
    predictor. So it is zero near a good choice. It also fades in large samples.
    """
    expansion, weight = require_expansion(fit), fit.weight
    # Both are in the units of the criterion's weights.
    noise = max(focus.total(expansion.gradient * shift) / fit.edf, focus.unit)
    rescale = focus.unit * weight.sum() / (weight @ weight)
    earned = max(roughness.size, 0.0) * rescale / noise
    if roughness.edf <= earned:
        return 0.0
    idle = (roughness.edf - earned) ** 2 / roughness.edf
    variance = np.mean(expansion.influence[weight > 0]) * noise / rescale
    charge = 3 * noise * np.log1p(3 * idle) * (1 + 2 * min(variance, 1e3))
    return float(charge / (1 + (focus.n_samples / _IDLE_FADING) ** 4))
