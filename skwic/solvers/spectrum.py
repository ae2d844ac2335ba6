"""One generalized eigendecomposition that solves a least-squares fit at any penalty."""

from typing import Any, NamedTuple

import numpy as np

from skwic._typing import FloatArray

# Shares of a unit total below this are rounding error.
_NEGLIGIBLE = 1e-13


class Spectrum(NamedTuple):
    """Directions U in which a Gram matrix G and a penalty P are both diagonal.

    ``(G + αP)⁻¹ = U diag(1 / (data + α roughness)) U′``. Leading axes stack problems.

    Attributes
    ----------
    directions : ndarray of shape (..., k, k)
        U, from smooth to rough. A direction that neither matrix sees is zero.
    data, roughness : ndarray of shape (..., k)
        The diagonals of U′GU and U′PU.
    """

    directions: FloatArray
    data: FloatArray
    roughness: FloatArray

    def gain(self, alpha: FloatArray) -> FloatArray:
        """Return 1 / (data + α roughness), shape (..., a, k), for α of shape (..., a).

        A direction without data has no gain, which at α = 0 is the limit of the fit.
        """
        data = np.where(self.data > 0, self.data, np.inf)[..., None, :]
        return 1 / (data + alpha[..., None] * self.roughness[..., None, :])

    def rotate(self, matrix: FloatArray) -> FloatArray:
        """Return U′ matrix U."""
        return self.directions.mT @ matrix @ self.directions

    def diagonal(self, matrix: FloatArray) -> FloatArray:
        """Return the diagonal of U′ matrix U, shape (..., 1, k)."""
        product = matrix @ self.directions
        return np.einsum("...ij,...ij->...j", self.directions, product)[..., None, :]


def decompose(
    gram: FloatArray, penalty: FloatArray, pivot: float | None = None
) -> Spectrum:
    """Diagonalize positive semidefinite matrices of shape (..., k, k) together.

    Results are most accurate near ``alpha = pivot``. The default balances the traces.
    """
    balance = np.asarray(_balance(gram, penalty) if pivot is None else pivot)
    whitener = _whiten(gram + balance[..., None, None] * penalty)
    share, rotation = np.linalg.eigh(whitener.mT @ gram @ whitener)
    directions = whitener @ rotation[..., ::-1]
    data = _beyond_rounding(share[..., ::-1], gram, directions, _NEGLIGIBLE)
    # Taken from P itself, since 1 - share has no relative accuracy near zero.
    roughness = np.einsum("...ij,...ij->...j", directions, penalty @ directions)
    least = 1e-22 / balance[..., None]
    return Spectrum(
        directions, data, _beyond_rounding(roughness, penalty, directions, least)
    )


def _beyond_rounding(
    values: FloatArray, matrix: FloatArray, directions: FloatArray, least: Any
) -> FloatArray:
    """Zero the `values` u′ matrix u that cancellation or `least` could account for."""
    scale = np.einsum("...ii,...ij->...j", matrix, directions**2)
    return np.where(values > 2e-15 * scale + least, values, 0.0)


def _balance(gram: FloatArray, penalty: FloatArray) -> FloatArray:
    data, roughness = np.einsum("...ii", gram), np.einsum("...ii", penalty)
    return np.where(data > 0, data, 1.0) / np.where(roughness > 0, roughness, 1.0)


def _whiten(matrix: FloatArray) -> FloatArray:
    """Return T with T′ matrix T = I, but for zero columns where it is singular."""
    diagonal = np.einsum("...ii->...i", matrix)
    try:
        factor = np.linalg.cholesky(matrix)
        if (np.einsum("...ii->...i", factor) ** 2 > 1e-10 * diagonal).all():
            return _invert_lower(factor).mT
    except np.linalg.LinAlgError:
        pass
    scale = np.where(diagonal > 0, diagonal, np.inf)[..., None] ** -0.5
    size, axes = np.linalg.eigh(scale * matrix * scale.mT)
    size = np.where(size > _NEGLIGIBLE * size[..., -1:], size, np.inf)
    return scale * axes / np.sqrt(size)[..., None, :]


def _invert_lower(factor: FloatArray) -> FloatArray:
    """Invert triangular matrices by halves, which costs a stack far less than `inv`."""
    half = factor.shape[-1] // 2
    if half < 6 or factor.size < 4096:
        return np.linalg.inv(factor)
    inverse = np.zeros_like(factor)
    top = inverse[..., :half, :half] = _invert_lower(factor[..., :half, :half])
    bottom = inverse[..., half:, half:] = _invert_lower(factor[..., half:, half:])
    inverse[..., half:, :half] = -bottom @ factor[..., half:, :half] @ top
    return inverse
