"""Leave-out steps of rows that alone decide some direction, as a level's only row does.

Without such a row an unpenalized fit is not unique, and its Newton step is 0 / 0. The
shortest solution takes its place, which is the limit of a vanishing ridge.
"""

from collections.abc import Callable

import numpy as np

from skwic._typing import FloatArray
from skwic.solvers.design import Design

# From this leverage on, a row's step is mostly the solver's error.
LONE_LEVERAGE = 1 - 1e-7


def settle_lone_rows(
    shift: FloatArray,
    leverage: FloatArray,
    design: Design,
    coefficients: FloatArray,
    solve: Callable[[FloatArray], FloatArray],
) -> FloatArray:
    """Return `shift` with those rows' steps; `solve` applies H⁻¹ to each row."""
    if not len(rows := np.flatnonzero(leverage > LONE_LEVERAGE)):
        return shift
    columns = design.rows(rows)
    change = solve(columns)
    has_intercept = np.ptp(design.predict(np.eye(1, len(coefficients))[0])) < 1e-12
    slopes = slice(int(has_intercept), None)
    length = change[:, slopes] @ coefficients[slopes]
    length /= np.vecdot(change[:, slopes], change[:, slopes]) + 1e-300
    shift[rows] = -length * np.vecdot(columns, change)
    return shift
