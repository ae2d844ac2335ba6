"""How far a table's φ-divergence falls short of that of a new table.

With n observations and q parameters the shortfall is 2q + c/n + O(1/n²).
"""

from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Any

import numpy as np
from scipy.linalg import orth
from sklearn.utils import check_random_state, gen_batches

from skwic._typing import FloatArray
from skwic.tables.divergence import Divergence
from skwic.tables.table import Table

MAX_JACOBIAN_SIZE = 5_000_000
MAX_SECOND_ORDER_CELLS = 10_000

# A fit that leaves a cell empty has an infinite bias, so the corrections put half an
# observation in any cell whose fitted count is below this.
EMPTY = 1e-3


def statistic(
    divergence: Divergence, counts: FloatArray, expected: FloatArray, weight: FloatArray
) -> float:
    """Return 2 Σ w · expected · φ(counts / expected)."""
    return 2 * float(weight @ np.where(weight, divergence.terms(counts, expected), 0))


def first_order(table: Table, edf: float, weight: FloatArray) -> float:
    """Return 2 Σ wₖhₖ, where the leverages h sum to q."""
    return 2 * float(weight @ (_tangent_basis(table, edf, _filled(table)) ** 2).sum(1))


def saturated(table: Table, edf: float, divergence: Divergence) -> float:
    """Return the saturated model's c/n, times (q / (K − 1))²."""
    n_cells = len(table.counts)
    reciprocals = float(np.sum(1 / _filled(table)))
    # For a power divergence this is λ(λ + 1).
    shape = divergence.fourth + 4 * divergence.third + 2
    c = reciprocals - n_cells + shape * (reciprocals - 2 * n_cells + 1)
    return (edf / max(n_cells - 1, 1)) ** 2 * c / table.counts.sum()


def second_order(table: Table, edf: float, divergence: Divergence) -> float:
    """Return c/n for a saturated model, or a log-linear maximum-likelihood fit."""
    if edf == len(table.counts) - 1:
        return saturated(table, edf, divergence)
    if not table.is_canonical:
        raise ValueError(
            "correction='second_order' has a closed form only for LogLinear with "
            "power=0 and for saturated models. Use correction='bootstrap'."
        )
    if len(table.counts) > MAX_SECOND_ORDER_CELLS:
        raise ValueError(
            f"correction='second_order' takes up to {MAX_SECOND_ORDER_CELLS:,} cells; "
            f"got {len(table.counts):,}. Use correction='saturated' or None."
        )
    probabilities = _filled(table)
    # G = ZZ′, where Z is the design, centred and whitened under π.
    Z = _tangent_basis(table, edf, probabilities) / np.sqrt(probabilities)[:, None]
    g = np.einsum("kq,kq->k", Z, Z)
    cubes = 0.0
    for rows in gen_batches(len(Z), 256):
        G = Z[rows] @ Z.T
        cubes += probabilities[rows] @ (G * G * G) @ probabilities
    skewness = (probabilities * g) @ Z
    c_zero = cubes + skewness @ skewness - probabilities @ g**2 + edf * (edf + 2)
    # c is linear in φ‴(1) and φ⁗(1); for a power divergence these are λ and λ².
    linear = divergence.third + 1
    square = divergence.fourth + 3 * divergence.third + 1
    c = (1 + linear) * c_zero - linear * edf + square * (g.sum() - edf)
    return c / table.counts.sum()


def bootstrap(
    table: Table,
    edf: float,
    divergence: Divergence,
    weight: FloatArray,
    n_resamples: int,
    random_state: Any,
) -> float:
    """Return the shortfall beyond its first-order term, on tables from the fit.

    Each table's fit is scored on that table and on the next. The same difference for a
    linearized fit and a quadratic φ has the first-order term as its exact mean, so
    subtracting it removes that term and most of the noise.
    """
    total = max(round(table.counts.sum()), 1)
    root = np.sqrt(table.probabilities)
    basis = _tangent_basis(table, edf, table.probabilities)
    mean = total * table.probabilities
    scale = np.divide(1, root, out=np.zeros_like(root), where=root > 0)
    draws = _refits(table, total, n_resamples, random_state)
    first, excess = next(draws), 0.0
    # Closing the cycle cancels the terms that depend on one table alone.
    for (counts, expected), (new, _) in pairwise(chain([first], draws, [first])):
        divergence.check_empty(counts)
        filled = np.where((expected < EMPTY) & (new > 0), 0.5, expected)
        excess += statistic(divergence, new, filled, weight)
        excess -= statistic(divergence, counts, expected, weight)
        shift = basis @ ((counts - mean) * scale @ basis)
        excess -= 2 * (weight * (counts - new) * scale) @ shift / total
    return excess / n_resamples


def _refits(
    table: Table, total: int, n_resamples: int, random_state: Any
) -> Iterator[tuple[FloatArray, FloatArray]]:
    """Yield tables from the fit whose own fits converge, with their expected counts."""
    generator, n_fitted = check_random_state(random_state), 0
    for _ in range(2 * n_resamples):
        counts = generator.multinomial(total, table.probabilities).astype(float)
        if (probabilities := table.refit(counts)) is not None:
            yield counts, total * probabilities
            if (n_fitted := n_fitted + 1) == n_resamples:
                return
    raise ValueError(
        "The fit did not converge on most of the bootstrap's tables. Use another "
        "correction, or merge sparse levels."
    )


def _filled(table: Table) -> FloatArray:
    expected = table.counts.sum() * table.probabilities
    expected[expected < EMPTY] = 0.5
    return expected / expected.sum()


def _tangent_basis(table: Table, edf: float, probabilities: FloatArray) -> FloatArray:
    """Return an orthonormal basis of the directions in which θ moves √π."""
    if len(probabilities) * edf > MAX_JACOBIAN_SIZE:
        raise ValueError(
            "This correction, like score_weight, needs cells times parameters to be at "
            f"most {MAX_JACOBIAN_SIZE:,}; got {len(probabilities):,} × {edf:g}. Use "
            "correction='saturated' or None, without score_weight."
        )
    jacobian = table.jacobian()
    centred = jacobian - probabilities @ jacobian
    return orth(np.sqrt(probabilities)[:, None] * centred, rcond=1e-7)[:, : int(edf)]
