"""Rules for the mean of a weight function, which may jump, under a fitted law.

On the unit interval and square the function is taken as constant on the cells of a
grid whose lines are moved onto its jumps, so that step functions come out exact.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from skwic._typing import FloatArray
from skwic.fit.row_weight import find_jumps

Surface: TypeAlias = Callable[[FloatArray, FloatArray], FloatArray]

_MAX_COUNTS = 5000


class Rule(NamedTuple):
    """Nodes, along the last axis, and the coefficient of a function's value at each."""

    nodes: np.ndarray
    coefficients: FloatArray


def unit_interval_mean(function: Callable[[FloatArray], FloatArray]) -> float:
    """Return the integral over (0, 1) of a function that maps a vector to a vector."""
    nodes = unit_nodes(1000)
    values = function(nodes)
    edges = _cell_edges(lambda u, _: function(u), nodes, values[:, None])
    return float(values @ np.diff(edges, prepend=0))


def unit_square_rule(function: Surface) -> Rule:
    """Return the rule that, applied to a distribution function, gives a mean.

    The mean is that of ``function(u, v)``. The rule comes from summation by parts, so
    for a function of rectangles its nodes are their corners alone.
    """
    nodes = unit_nodes(100)
    u, v = np.meshgrid(nodes, nodes, indexing="ij")
    values = function(u.ravel(), v.ravel()).reshape(u.shape)
    u_edges = _cell_edges(function, nodes, values)
    v_edges = _cell_edges(lambda v, u: function(u, v), nodes, values.T)
    coefficients = np.diff(np.diff(values, axis=0, append=0), axis=1, append=0)
    i, j = np.nonzero(coefficients)
    return Rule(np.array([u_edges[i], v_edges[j]]), coefficients[i, j])


def unit_nodes(density: int) -> FloatArray:
    """Return `density` nodes to the unit length, and ever closer ones in the tails."""
    tail = np.geomspace(1e-7, 0.02, density // 5, endpoint=False)
    middle = np.linspace(0.02, 0.98, round(0.96 * density) + 1)
    return np.concatenate([tail, middle, 1 - tail[::-1]])


def _cell_edges(function: Surface, nodes: FloatArray, values: FloatArray) -> FloatArray:
    """Return each cell's upper edge in u: at a jump if there is one, else halfway."""
    edges = np.append((nodes[:-1] + nodes[1:]) / 2, 1.0)
    changes = np.abs(np.diff(values, axis=0))
    # A slanted border jumps elsewhere on each line, so halfway serves it better.
    n_lines = np.count_nonzero(changes, axis=1)
    (cells,) = np.nonzero(n_lines > values.shape[1] // 20)
    if not len(cells):
        return edges
    line = nodes[changes[cells].argmax(axis=1)]
    place, is_jump = find_jumps(
        lambda u: function(u, line), nodes[cells], nodes[cells + 1]
    )
    edges[cells[is_jump]] = place[is_jump]
    return edges


def is_discrete(outcome: np.ndarray) -> bool:
    """Return whether the outcomes are labels or whole numbers."""
    return outcome.dtype.kind != "f" or bool(np.all(outcome == np.round(outcome)))


def support_rules(outcome: np.ndarray, breaks: Sequence[float]) -> Iterator[Rule]:
    """Yield rules for ever wider guesses at the support of the observed outcomes.

    The right one sums a density to 1. No cell straddles one of the `breaks`.
    """
    seen = np.unique(outcome)
    if is_discrete(seen) and len(seen) <= _MAX_COUNTS:
        yield Rule(seen, np.ones(len(seen)))
    if seen.dtype.kind not in "iuf":
        return
    low, high = float(seen[0]), float(seen[-1])
    if is_discrete(seen) and low >= 0 and 3 * high + 30 <= _MAX_COUNTS:
        for first in (0, 1):
            counts = np.arange(first, 3 * high + 30).astype(np.result_type(seen, int))
            yield Rule(counts, np.ones(len(counts)))
    body = np.r_[np.quantile(seen, np.linspace(0, 1, 96)), np.linspace(low, high, 96)]
    tail = (high - low) * np.geomspace(3e-3, 1e3, 32)
    inward = np.append(0.5 ** np.arange(1, 30), 0)
    if low >= 0 and high <= 1:
        yield _gauss_rule(np.r_[low * inward, body, 1 - (1 - high) * inward], breaks)
    if low >= 0:
        yield _gauss_rule(np.r_[low * inward, body, high + tail], breaks)
    yield _gauss_rule(np.r_[low - tail, body, high + tail], breaks)


def _gauss_rule(edges: FloatArray, breaks: Sequence[float]) -> Rule:
    """Return the two-point Gauss rule on each cell."""
    edges = np.union1d(edges, np.clip(breaks, edges.min(), edges.max()))
    half = np.diff(edges) / 2
    nodes = edges[:-1] + half * (1 + np.array([[-1], [1]]) / np.sqrt(3))
    return Rule(nodes.ravel(), np.tile(half, 2))
