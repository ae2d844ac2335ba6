"""The covariance of a gradient, from the gradients of independent units."""

import numpy as np
from scipy import sparse

from skwic._typing import FloatArray, IntArray
from skwic.solvers.design import Design
from skwic.solvers.hessian import weighted_gram


def gradient_covariance(
    design: Design, force: FloatArray, units: IntArray | None
) -> FloatArray:
    """Return that of ``Σ xᵢ ⊗ forceᵢ``, for forces of shape (n,) or (n, K)."""
    force = force.reshape(len(force), -1)
    if units is None:
        variance = force[:, 0] ** 2 if force.shape[1] == 1 else force
        return weighted_gram(design, variance, np.ones(len(force)))
    n_units, rows = units.max() + 1, np.arange(len(units))
    totals = np.zeros((n_units, design.shape[1], force.shape[1]))
    for k, own in enumerate(force.T):
        members = sparse.csc_array((own, (units, rows)), (n_units, len(rows)))
        for some in design.batches():
            totals[..., k] += members[:, some] @ design.rows(some)
    totals = totals.reshape(n_units, -1)
    totals -= totals.mean(axis=0)
    return totals.T @ totals * (n_units / (n_units - 1))
