"""Minima at which the objective has no second derivative, such as a Laplace median.

Tiny steps see a kink as enormous curvature or as none. Steps that span a few standard
errors average over the nearby kinks and recover the curvature of the expected loss.
"""

from math import sqrt

import numpy as np
from scipy import optimize

from skwic._typing import FloatArray
from skwic.solvers.differences import STEP_SIZE, Objective, differentiate

# The simplex method is not reliable with more parameters.
_MAX_PARAMETERS = 8


def is_smooth(objective: Objective, point: FloatArray, steps: FloatArray) -> bool:
    """Return whether the curvature is positive and the same at a third of each step."""
    centre, weight = objective.terms(point), objective.weight

    def bend(move: FloatArray) -> FloatArray:
        return differentiate(objective.terms, point, move, centre=centre).curvature[
            :, 0, 0
        ]

    for move in steps.T[:, :, None]:
        wide, narrow = bend(move), 9 * bend(move / 3)
        is_steady = weight @ np.abs(wide - narrow) < 0.1 * (weight @ np.abs(wide))
        if not (is_steady and weight @ wide > 1e-6 * STEP_SIZE):
            return False
    return True


def settle_kink(
    objective: Objective, point: FloatArray, steps: FloatArray
) -> tuple[FloatArray, FloatArray] | None:
    """Return the minimum near `point` and wide steps for it, if there is one."""
    if not 0 < steps.shape[1] <= _MAX_PARAMETERS:
        return None
    weight = objective.weight
    slopes = differentiate(objective.terms, point, steps, weight).gradient
    spread = (slopes.T * weight) @ slopes
    if not np.isfinite(spread).all():
        return None
    values, vectors = np.linalg.eigh(spread)
    if values[0] <= 0:
        return None
    width = min(0.5, 2 * sqrt(weight @ weight))
    wide = steps @ vectors * (width / np.sqrt(values))
    for _ in range(2):  # A simplex can collapse along a kink; a new one moves on.
        point = _simplex(objective, point, wide)
    wide = objective.shorten(point, wide)
    slopes, hessian = differentiate(objective.terms, point, wide, weight)
    if not np.isfinite(hessian).all():
        return None
    # Near a true minimum the curvature is of the order of the slopes' variance. Where
    # the likelihood rises for ever, the two differ by many orders.
    ratios = np.linalg.eigvalsh(hessian) / width**2
    return (point, wide) if ratios[0] > 0.02 and ratios[-1] < 50 else None


def _simplex(objective: Objective, point: FloatArray, steps: FloatArray) -> FloatArray:
    n_steps = steps.shape[1]
    corners = np.vstack([np.zeros(n_steps), np.eye(n_steps)])
    found = optimize.minimize(
        lambda z: objective(objective.clip(point + steps @ z)),
        corners[0],
        method="Nelder-Mead",
        options={"initial_simplex": corners, "xatol": 1e-6, "fatol": 1e-10},
    )
    return objective.clip(point + steps @ found.x)
