"""Terms in one column of numbers or dates: a P-spline, and a straight line."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.polynomial.legendre import legvander

from skwic._typing import BoolArray, FloatArray
from skwic.splines.basis import BSplineBasis, Probes
from skwic.splines.design import SplineDesign
from skwic.splines.scale import UnitScale
from skwic.splines.terms.base import Curve, Modes, Term


@dataclass(frozen=True)
class LinearTerm(Term):
    """A line, whose two coefficients are its values at the ends of the range."""

    columns: tuple[int, ...]
    scale: UnitScale
    n_values: int
    basis: BSplineBasis = BSplineBasis(2, degree=1, penalty_order=1)  # noqa: RUF009
    sign: int = 0

    @property
    def is_constant(self) -> bool:  # type: ignore[override]
        return self.n_values < 2

    def design(self, *columns: np.ndarray) -> SplineDesign:
        return self._evaluate(self.scale(*columns), 0)

    def slope(self, along: int, *columns: np.ndarray) -> SplineDesign:
        design = self._evaluate(unit := self.scale(*columns), 1)
        factor = self.basis.stretch(np.nan_to_num(unit)) / self.scale.span
        return replace(design, values=(design.values.T * factor).T)

    def _evaluate(self, unit: FloatArray, derivative: int) -> SplineDesign:
        place, is_missing = self.basis.place(unit), np.isnan(unit)
        if not is_missing.any():
            return self.basis.design(place, derivative)
        design = self.basis.design(np.where(is_missing, 0.0, place), derivative)
        design.values[is_missing] = 0.0
        return design

    def modes(self, mean: FloatArray) -> Modes:
        size = 1 - self.is_constant
        return Modes(np.array([[0.0], [1.0]])[:, :size], np.empty((0, size)))


@dataclass(frozen=True)
class SmoothTerm(LinearTerm):
    """B-splines under a penalty on the differences of their coefficients.

    One that `can_vanish` has a second penalty, on the line that the first leaves free.
    """

    can_vanish: bool = False

    def penalties(self) -> list[FloatArray]:
        return [self.basis.penalty]

    def modes(self, mean: FloatArray) -> Modes:
        directions, roughness, _ = penalty_modes(self.basis)
        # Two values show no bend.
        if self.is_constant or (self.can_vanish and self.n_values == 2):
            kept = slice(self.n_values > 1)
            directions, roughness = directions[:, kept], roughness[:, kept]
        is_free = roughness[0] == 0
        shrinkage = [1.0 * is_free] if self.can_vanish and is_free.any() else []
        return Modes(directions, roughness, shrinkage)

    def probes(self, present: BoolArray, *columns: np.ndarray) -> Probes:
        place = self.basis.place(self.scale(*columns))
        return self.basis.probes(place, present & ~np.isnan(place))

    def curve(self, *columns: np.ndarray) -> Curve | None:
        if self.is_constant:
            return None
        unit = self.scale(*columns)
        span = self.scale.span / self.basis.stretch(unit)
        return Curve(self.basis, self.basis.place(unit), span)

    def refined(self, n_basis: int) -> "SmoothTerm":
        least = max(self.basis.degree, self.basis.penalty_order) + 1
        return replace(self, basis=replace(self.basis, n_basis=max(n_basis, least)))

    def shrunk(self) -> "SmoothTerm":
        return replace(self, can_vanish=True)

    def at_most(self, n_basis: int) -> "SmoothTerm":
        """Return it with no more functions than this, or than its values can use."""
        return self.refined(min(n_basis, 2 * self.n_values))


@lru_cache(maxsize=32)
def penalty_modes(basis: BSplineBasis) -> Modes:
    """Return the modes of a basis's difference penalty, from smooth to rough."""
    # The free polynomials are split off first, so that no penalty leaks into them.
    polynomials = legvander(2 * basis.abscissae - 1, basis.nullity - 1)
    axes = np.linalg.qr(polynomials, "complete").Q
    free, rest = axes[:, 1 : basis.nullity], axes[:, basis.nullity :]
    roughness, rotation = np.linalg.eigh(rest.T @ basis.penalty @ rest)
    return Modes(
        np.hstack([free, rest @ rotation]),
        np.concatenate([np.zeros(free.shape[1]), roughness.clip(1e-15)])[None],
    )
