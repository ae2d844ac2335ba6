"""Maximum likelihood on a box, from function values alone.

Newton's method runs on the parameters that are off their bounds, and starts again
whenever one reaches a bound, can leave it, or proves redundant. A result counts as
converged only if the objective is quadratic around it, or has a proper kink there.
"""

from math import inf, sqrt
from typing import Literal, NamedTuple

import numpy as np
from scipy import linalg

from skwic._typing import BoolArray, FloatArray
from skwic.solvers.differences import (
    NEGLIGIBLE,
    STEP_SIZE,
    Objective,
    axis_steps,
    differentiate,
    rounding_level,
)
from skwic.solvers.nonsmooth import is_smooth, settle_kink

_MAX_ITER = 200
# On Newton's decrement g′H⁻¹g. One more step follows, which squares the error.
_TOLERANCE = 1e-10
# 1, 1/2, 1/8, 1/64, ...: a step from a flat region can be too long by many orders.
_STEP_LENGTHS = 0.5 ** np.cumsum(np.arange(10))


class Minimum(NamedTuple):
    """The result of `minimize`.

    Attributes
    ----------
    point : ndarray of shape (n_parameters,)
    steps : ndarray of shape (n_parameters, n_free)
        Steps for `differentiate` at `point`. They span the directions that the data
        determine: parameters on a bound and redundant combinations are left out.
    n_iter : int
    converged : bool
    """

    point: FloatArray
    steps: FloatArray
    n_iter: int
    converged: bool


class _Run(NamedTuple):
    """Where Newton's method stopped, and why. If "flat", `steps` are the flat ones."""

    point: FloatArray
    steps: FloatArray
    n_iter: int
    state: Literal["converged", "stalled", "bound", "flat"]


def minimize(objective: Objective, start: FloatArray) -> Minimum:
    """Find a local minimum from `start`, where the objective must be finite."""
    with np.errstate(all="ignore"):
        point, steps, n_iter, state = _descend(objective, objective.clip(start))
        if state == "converged" and is_smooth(objective, point, steps):
            return Minimum(point, steps, n_iter, True)
        if n_iter < _MAX_ITER and (kink := settle_kink(objective, point, steps)):
            return Minimum(*kink, n_iter, True)
    return Minimum(point, steps, n_iter, False)


def _descend(objective: Objective, point: FloatArray) -> _Run:
    """Run Newton's method until the set of parameters that are held settles."""
    n_iter, is_redundant = 0, np.zeros(len(point), dtype=bool)
    while True:
        centre = objective.terms(point)
        lengths = axis_steps(objective, point, centre) * ~is_redundant
        (free,) = np.nonzero(lengths)
        steps = np.diag(lengths)[:, free]
        run = _newton(objective, point, centre, steps, _MAX_ITER - n_iter)
        n_iter += run.n_iter
        if n_iter >= _MAX_ITER:
            return run._replace(n_iter=n_iter)
        if run.state == "flat":
            # After a move, the steps may just be out of date.
            if run.point is point:
                _, order = linalg.qr(
                    run.steps[free].T / lengths[free], mode="r", pivoting=True
                )
                is_redundant[free[order[: run.steps.shape[1]]]] = True
            point = run.point
            continue
        following = (
            run.point
            if run.state == "bound"
            else _release(objective, run.point, lengths == 0)
        )
        if following is None:
            return run._replace(n_iter=n_iter)
        point, is_redundant[:] = following, False


def _newton(
    objective: Objective,
    point: FloatArray,
    centre: FloatArray,
    steps: FloatArray,
    max_iter: int,
) -> _Run:
    """Iterate in the span of `steps`, which are whitened along the way."""
    moving, n_flat = steps.any(axis=1), 0
    if not moving.any():
        return _Run(point, steps, 1, "converged")
    for n_iter in range(1, max_iter + 1):
        value = float(objective.weight @ centre)
        level = rounding_level(value)
        if (survey := _survey(objective, point, centre, steps, level)) is None:
            steps, n_flat = steps / 10, 0
            continue
        move, decrement, turned, sizes = survey
        whitened = turned / np.sqrt(np.clip(sizes, 1e-6, 1e6))
        steps = objective.shorten(point, whitened)
        if n_flat := (n_flat + 1) * (sizes[0] < NEGLIGIBLE):
            # Rounding would decide a move. Look again with steps 1,000 times as long.
            if n_flat == 3:
                return _Run(point, turned[:, sizes < NEGLIGIBLE], n_iter, "flat")
            continue
        growth = np.abs(steps).max(axis=0) / np.abs(turned).max(axis=0)
        is_settled = growth.max() < 10 and sizes[-1] < 100
        if decrement < _TOLERANCE * level:
            if is_settled:
                return _Run(objective.clip(point + move), steps, n_iter, "converged")
        elif found := _line_search(objective, point, move, value, decrement):
            point, centre = found
            if not objective.room(point)[moving].all():
                return _Run(point, steps, n_iter, "bound")
            steps = objective.shorten(point, whitened)
        elif is_settled:
            break
    return _Run(point, steps, n_iter, "stalled")


def _survey(
    objective: Objective,
    point: FloatArray,
    centre: FloatArray,
    steps: FloatArray,
    level: float,
) -> tuple[FloatArray, float, FloatArray, FloatArray] | None:
    """Return Newton's move and decrement, and uncorrelated steps with their sizes.

    A size of 1 is the aim. None means that a step left the function's domain.
    """
    weight = objective.weight
    slopes, hessian = differentiate(objective.terms, point, steps, weight, centre)
    spread = (slopes.T * weight) @ slopes / level
    if not np.isfinite(hessian + spread).all():
        return None
    direction, decrement, absolute = _direction(weight @ slopes, hessian, level)
    sizes, rotation = np.linalg.eigh((absolute + spread) / (STEP_SIZE * level))
    return steps @ direction, decrement, steps @ rotation, sizes


def _direction(
    gradient: FloatArray, hessian: FloatArray, level: float
) -> tuple[FloatArray, float, FloatArray]:
    """Return Newton's direction and decrement under the matrix |H|, and that matrix."""
    values, vectors = np.linalg.eigh(hessian)
    slope, bend = gradient @ vectors, np.abs(values)
    floor = NEGLIGIBLE * STEP_SIZE * level
    length = -slope / np.maximum(bend, floor)
    if values[0] < -100 * floor:
        # A saddle point has no slope to lead away from it.
        length[0] = np.copysign(max(abs(length[0]), 0.01 / sqrt(bend[0])), length[0])
    decrement = float(length**2 @ np.maximum(bend, floor))
    return vectors @ length, decrement, (vectors * bend) @ vectors.T


def _line_search(
    objective: Objective,
    point: FloatArray,
    move: FloatArray,
    value: float,
    decrement: float,
) -> tuple[FloatArray, FloatArray] | None:
    """Return a lower point along `move` with its terms, or None."""
    wall = np.where(move > 0, objective.upper, objective.lower)
    # Slightly past the first bound, so that rounding cannot stop short of it.
    limit = np.min((wall - point) / move, where=move != 0, initial=inf) * (1 + 1e-9)

    def visit(length: float) -> tuple[float, tuple[FloatArray, FloatArray]]:
        trial = objective.clip(point + length * move)
        terms = objective.terms(trial)
        total = float(objective.weight @ terms)
        return total if np.isfinite(total) else inf, (trial, terms)

    for length in _STEP_LENGTHS * min(1.0, limit):
        best, found = visit(length)
        if best < value - 1e-4 * length * decrement:
            break
    else:
        return None
    # A fall well beyond the quadratic's means that the objective is flattening out.
    while 1 <= length < min(limit, 1e6) and value - best > 0.6 * decrement:
        length = min(2 * length, limit)
        further, candidate = visit(length)
        if further >= best:
            break
        best, found = further, candidate
    return found


def _release(
    objective: Objective, point: FloatArray, held: BoolArray
) -> FloatArray | None:
    """Return a lower point that moves one of the `held` parameters, or None."""
    if not held.any():
        return None
    centre = objective.terms(point)
    level = rounding_level(float(objective.weight @ centre))
    inward = np.where(objective.upper + objective.lower > 2 * point, 1.0, -1.0)
    moves = np.diag(inward * np.maximum(np.abs(point), 1.0))[held]
    if len(moves) > 1:
        # Factors of a product that all start at zero have no effect one at a time.
        together = moves.sum(axis=0)
        moves = np.vstack([moves, together, together - 2 * moves[0]])
    for move in moves:
        for length in 0.03 ** np.arange(1, 12):
            trial = objective.clip(point + length * move)
            change = objective.terms(trial) - centre
            if -inf < objective.weight @ change < -_TOLERANCE * level:
                return trial
            if objective.weight @ change**2 < 0.1 * STEP_SIZE:
                break
    return None
