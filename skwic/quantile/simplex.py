"""Edge descent on a dense tableau, for ``Σ wᵢ |rᵢ - zᵢ′δ| - force′δ``.

A vertex passes through as many rows as δ has entries: the basis. Each edge frees one
of them. The steepest edge is followed to its lowest point, a weighted median, and the
row that is met there takes the freed row's place (Barrodale and Roberts, 1973).
"""

import numpy as np
from scipy.linalg import blas

from skwic._typing import FloatArray

# Slopes below this are rounding error, given weights that sum to one.
TOLERANCE = 1e-13
# Most steps pass a few rows, and picking those one by one is cheaper than a sort.
_FEW_ROWS = 6


def build_tableau(
    edges: FloatArray, rows: FloatArray, residual: FloatArray, force: FloatArray
) -> FloatArray:
    """Return how each edge moves each row outside the basis, above their residuals.

    `edges` (k, k) is the inverse of the basis rows, and `rows` has shape (m, k). The
    force and the k coordinates of δ follow as further columns, so the shape is
    (k + 1, m + 1 + k), and the last k entries of the last row hold -δ.
    """
    n_rows, size = rows.shape
    tableau = np.empty((size + 1, n_rows + 1 + size))
    np.matmul(edges.T, rows.T, out=tableau[:size, :n_rows])
    tableau[:size, n_rows] = force @ edges
    tableau[:size, n_rows + 1 :] = edges.T
    tableau[size, :n_rows] = residual
    tableau[size, n_rows:] = 0
    tableau[size, n_rows] = np.inf
    return tableau


def edge_slopes(excess: FloatArray, coordinates: FloatArray) -> FloatArray:
    """Return the fall along each edge, one a row of `coordinates`, per unit of length.

    The design is orthonormal, so this length is also that of the change in the fit.
    """
    return excess / np.sqrt(np.vecdot(coordinates, coordinates))


def descend(
    tableau: FloatArray, weight: FloatArray, basis_weight: FloatArray
) -> tuple[list[tuple[int, int]], bool]:
    """Pivot in place until no edge falls.

    A negative `basis_weight` marks a placeholder, which has to leave the basis.
    Returns the exchanges, as positions in the basis and among the other rows, and
    whether the last edge fell for ever.
    """
    n_rows, size = len(weight), len(basis_weight)
    moves, residual = tableau[:size], tableau[size]
    coordinates = moves[:, -size:]
    weight = np.concatenate([weight, [1.0], np.zeros(size)])
    exchanges: list[tuple[int, int]] = []
    for _ in range(50 * (size + 5)):
        pull = moves.dot(np.copysign(weight, residual))
        excess = abs(pull) - basis_weight
        slope = edge_slopes(excess, coordinates)
        edge = int(slope.argmax())
        if slope.item(edge) <= TOLERANCE:
            break
        move = moves[edge, :n_rows] if pull.item(edge) > 0 else -moves[edge, :n_rows]
        row = _lowest_point(move, residual[:n_rows], weight, excess.item(edge) / 2)
        if row is None:
            return exchanges, True
        _exchange(tableau, edge, row)
        freed = max(basis_weight.item(edge), 0.0)
        basis_weight[edge], weight[row] = weight.item(row), freed
        exchanges.append((edge, row))
    return exchanges, False


def _lowest_point(
    move: FloatArray, residual: FloatArray, weight: FloatArray, needed: float
) -> int | None:
    """Return the row at which those that were passed have used up the slope."""
    nearness = move / residual
    for _ in range(min(_FEW_ROWS, len(move))):
        row = int(nearness.argmax())
        if nearness.item(row) <= 0:
            return None
        needed -= weight.item(row) * abs(move.item(row))
        if needed <= 0:
            return row
        nearness[row] = 0
    ahead = (nearness > 0).nonzero()[0]
    ahead = ahead[nearness[ahead].argsort()[::-1]]
    position = abs(move * weight[: len(move)])[ahead].cumsum().searchsorted(needed)
    return int(ahead[position]) if position < len(ahead) else None


def _exchange(tableau: FloatArray, edge: int, row: int) -> None:
    """Swap a row into the basis; the freed one takes its column."""
    pivot = tableau.item(edge, row)
    column = tableau[:, row].copy()
    tableau[:, row] = 0
    tableau[edge, row] = 1
    scaled = tableau[edge] / pivot
    blas.dger(-1.0, scaled, column, 1, 1, tableau.T, True, True, True)
    tableau[edge] = scaled
