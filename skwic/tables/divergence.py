"""φ-divergences between observed and expected counts."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from math import inf, isclose

import numpy as np
from numpy.polynomial import Chebyshev
from numpy.typing import ArrayLike
from scipy.special import boxcox

from skwic._typing import FloatArray
from skwic._validation import check_number

Phi = Callable[[FloatArray], ArrayLike]


class Divergence(ABC):
    """A convex φ with φ(1) = φ′(1) = 0 and φ″(1) = 1.

    Attributes
    ----------
    third, fourth : float
        Those derivatives of φ at 1.
    allows_empty : bool
        Whether φ(0) is finite.
    """

    third: float
    fourth: float
    allows_empty: bool

    @abstractmethod
    def terms(self, observed: FloatArray, expected: FloatArray) -> FloatArray:
        """Return each cell's ``expected * φ(observed / expected)``, or its limit."""

    @abstractmethod
    def derivatives(self, ratio: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return φ(r) − rφ′(r) and r²φ″(r).

        These are a term's first derivative in `expected`, and `expected` times its
        second, at r = observed / expected.
        """

    def check_empty(self, observed: FloatArray) -> None:
        """Refuse empty cells if they would make every model infinitely bad."""
        if not (self.allows_empty or observed.all()):
            raise ValueError(
                "The table has an empty cell, where this divergence is infinite. Use a "
                "power above -1 or a phi that is finite at 0, or merge sparse levels."
            )


@dataclass(frozen=True)
class PowerDivergence(Divergence):
    """Cressie and Read's φ(x) = (x(x^λ − 1)/λ − (x − 1)) / (λ + 1)."""

    power: float = 0

    def __post_init__(self) -> None:
        vars(self).update(
            third=self.power - 1,
            fourth=(self.power - 1) * (self.power - 2),
            allows_empty=self.power > -1,
        )

    def terms(self, observed: FloatArray, expected: FloatArray) -> FloatArray:
        """Return each cell's ``expected * φ(observed / expected)``, or its limit."""
        power = self.power
        if power < -0.5:
            # Swapping the arguments maps λ to −1 − λ, away from the pole at −1.
            observed, expected, power = expected, observed, -1 - power
        with np.errstate(all="ignore"):
            gain = observed * boxcox(observed / expected, power)
        return (np.where(observed > 0, gain, 0) - (observed - expected)) / (power + 1)

    def derivatives(self, ratio: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return φ(r) − rφ′(r) and r²φ″(r)."""
        return -boxcox(ratio, self.power + 1), ratio ** (self.power + 1)


class CustomDivergence(Divergence):
    """A user's φ, less its tangent at 1 and divided by φ″(1)."""

    def __init__(self, phi: Phi) -> None:
        self._phi = phi
        near = Chebyshev.interpolate(self._evaluate, 12, domain=(0.85, 1.15))
        value, slope, second, third, fourth = (near.deriv(k)(1.0) for k in range(5))
        is_smooth = np.abs(near.coef[-2:]).max() < 1e-9 * second
        if not (is_smooth and abs(value) < 1e-8 * second):
            raise ValueError(
                "phi must be convex, and smooth near 1 with phi(1) = 0 and "
                "phi''(1) > 0, such as lambda x: (x - 1) ** 2."
            )
        self._slope, self._second = slope, second
        self.third, self.fourth = third / second, fourth / second
        # A formula such as x log x is NaN at 0 but has a limit there.
        zero, tiny, small, large, huge = self._standard(
            np.array([0, 1e-200, 1e-100, 1e50, 1e100])
        )
        self._at_zero = _limit(small, tiny) if np.isnan(zero) else zero
        self._final_slope = _limit(large / 1e50, huge / 1e100)
        self.allows_empty = self._at_zero < inf

    def terms(self, observed: FloatArray, expected: FloatArray) -> FloatArray:
        """Return each cell's ``expected * φ(observed / expected)``, or its limit."""
        with np.errstate(all="ignore"):
            return np.select(
                [observed == expected, observed == 0, expected == 0],
                [0, expected * self._at_zero, observed * self._final_slope],
                expected * self._standard(observed / expected),
            )

    def derivatives(self, ratio: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return φ(r) − rφ′(r) and r²φ″(r), by five-point differences."""
        step = 1e-3
        points = np.multiply.outer(ratio, 1 + step * np.arange(-2, 3))
        values = self.terms(points, np.ones_like(points))
        first = values @ [1, -8, 0, 8, -1] / (12 * step)
        second = values @ [-1, 16, -30, 16, -1] / (12 * step**2)
        return values[..., 2] - first, second

    def _evaluate(self, ratio: FloatArray) -> FloatArray:
        with np.errstate(all="ignore"):
            values = np.asarray(self._phi(ratio.ravel()), dtype=float)
        if values.shape != (ratio.size,):
            raise ValueError("phi must map an array of ratios to one value for each.")
        return values.reshape(ratio.shape)

    def _standard(self, ratio: FloatArray) -> FloatArray:
        return (self._evaluate(ratio) - self._slope * (ratio - 1)) / self._second


def _limit(near: float, nearer: float) -> float:
    return nearer if isclose(near, nearer, rel_tol=1e-4) else inf


def make_divergence(power: float, phi: Phi | None) -> Divergence:
    """Return the divergence that the parameters `power` and `phi` describe."""
    if callable(power):
        raise ValueError("power must be a number. Give a function as phi=.")
    power = check_number(power, "power")
    if phi is None:
        return PowerDivergence(power)
    if not callable(phi):
        raise ValueError(f"phi must be a function or None; got {phi!r}.")
    if power:
        raise ValueError("phi takes the place of power. Give one or the other.")
    return CustomDivergence(phi)


def check_counts(values: ArrayLike, name: str) -> FloatArray:
    """Return finite, non-negative counts that are not all zero."""
    try:
        counts = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold counts, none missing: {error}") from error
    if not np.isfinite(counts).all():
        raise ValueError(f"{name} holds NaN or infinity. Give an empty cell as 0.")
    if (counts < 0).any():
        raise ValueError(f"{name} holds negative values, but counts are 0 or more.")
    if not counts.any():
        raise ValueError(f"{name} is zero in every cell. Give some a positive count.")
    return counts


def phi_divergence(
    observed: ArrayLike,
    expected: ArrayLike,
    power: float = 0,
    *,
    phi: Phi | None = None,
) -> float:
    """Return the φ-divergence statistic of observed against expected counts.

    The statistic is ``2 Σ expected * φ(observed / expected) / φ″(1)``, with limits at
    empty cells. For the power λ that is
    ``2 / (λ(λ + 1)) * Σ observed * ((observed / expected)^λ − 1)``.

    Parameters
    ----------
    observed : array-like of any shape
        Counts.
    expected : array-like of the same shape
        Expected counts with the same total, or probabilities that sum to one.
    power : float, default=0
        Cressie and Read's λ: 0 gives the likelihood ratio G², 1 Pearson's X², and -1/2
        the Freeman-Tukey statistic. Empty observed cells need λ > -1.
    phi : callable, default=None
        A convex function of an array, smooth near 1 and 0 at 1, in place of `power`.

    Returns
    -------
    statistic : float
        Non-negative. For λ ≥ 0 it is infinite if a cell with an expected count of zero
        was observed.

    Examples
    --------
    >>> round(phi_divergence([0, 20, 30], [5, 20, 25]), 6)
    10.939293
    >>> round(phi_divergence([0, 20, 30], [0.1, 0.4, 0.5], phi=lambda x: x**2 - 1), 6)
    6.0
    """
    divergence = make_divergence(power, phi)
    observed = check_counts(observed, "observed")
    expected = check_counts(expected, "expected")
    if observed.shape != expected.shape:
        raise ValueError(
            f"observed has shape {observed.shape} and expected {expected.shape}. "
            "Give both for the same cells."
        )
    total, given = observed.sum(), expected.sum()
    if not (isclose(given, total, rel_tol=1e-5) or isclose(given, 1, rel_tol=1e-5)):
        raise ValueError(
            f"expected sums to {given:g}. It must sum to one, as probabilities, or to "
            f"the observed total {total:g}."
        )
    divergence.check_empty(observed)
    terms = divergence.terms(observed, expected * (total / given))
    return max(2 * float(terms.sum()), 0.0)
