"""The fitted curves of one chunk, which can be evaluated anywhere."""

from typing import NamedTuple

import numpy as np

from skwic._blocks import blocks
from skwic._typing import FloatArray, IntArray
from skwic.families.base import Family
from skwic.splines.basis import BSplineBasis
from skwic.splines.batch.gaps import Gaps
from skwic.splines.scale import elapsed
from skwic.splines.smoothing.records import evaluate


class CurveGroup(NamedTuple):
    """Some curves of a chunk that have the same basis.

    Attributes
    ----------
    members : ndarray of shape (g,)
        Their positions in the chunk.
    low, span : ndarray of shape (g, 1), or (1,) if all share them
        The range of x that each unit interval stands for.
    coef : ndarray of shape (g, n_basis)
    """

    members: IntArray
    basis: BSplineBasis
    low: FloatArray
    span: FloatArray
    coef: FloatArray

    def predictor(self, x: FloatArray, block: slice) -> FloatArray:
        """Evaluate a block of the curves at the chunk's x, of shape (n,) or (m, n)."""
        low, span = (a[block] if a.ndim == 2 else a for a in (self.low, self.span))
        unit = ((x[self.members[block]] if x.ndim == 2 else x) - low) / span
        return evaluate(self.basis.design(unit), self.coef[block])


class Curves(NamedTuple):
    """What a result keeps of one chunk.

    Attributes
    ----------
    rows : slice or ndarray of shape (m,)
        The chunk's positions in the batch.
    origin : ndarray of shape (1,) or (m, 1)
        The x from which distances are counted.
    constant : ndarray of shape (m,)
        The value of each constant series, and NaN for the others.
    """

    rows: slice | IntArray
    origin: np.ndarray
    family: type[Family]
    constant: FloatArray
    groups: list[CurveGroup]
    gaps: Gaps | None

    def predict(self, x_new: np.ndarray) -> FloatArray:
        """Return the means (m, n) at points of shape (n,) or (m, n)."""
        means = np.repeat(self.constant[:, None], x_new.shape[-1], axis=1)
        if not means.size or (not self.groups and np.isnan(self.constant).all()):
            return means
        x = elapsed(x_new, self.origin)
        for group in self.groups:
            for block in blocks(len(group.members), means.shape[1]):
                means[group.members[block]] = self.family.link.mean(
                    group.predictor(x, block)
                )
        if self.gaps is not None:
            means[self.gaps.cover(np.arange(len(means))[:, None], x)] = np.nan
        return means
