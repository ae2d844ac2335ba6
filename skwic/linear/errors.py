"""The variances of a ridge classifier's coefficients."""

import numpy as np

from skwic._typing import FloatArray, IntArray
from skwic.dependence import Units, find_units
from skwic.families.base import are_even
from skwic.families.classes import Categorical
from skwic.linear.glm import GLMFit
from skwic.solvers.design import ColumnDesign
from skwic.solvers.hessian import FactorizedHessian
from skwic.solvers.sandwich import gradient_covariance


def coefficient_variances(
    fit: GLMFit, n_columns: int, groups: IntArray | None
) -> tuple[FloatArray, Units]:
    """Return those of the intercept and the slopes, shape (n_logits, 1 + n_columns).

    They are the diagonal of ``H⁻¹(K + κS)H⁻¹``: K is the variance of the gradient, κ
    its scale, and the penalty S stands for the bias of shrinkage.
    """
    problem, point, hessian = fit.problem, fit.solution.point, fit.solution.hessian
    design, family, weight = problem.design, problem.family, problem.weight
    assert isinstance(family, Categorical) and isinstance(design, ColumnDesign)
    size = point.predictor[0].size
    contrasts = family.decision(np.eye(size))
    is_whole = design.shape[1] == n_columns + design.intercept < len(weight)
    if not (is_whole and isinstance(hessian, FactorizedHessian)):
        unknown = np.full((contrasts.shape[1], 1 + n_columns), np.nan)
        return unknown, Units(None, "There are too many coefficients for errors.")
    residual, _ = family.pearson_residuals(point.predictor, weight > 0)
    units = find_units(groups, family.y, residual, weight > 0)
    covariance = inverse = hessian.inverse * weight.max()
    if units.codes is not None or not are_even(weight):
        force = problem.weigh(point.terms.gradient) / weight.max()
        meat, gram = (
            gradient_covariance(design, force, units.codes),
            hessian.gram / weight.max(),
        )
        scale = np.vdot(inverse, meat) / fit.edf
        covariance = inverse @ (meat - scale * gram) @ inverse + scale * inverse
    covariance = covariance.reshape(design.shape[1], size, -1, size)
    first = np.append(np.ones(int(design.intercept)), -design.mean)
    blocks = np.concatenate(
        [
            np.tensordot(first, covariance, 1).transpose(0, 2, 1)[None] @ first,
            np.einsum("jkjl->jkl", covariance)[int(design.intercept) :],
        ]
    )
    return np.einsum("kc,jkl,lc->cj", contrasts, blocks, contrasts).clip(0), units
