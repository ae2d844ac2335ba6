"""The default criterion of a stack of likelihood fits."""

import numpy as np

from skwic._typing import FloatArray
from skwic.fit.correction import smooth_margins
from skwic.fit.leave_out import LEAST_SUPPORT
from skwic.splines.fit import smoothing_charge
from skwic.splines.risk.colour import Colour
from skwic.splines.smoothing.stacked_problem import StackedPoint, StackedProblem


def corrected(
    problem: StackedProblem, point: StackedPoint, alpha: FloatArray, colour: Colour
) -> tuple[FloatArray, FloatArray]:
    """Return each minimum's `SmoothFit.corrected` per unit of weight, and its edf."""
    family, weight, terms = problem.family, problem.weight, point.terms
    influence, edf = problem.leverage(point, alpha)
    reach, unit = weight * influence, np.vecdot(weight, weight)
    shift = reach * terms.gradient / (1 - reach * terms.curvature).clip(LEAST_SUPPORT)
    value = family.value(point.predictor + shift)
    scale, left_out_scale = (
        family.dispersion(np.maximum(np.vecdot(weight, v), family.resolution(weight)))
        for v in (terms.value, value)
    )
    loss = family.negative_log_likelihood(value, np.reshape(left_out_scale, (-1, 1)))
    if family.class_codes is not None:
        codes = family.class_codes + 2 * np.arange(len(edf))[:, None]
        loss = smooth_margins(loss, codes, weight, (edf * unit)[:, None])
    charge = smoothing_charge(
        edf,
        problem.design.basis.nullity,
        np.vecdot(problem.pull(alpha, point.coef), point.coef) / (scale * unit),
        np.vecdot(weight * terms.gradient, shift) / (scale * unit * edf),
        np.vecdot(influence, problem.present) / problem.n_samples * scale * unit,
        colour.tint(edf),
        problem.n_samples,
    )
    value = 2 * np.vecdot(weight, loss) + (2 * family.has_dispersion + charge) * unit
    return np.where(np.isfinite(value), value, np.inf), edf
