"""The one search for a curve's penalty, on any stack of series."""

from abc import ABC, abstractmethod

import numpy as np

from skwic._typing import FloatArray
from skwic.splines.smoothing.records import Smooths

_WINDOW = np.arange(-2, 3)
_TO_POLYNOMIAL = np.linalg.inv(np.vander(_WINDOW, increasing=True))


class Stack(ABC):
    """m series on one kind of basis, which can be fitted and scored at any penalty.

    Arrays have leading axes (..., m) of the stack's own choosing.

    Attributes
    ----------
    nodes : ndarray of shape (a,)
        Evenly spaced places from 1 towards -1, as many as the fits' cost allows.
    """

    nodes: FloatArray

    @abstractmethod
    def alpha_at(self, nodes: FloatArray) -> FloatArray:
        """Return the penalties at some places, which cover all that matter."""

    @abstractmethod
    def scan(self, alphas: FloatArray) -> FloatArray:
        """Return each series' criterion at falling penalties: shape (..., m, a)."""

    @abstractmethod
    def score(self, alpha: FloatArray) -> FloatArray:
        """Return each series' criterion at its own penalty, both of shape (..., m)."""

    @abstractmethod
    def finish(self, alpha: FloatArray, ic: FloatArray) -> Smooths:
        """Return the curves at these penalties, whose criteria are known."""


def choose_penalty(stack: Stack, alphas: FloatArray | None) -> Smooths:
    """Return each series' best curve among falling `alphas`, or among all penalties."""
    if alphas is not None:
        values = stack.scan(alphas)
        return stack.finish(alphas[values.argmin(axis=-1)], values.min(axis=-1))
    nodes = stack.nodes
    values = stack.scan(stack.alpha_at(nodes))
    between = nodes[0] + grid_minimum(values)[..., 0] * (nodes[1] - nodes[0])
    ic, least = stack.score(stack.alpha_at(between)), values.min(axis=-1)
    place = np.where(ic <= least, between, nodes[values.argmin(axis=-1)])
    return stack.finish(stack.alpha_at(place), np.fmin(ic, least))


def grid_minimum(values: FloatArray) -> FloatArray:
    """Return the fractional position of each minimum: shape (..., 1) from (..., a ≥ 5).

    It is that of the quartic through the five nodes around the lowest. Where that is
    not convex on the way there, it is the lowest node's.
    """
    lowest = values.argmin(axis=-1, keepdims=True)
    centre = lowest.clip(2, values.shape[-1] - 3)
    window = np.take_along_axis(values, centre + _WINDOW, -1).clip(max=1e100)
    _, a, b, c, d = np.moveaxis(window @ _TO_POLYNOMIAL.T, -1, 0)[..., None]
    start = (lowest - centre).astype(float)
    left, right = (start - 1).clip(-2), (start + 1).clip(max=2)
    t, is_convex = start, np.ones(start.shape, bool)
    for _ in range(4):
        bend = 2 * b + t * (6 * c + 12 * d * t)
        is_convex &= bend > 0
        slope = a + t * (2 * b + t * (3 * c + 4 * d * t))
        t = (t - slope / np.where(is_convex, bend, np.inf)).clip(left, right)
    return centre + np.where(is_convex, t, start)
