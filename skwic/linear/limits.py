"""The sizes of problem beyond which cross-validation is the better tool."""

from typing import Any

import numpy as np
from scipy import sparse

from skwic._typing import FloatArray
from skwic.exceptions import CriterionUnavailableError
from skwic.solvers.hessian import MANY_OUTPUTS, MAX_COEFFICIENTS

_ALWAYS_FACTORIZED = 1500
# Cubed sizes per stored entry at which factorizing takes thrice the time of five folds.
_FOLD_COST = 3e4
# The size at which one fit of many classes takes about as long as five folds.
_MAX_WITH_MANY_OUTPUTS = 750


def check_size(X: Any, n_outputs: int = 1) -> None:
    """Refuse a problem that is too large to factorize, in its smaller dimension."""
    size = (min(X.shape) + 1) * n_outputs
    if size > MAX_COEFFICIENTS:
        raise CriterionUnavailableError(
            f"the problem has {size} free coefficients, more than the "
            f"{MAX_COEFFICIENTS} that can be factorized"
        )
    if n_outputs > MANY_OUTPUTS and size > _MAX_WITH_MANY_OUTPUTS:
        raise CriterionUnavailableError(
            "there are so many classes that folds are faster than factorizing for "
            f"{size} coefficients"
        )
    # A factorization is dense, and folds of an iterative solver cost only the entries.
    work = sparse.issparse(X) and X.nnz + X.shape[1] * n_outputs
    if work and size > _ALWAYS_FACTORIZED and size**3 > _FOLD_COST * work:
        raise CriterionUnavailableError(
            f"X is so sparse that folds are faster than factorizing for {size} "
            "coefficients"
        )


def check_rows_per_column(X: Any, weight: FloatArray, least: int, name: str) -> None:
    """Refuse data on which a fit with kinks is too unstable to expand."""
    n_rows, n_columns = np.count_nonzero(weight), X.shape[1]
    if n_rows < least * n_columns:
        raise CriterionUnavailableError(
            f"with {name} and {n_columns} columns, one fit cannot be judged "
            f"on fewer than {least * n_columns} rows, and there are {n_rows}"
        )
