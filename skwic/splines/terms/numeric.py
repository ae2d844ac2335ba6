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
    """A line, whose two coefficients are its values at the ends of the range.

    A column that `is_constant` in the fit leaves the term at zero.
    """

    columns: tuple[int, ...]
    scale: UnitScale
    is_constant: bool = False
    basis: BSplineBasis = BSplineBasis(2, degree=1, penalty_order=1)  # noqa: RUF009

    def design(self, *columns: np.ndarray) -> SplineDesign:
        return self.basis.design(self.scale(*columns))

    def slope(self, along: int, *columns: np.ndarray) -> SplineDesign:
        design = self.basis.design(self.scale(*columns), derivative=1)
        return replace(design, values=design.values / self.scale.span)

    def modes(self, mean: FloatArray) -> Modes:
        size = 1 - self.is_constant
        return Modes(np.array([[0.0], [1.0]])[:, :size], np.empty((0, size)))


class SmoothTerm(LinearTerm):
    """B-splines under a penalty on the differences of their coefficients."""

    def penalties(self) -> list[FloatArray]:
        return [self.basis.penalty]

    def modes(self, mean: FloatArray) -> Modes:
        if self.is_constant:
            return Modes(np.empty((len(mean), 0)), np.empty((1, 0)))
        return penalty_modes(self.basis)

    def probes(self, present: BoolArray, *columns: np.ndarray) -> Probes:
        return self.basis.probes(self.scale(*columns), present)

    def curve(self, *columns: np.ndarray) -> Curve | None:
        if self.is_constant:
            return None
        return Curve(self.basis, self.scale(*columns), self.scale.span)

    def refined(self, n_basis: int) -> Term:
        return replace(self, basis=replace(self.basis, n_basis=n_basis))


@lru_cache(maxsize=16)
def penalty_modes(basis: BSplineBasis) -> Modes:
    """Return the modes of a basis's difference penalty, from smooth to rough."""
    # The free polynomials are split off first, so that no penalty leaks into them.
    polynomials = legvander(np.linspace(-1, 1, basis.n_basis), basis.nullity - 1)
    axes = np.linalg.qr(polynomials, "complete").Q
    free, rest = axes[:, 1 : basis.nullity], axes[:, basis.nullity :]
    roughness, rotation = np.linalg.eigh(rest.T @ basis.penalty @ rest)
    return Modes(
        np.hstack([free, rest @ rotation]),
        np.concatenate([np.zeros(free.shape[1]), roughness.clip(1e-15)])[None],
    )
