"""Weight functions at rows that were not observed, for models whose outcome is X."""

import numpy as np

from skwic._typing import Data, FloatArray
from skwic.exceptions import CriterionUnavailableError
from skwic.fit.row_weight import RowWeight


def like(template: Data, values: FloatArray) -> Data:
    """Return the matrix `values` as a data frame if `template` is one."""
    if hasattr(template, "iloc") and template.ndim == 2:
        index = template.index if len(template) == len(values) else None
        return type(template)(values, index=index, columns=template.columns)
    if hasattr(template, "with_columns"):
        return type(template)(values, schema=template.columns, orient="row")
    return values


def weigh_outcomes(weight: RowWeight, X: FloatArray) -> FloatArray:
    """Return the product of the weight's functions at other rows, given as X alone.

    A function that was shown a y gets the first column as y. Outcomes that it was not
    written for, as ``sqrt(y)`` was not for a negative y, have no weight.
    """
    product = np.ones(len(X))
    for function, seen_X, seen_y in weight.functions:
        y = None if seen_y is None else X[:, 0]
        try:
            with np.errstate(all="ignore"):
                factor = np.asarray(function(like(seen_X, X), y), dtype=float)
            product *= np.where((factor > 0) & (factor < np.inf), factor, 0)
        except (LookupError, ValueError) as error:
            raise CriterionUnavailableError(
                f"the weight function fails, with {error!r}, at other rows than those "
                "observed; give fixed weights as an array"
            ) from error
    return product
