"""The errors and warnings that skwic defines."""


class CriterionUnavailableError(ValueError):
    """One fit per candidate cannot give a valid score; the message says why.

    A search with ``criterion="auto"`` answers it by cross-validating.
    """


class ScoreMismatchError(CriterionUnavailableError):
    """An estimator's own ``fit`` does not reach the solution that was scored."""


class AllFitsFailedError(ValueError, TypeError):
    """Every candidate failed on a `TypeError`. GridSearchCV raises a `ValueError`."""


class CrossValidationFallbackWarning(UserWarning):
    """The search cross-validated because no information criterion was valid."""


class GridEdgeWarning(UserWarning):
    """The criterion is still falling at the edge of the grid."""


class WeightRegionWarning(UserWarning):
    """A weight function's region holds none of the rows, or all of them."""
