"""The default criterion: the weighted IC with a finite-sample correction."""

from skwic.criteria.corrected import expansion, squares, vertex
from skwic.criteria.focus import CriterionValue, Focus
from skwic.fit import Fit


def ic_corrected(fit: Fit, focus: Focus) -> CriterionValue:
    """Estimate twice the weighted loss of new rows, by the best part that `fit` has."""
    if (value := fit.score_default(focus)) is not None:
        return value
    if fit.vertex is not None:
        return vertex.corrected(fit, focus)
    if fit.squares is not None:
        return squares.corrected(fit, focus)
    return expansion.corrected(fit, focus)
