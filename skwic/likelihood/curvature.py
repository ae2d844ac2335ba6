"""Per-row Hessians made fit for a one-step leave-out, where losses are not convex."""

import numpy as np

from skwic._typing import FloatArray, IntArray

_MAX_LEVERAGE = 0.5


def inverse_root(hessian: FloatArray) -> FloatArray:
    """Return L with L′HL = I on the positive part of H, and at least one column."""
    values, vectors = np.linalg.eigh(hessian)
    positive = values > 0
    if not positive.any():
        return np.zeros((len(hessian), 1))
    return vectors[:, positive] / np.sqrt(values[positive])


def straighten(
    gradient: FloatArray, curvature: FloatArray, weight: FloatArray
) -> tuple[FloatArray, FloatArray | None]:
    """Return the rows' curvatures in better coordinates, and the Γ that leads to those.

    The total Hessian must be the identity. Convex losses are left alone, with Γ = None.

    Otherwise a straight step can run off a curved ridge of the likelihood. Along
    ``z - Γ[z, z] / 2`` a row's curvature C loses ``Γ @ g``. By Bartlett's identity the
    expected third derivative is ``E[3 C g - g³]``, so regressing ``C - g g′/3`` on the
    gradient g gives the Γ that cancels it, however the model is parametrized.
    """
    # Were all positive semidefinite, each norm would be at most the trace, and no row
    # would hold more than the whole.
    norms = _norms(curvature)
    concavity = np.maximum(norms - np.einsum("ikk->i", curvature), 0)
    if weight @ concavity < 0.01 and np.max(weight * norms) < 1:
        return curvature, None
    force = weight[:, None] * gradient
    projection = force @ np.linalg.pinv(force.T @ gradient, 1e-8, hermitian=True)
    cubic = curvature - gradient[:, :, None] * gradient[:, None] / 3
    turn = np.tensordot(cubic, projection, (0, 0))
    curvature = curvature - np.tensordot(gradient, turn, (1, 2))
    # A row's share of the Hessian can still near 1, where its step would explode.
    rows = np.flatnonzero(weight * _norms(curvature) > _MAX_LEVERAGE)
    values, vectors = np.linalg.eigh(curvature[rows])
    values = np.minimum(values, _MAX_LEVERAGE / weight[rows, None])
    curvature[rows] = (vectors * values[:, None]) @ vectors.mT
    return curvature, turn


def dominant_rows(curvature: FloatArray, weight: FloatArray) -> IntArray:
    """Return up to three rows that each hold nearly all of a unit Hessian somewhere."""
    share = weight * _norms(curvature)
    (rows,) = np.nonzero(share > 0.8)
    return rows[np.argsort(share[rows])[-3:]]


def _norms(matrices: FloatArray) -> FloatArray:
    return np.sqrt(np.einsum("ikl,ikl->i", matrices, matrices))
