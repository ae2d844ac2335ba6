"""Rows in the order of some coordinate."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from skwic._typing import BoolArray, FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class Places:
    """Each present row's rank among the distinct coordinates of its series.

    Tied rows share a place, so their own order never matters.

    Attributes
    ----------
    rank, present : ndarray of shape (n,), or (m, n) for series that differ in them
    """

    rank: IntArray
    present: BoolArray

    @classmethod
    def of(cls, x: np.ndarray, present: BoolArray) -> Self:
        """Rank finite coordinates that have the shape of `present`."""
        if (x[..., 1:] > x[..., :-1]).all():
            return cls((present.cumsum(axis=-1) - 1).clip(0), present)
        order = np.argsort(np.where(present, x, x.max()), axis=-1)
        x = np.take_along_axis(np.where(present, x, x.max()), order, -1)
        ranks, rank = np.zeros((2, *x.shape), np.intp)
        np.cumsum(x[..., 1:] != x[..., :-1], axis=-1, out=ranks[..., 1:])
        np.put_along_axis(rank, order, ranks, -1)
        return cls(rank * present, present)

    @classmethod
    def of_rows(cls, columns: Sequence[np.ndarray], present: BoolArray) -> Self:
        """Rank rows as they come. Copies of the row before share its place."""
        is_new = np.any([column[1:] != column[:-1] for column in columns], axis=0)
        return cls.of(np.append(0, is_new.cumsum()), present)

    @cached_property
    def length(self) -> IntArray:
        """The number of places, shape () or (m,)."""
        return self.rank.max(axis=-1) + 1

    @cached_property
    def count(self) -> FloatArray:
        """The rows in each place, shape (length,) or (m, the longest length)."""
        return self.total(np.ones(self.rank.shape))

    def total(self, values: FloatArray) -> FloatArray:
        """Add up values (..., n) in each place, and pad shorter series with zeros."""
        width = int(self.length.max())
        if self.rank.ndim == 1 and width == len(self.rank) and self._is_ordered:
            return values
        leading = values.shape[:-1]
        starts = width * np.arange(np.prod(leading, dtype=int)).reshape(*leading, 1)
        kept = np.where(self.present, values, 0.0).ravel()
        sums = np.bincount((self.rank + starts).ravel(), kept, width * starts.size)
        return sums.reshape(*leading, width)

    def gather(self, values: FloatArray) -> FloatArray:
        """Return `total`, scaled so that independent rows keep their variance."""
        if (self.length == self.present.sum(axis=-1)).all():
            return self.total(values)
        return self.total(values) / np.sqrt(self.count.clip(1))

    def scatter(self, values: FloatArray) -> FloatArray:
        """Return the transpose of `gather`, for places that all series share."""
        return (values / np.sqrt(self.count))[..., self.rank] * self.present

    @cached_property
    def _is_ordered(self) -> bool:
        return bool((self.rank[1:] > self.rank[:-1]).all())
