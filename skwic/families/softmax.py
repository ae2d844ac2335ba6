"""The curvature of a softmax, ``diag(p) - pp′`` in each row, kept as p alone."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from skwic._typing import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class SoftmaxCurvature:
    """The matrices ``wᵢ B (diag(pᵢ) - pᵢpᵢ′) B′``, one for each row.

    Attributes
    ----------
    probability : ndarray of shape (n, n_classes)
        p.
    contrasts : ndarray of shape (K, n_classes)
        B, which turns a predictor into logits.
    weight : ndarray of shape (n,)
        w.
    """

    probability: FloatArray
    contrasts: FloatArray
    weight: FloatArray

    def weighted(self, weight: FloatArray) -> "SoftmaxCurvature":
        """Return the curvature under these weights."""
        return replace(self, weight=weight)

    def take(self, rows: IntArray | slice) -> "SoftmaxCurvature":
        """Return the curvature of some rows."""
        return replace(
            self, probability=self.probability[rows], weight=self.weight[rows]
        )

    @cached_property
    def _by_row(self) -> FloatArray:
        return np.ascontiguousarray(self.probability)

    def bend_logits(self, logits: FloatArray) -> FloatArray:
        """Return ``wᵢ (diag(pᵢ) - pᵢpᵢ′) logitsᵢ``, shape (n, n_classes)."""
        bent = logits - np.einsum("ik,ik->i", self._by_row, logits)[:, None]
        bent *= self._by_row
        bent *= self.weight[:, None]
        return bent

    def bend(self, vectors: FloatArray) -> FloatArray:
        """Return each row's matrix times its vector, shape (n, K)."""
        return self.bend_logits(vectors @ self.contrasts) @ self.contrasts.T

    def trace(self) -> FloatArray:
        """Return each row's trace, for contrasts that keep the length of a change."""
        probability = self.probability
        return self.weight * np.einsum("ik,ik->i", probability, 1 - probability)

    def toarray(self) -> FloatArray:
        """Return the matrices themselves, shape (n, K, K)."""
        probability = self.probability.T
        pairs = np.multiply(probability[:, None], probability * self.weight, order="C")
        return np.ascontiguousarray(self.from_pairs(pairs).transpose(2, 0, 1))

    def from_pairs(self, pairs: FloatArray) -> FloatArray:
        """Turn m sums of ``pⱼpₖ``, which are overwritten, into curvatures (K, K, m)."""
        # Each row of diag(p) - pp′ sums to zero, which gives p(1 - p) without the
        # cancellation that a certain class would bring.
        n_classes = len(pairs)
        diagonal = pairs.reshape(n_classes**2, -1)[:: n_classes + 1]
        diagonal[:] = 0.0
        diagonal -= pairs.sum(axis=1).reshape(diagonal.shape)
        half = -self.contrasts @ pairs.reshape(n_classes, -1)
        return self.contrasts @ half.reshape(*self.contrasts.shape, -1)
