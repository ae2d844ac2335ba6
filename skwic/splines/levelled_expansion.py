"""The expansion of an additive fit with many levels, at linear cost in them."""

from collections.abc import Iterator
from functools import partial
from typing import cast

import numpy as np

from skwic._typing import FloatArray, IntArray
from skwic.fit.expansion import Units, equal_groups
from skwic.linear.glm import GLMExpansion
from skwic.solvers.hessian import ArrowHessian
from skwic.splines.additive_design import LevelledDesign


class LevelledExpansion(GLMExpansion):
    """Two rows are linked by the other unknowns, and by a level that they share."""

    hessian: ArrowHessian

    def amend(
        self,
        shift: FloatArray,
        weight: FloatArray,
        groups: IntArray | None,
        refine: bool,
    ) -> FloatArray:
        # Shrinkage keeps a level's steps short.
        return shift

    def units(self, groups: IntArray | None) -> Iterator[Units]:
        if groups is None:
            yield from super().units(groups)
            return
        design, arrow = cast(LevelledDesign, self._problem.design), self.hessian.matrix
        for members in equal_groups(groups, len(arrow.head)):
            rows = members.ravel()
            level, is_known = design.level[rows], design.is_known[rows]
            centred = design.head.rows(rows) - is_known[:, None] * arrow.loading[level]
            root = (centred @ self.hessian.root).reshape(*members.shape, -1)
            _, cell = np.unique(
                groups[rows] * design.n_levels + level, return_inverse=True
            )
            own = is_known / np.sqrt(arrow.tail[level])
            yield members, partial(self._reach, root, cell, own)

    def _reach(
        self, root: FloatArray, cell: IntArray, own: FloatArray, force: FloatArray
    ) -> FloatArray:
        by_level = own * np.bincount(cell, own * force.ravel())[cell]
        return self.scale * (root @ (root.mT @ force) + by_level.reshape(force.shape))
