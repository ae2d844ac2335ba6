"""A prior on the sizes of a classifier's lines and levels.

Where a few columns all but separate the classes, the marginal likelihood keeps just
those, with log-odds that grow without limit. New rows then meet confident errors.
"""

from typing import NamedTuple, Self

import numpy as np

from skwic._typing import FloatArray
from skwic.splines.log_penalties import Local, PenalizedQuadratic, QuadraticLoss
from skwic.splines.path import SplinePath

# The variance among the terms' log variances, and that of a term's log-odds. On real
# tables the first lowers the mean loss, and the second the worst.
_BETWEEN_TERMS, _OF_A_TERM = 9.0, 10.0


class TermPrior(NamedTuple):
    """-2 log density of the log penalties that `applies` marks.

    A term's effect has the variance ``exp(level - log α)``.
    """

    applies: np.ndarray
    level: FloatArray

    @classmethod
    def of(cls, path: SplinePath, halving: list[FloatArray]) -> Self:
        """Return it, given the log penalties that halve each mode."""
        applies = np.array(
            [
                np.ptp(row[row > 0]) == 0 if row.any() else False
                for row in path.roughness
            ]
        )
        applies[: path.n_given] = False
        information = path.origin.hessian.gram.diagonal()[: path.n_outputs].sum()  # type: ignore[union-attr]
        noise = path.total_weight / np.count_nonzero(path.weight) / information
        level = np.array([np.logaddexp.reduce(own) for own in halving]) + np.log(noise)
        return cls(applies & (path.data.family.classes is not None), level)

    def add_to(self, marginal: Local, log_alpha: FloatArray) -> Local:
        """Return -2 log marginal likelihood plus this prior."""
        if not (applies := self.applies).any():
            return marginal
        log_variance = (self.level - log_alpha) * applies
        spread = (
            np.diag(applies) - np.outer(applies, applies) / applies.sum()
        ) / _BETWEEN_TERMS
        pull, size = spread @ log_variance, applies * np.exp(log_variance) / _OF_A_TERM

        def derivatives() -> tuple[FloatArray, FloatArray]:
            gradient, hessian = marginal.derivatives()
            return gradient - 2 * pull - size, hessian + 2 * spread + np.diag(size)

        return Local(marginal.value + pull @ log_variance + size.sum(), derivatives)

    def posterior(self, loss: QuadraticLoss, log_alpha: FloatArray) -> Local:
        """Return `add_to` for the marginal likelihood of a loss."""
        return self.add_to(PenalizedQuadratic(loss, log_alpha).marginal(), log_alpha)
