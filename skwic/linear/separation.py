"""Whether a log loss without a penalty has a finite minimum.

A row's margins are its own logit less each of the others. The classes are separated,
and there is no minimum, exactly if some direction of the coefficients lowers no margin
and raises one (Albert and Anderson, 1984). Newton's method cannot tell by itself: the
slope and the curvature along that direction soon vanish in the rounding of the rest.
"""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from skwic._typing import FloatArray, IntArray
from skwic.solvers.glm import Problem, Solution
from skwic.solvers.hessian import FactorizedHessian, Hessian, factorize

# A predictor's variance times the total weight; past 1e12 where a separated fit stops.
_VAST_VARIANCE = 1e9
# The most coefficients for which a linear program takes no more than seconds. Past
# it, a loss that is flat to rounding in some direction counts as separated.
_MAX_PROGRAM = 300
# A smaller change in a margin counts as none, for rows and coefficients of size 1.
_TIE = 1e-9


def is_separated(problem: Problem, solution: Solution) -> bool:
    """Return whether the classes are separated, given where Newton's method stopped."""
    rows, codes = np.flatnonzero(problem.weight), problem.family.y.astype(np.intp)
    n_classes = int(codes.max()) + 1
    # A loss under log 2 puts a row's class first, so the fit itself is a direction.
    if solution.point.terms.value[rows].max() < 0.5:
        return True
    if solution.converged and _is_pinned(problem, n_classes, solution.hessian):
        return False
    if solution.point.coefficients.size > _MAX_PROGRAM:
        return True
    return _has_direction(problem, rows, codes[rows], n_classes)


def _is_pinned(problem: Problem, n_classes: int, hessian: Hessian) -> bool:
    """Return whether the loss curves in every direction that moves a predictor.

    Along a separating direction, the fall that a step promises is at least about one
    over the variance of some row's predictor, so a converged fit has a vast variance.
    """
    if not isinstance(hessian, FactorizedHessian):
        return True
    design, n_columns = problem.design, problem.design.shape[1]
    if hessian.free is not None:
        plain = factorize(design.gram(1.0 * (problem.weight > 0)), np.zeros(n_columns))
        if len(hessian.factor) < len(plain.factor) * (n_classes - 1):
            return False
    root = hessian.root.reshape(n_columns, -1)
    variance = design.quadratic(root @ root.T)[problem.weight > 0]
    return bool(variance.max() * problem.total_weight < _VAST_VARIANCE)


def _has_direction(
    problem: Problem, rows: IntArray, codes: IntArray, n_classes: int
) -> bool:
    """Maximize the sum of the margins, none below zero, by linear programming.

    Few of the constraints bind, so they are added as they are broken.
    """
    X = _balance(problem.design.rows(rows))
    gain = np.array([X[codes == k].sum(axis=0) for k in range(n_classes)])
    gain = (n_classes * gain - X.sum(axis=0)).ravel()
    direction, every = np.sign(gain), np.arange(len(X))
    is_held = np.zeros((len(X), n_classes), dtype=bool)
    while True:
        logits = X @ direction.reshape(n_classes, -1).T
        margins = logits[every, codes, None] - logits
        shortfall = np.where(is_held, 0.0, -margins)
        rival, worst = shortfall.argmax(axis=1), shortfall.max(axis=1)
        broken = np.argsort(-worst)[: min(2 * len(gain), np.sum(worst > _TIE))]
        if not len(broken):
            return bool(margins.max() > 1e3 * _TIE)
        is_held[broken, rival[broken]] = True
        held, rivals = np.nonzero(is_held)
        falls = _logit_rows(X[held], rivals, n_classes)
        falls -= _logit_rows(X[held], codes[held], n_classes)
        options = {"primal_feasibility_tolerance": _TIE}
        found = linprog(
            -gain, falls, np.zeros(len(held)), bounds=(-1, 1), options=options
        )
        if not found.success:
            return True
        direction = found.x


def _balance(X: FloatArray) -> FloatArray:
    """Rescale columns and then rows in place, which changes the sign of no margin."""
    size = np.abs(X).max(axis=0)
    X /= np.where(size > 0, size, 1.0)
    X /= np.maximum(np.abs(X).max(axis=1, keepdims=True), 1e-300)
    return X


def _logit_rows(X: FloatArray, classes: IntArray, n_classes: int) -> sparse.csr_array:
    """Return the matrix that turns coefficients into one class's logit in each row."""
    n_rows, n_columns = X.shape
    columns = classes[:, None] * n_columns + np.arange(n_columns)
    entries = X.ravel(), columns.ravel(), n_columns * np.arange(n_rows + 1)
    return sparse.csr_array(entries, (n_rows, n_classes * n_columns))
