"""Additive spline models at given penalties."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from math import prod
from typing import Any, NamedTuple, cast

import numpy as np
from scipy.linalg import block_diag

from skwic._typing import BoolArray, FloatArray, IntArray
from skwic.families import Family
from skwic.fit.row_weight import RowWeight
from skwic.linear.fit import Finish, LinearFit
from skwic.linear.gaussian import GaussianFit
from skwic.linear.glm import GLMFit
from skwic.linear.ridge import TallRidge
from skwic.solvers.design import DenseDesign
from skwic.solvers.glm import Point, Problem, Solution, minimize
from skwic.solvers.hessian import factorize, weighted_gram
from skwic.solvers.low_rank import Matrix, product_trace
from skwic.splines.basis import Probes
from skwic.splines.coordinates import Coordinates
from skwic.splines.fit import SEPARATION_RIDGE, GaussianSmoothFit, SmoothFit, hessian_of
from skwic.splines.monotonic import constrain, list_rises
from skwic.splines.risk.colour import Colour
from skwic.splines.risk.problem import SmoothingProblem
from skwic.splines.row_dependence import Dependence, Serial
from skwic.splines.smoothing import Series
from skwic.splines.terms.base import Curve, Term

# Entries of the design up to which dense products are the faster, and columns a term.
_DENSE_UP_TO, _DENSE_PER_TERM = 2**17, 12
# Like `SEPARATION_RIDGE`, for free modes that collinear columns leave undetermined.
_COLLINEAR_RIDGE = 1e-7
# A stronger penalty than this would only magnify rounding in the free directions.
STRONGEST = 1e16


class SplineData(NamedTuple):
    """The rows that an additive model is fitted to, and what is known of their noise.

    Attributes
    ----------
    time : ndarray or None
        What orders the rows; None for their own order.
    autocorrelation : float or None
        None means that it is to be estimated.
    outliers : int or None
        The sign of those to resist.
    marks : ndarray or None
        The outliers, or else the sharp peaks, once they are found.
    guess : ndarray or None
        A predictor near the fit, for a loss that has no curvature far from it.
    serial : Serial or None
        Noise that is known already, in place of `autocorrelation`.
    """

    columns: Sequence[np.ndarray]
    family: Family
    weight: FloatArray
    own_weight: RowWeight | None = None
    offset: FloatArray | None = None
    tilt: FloatArray | float = 0.0
    time: np.ndarray | None = None
    autocorrelation: float | None = 0.0
    groups: IntArray | None = None
    outliers: int | None = None
    marks: BoolArray | None = None
    guess: FloatArray | None = None
    serial: Serial | None = None


class SplinePath(Coordinates):
    """Minimize ``Σ vᵢ lossᵢ / Σv + Σⱼ αⱼ βⱼ′Pⱼβⱼ / 2`` for one α after another.

    Attributes
    ----------
    dependence : Dependence or None
        That of the rows. It changes no fit, only how fits are judged.
    """

    def __init__(self, terms: Sequence[Term], data: SplineData) -> None:
        family = data.family
        super().__init__(terms, data.columns, data.weight, prod(family.predictor_shape))
        self.dependence: Dependence | None = None
        self.data, self.is_quadratic = data, family.is_quadratic
        # Least squares on a centred y loses no digits to its mean.
        self.level = float(family.constant(data.weight)) if self.is_quadratic else 0.0
        self._last: Solution | None = None
        self._last_alpha = np.empty(0)

    def series(self, curve: Curve) -> Series:
        """Return the data as one series along a curve."""
        data, offset = self.data, self.data.offset
        arguments = data.weight, data.family.y[None], type(data.family)
        return Series(curve.unit, *arguments, None if offset is None else offset[None])

    @cached_property
    def is_one_curve(self) -> bool:
        """Whether the model is one P-spline, of a family that series can have."""
        if len(self.terms) > 1 or not self.data.family.is_stackable:
            return False
        curve = self.curve(0)
        return curve is not None and not np.isnan(curve.unit).any()

    @cached_property
    def is_spectral(self) -> bool:
        """Whether one decomposition gives the fits at all multiples of an α."""
        is_plain = self.is_quadratic and not any(term.sign for term in self.terms)
        return is_plain and len(self.penalized_term) == self.n_given

    @cached_property
    def problem(self) -> Problem:
        """The loss as a function of the unknowns."""
        design, (n_rows, size) = self.design, self.design.shape
        is_narrow = size <= _DENSE_PER_TERM * len(self.terms) and n_rows * size < 2**24
        if not self.has_levels and (is_narrow or n_rows * size <= _DENSE_UP_TO):
            design = DenseDesign(design.rows(slice(None)), self.data.weight, False)
            design.stop_rounding()
        offset = np.full(n_rows, self.level) if self.is_quadratic else self.data.offset
        return Problem(design, self.data.family, self.data.weight, offset)

    @property
    def origin(self) -> Solution:
        """The fit with every penalized mode held at zero, or else the data's guess."""
        return self._free_fit[0]

    @property
    def ridge(self) -> FloatArray:
        """The diagonal penalty that settles separated or collinear data; else zero."""
        return self._free_fit[1]

    @cached_property
    def _free_fit(self) -> tuple[Solution, FloatArray]:
        problem, family = self.problem, self.data.family
        stiff = np.where(self.roughness.any(axis=0), 1e30 * self.total_weight, 0.0)
        no_ridge = np.zeros(len(stiff))
        if (guess := self.data.guess) is not None:
            weight = problem.weigh(family.information(family.terms(guess)))
            gram = problem.design.gram(weight)
            near = factorize(gram, 1e-9 * gram.diagonal())
            point = problem.at(near.solve(problem.design.adjoint(weight * guess)))
            return Solution(point, factorize(gram, stiff)), no_ridge
        start = np.zeros((problem.design.shape[1], *family.predictor_shape))
        if not self.is_quadratic:
            start[0] = family.constant(problem.weight)
        if (offset := self.data.offset) is not None:
            start[0] -= np.log(problem.weight @ np.exp(offset) / self.total_weight)
        point = problem.at(start)
        gram = weighted_gram(problem.design, point.terms.curvature, problem.weight)
        is_free = (stiff == 0) & (self.owner >= 0)
        if not is_free.any() and offset is None:
            return Solution(point, factorize(gram, stiff)), no_ridge
        if self.is_quadratic:
            return self._solve_squares(stiff, point, gram), no_ridge
        solution = self.minimize(stiff, point, gram)
        if solution.converged and hessian_of(solution).free is None:
            return solution, no_ridge
        # A direction also drops out of the factor once separation has flattened it.
        rank = len(factorize(gram, stiff).factor)
        is_finite = solution.converged and len(hessian_of(solution).factor) == rank
        share = _COLLINEAR_RIDGE if is_finite else SEPARATION_RIDGE
        ridge = share * gram.diagonal() * is_free
        return self.minimize(stiff + ridge, point, gram), ridge

    def minimize(self, penalty: FloatArray, point: Point, gram: Matrix) -> Solution:
        """Return the solution under a diagonal penalty, from a point and its `gram`."""
        return minimize(self.problem, penalty[:: self.n_outputs], point, gram)

    def penalty(self, alpha: FloatArray) -> FloatArray:
        """Return the diagonal penalty on the total loss, for one α per penalty."""
        penalty = np.minimum(alpha, STRONGEST) @ self.roughness
        return penalty if self.is_quadratic else penalty + self.ridge

    def solve(self, alpha: FloatArray) -> Solution:
        """Return the solution without monotonic constraints, starting from the last."""
        if self._last and np.array_equal(alpha, self._last_alpha):
            return self._last
        start = self.origin if self.is_quadratic else self._last or self.origin
        solve = self._solve_squares if self.is_quadratic else self.minimize
        solution = solve(self.penalty(alpha), start.point, hessian_of(start).gram)
        if solution.converged:
            self._last, self._last_alpha = solution, alpha.copy()
        return solution

    def _solve_squares(
        self, penalty: FloatArray, start: Point, gram: Matrix
    ) -> Solution:
        hessian = factorize(gram, penalty)
        step = hessian.solve(start.objective(penalty)[1])
        return Solution(self.problem.at(start.coefficients - step), hessian)

    def fit(self, alpha: FloatArray, finish: Finish = id) -> LinearFit:
        """Return the `Fit` for one α per penalty."""
        if self.is_spectral:
            is_shared = len(alpha) and np.ptp(alpha) == 0
            grid = self.grid(alpha[:1]) if is_shared else self.grid(np.ones(1), alpha)
            return self.fit_on(grid, 0, finish)
        data, solution = self.data, self.solve(alpha)
        if any(term.sign for term in self.terms):
            rises = list_rises(self)
            solution = constrain(self.problem, self.penalty(alpha), solution, rises)
        arguments = self.problem, solution, finish, data.own_weight, data.tilt
        if not len(alpha):
            return GLMFit(*arguments)
        return SmoothFit(self.roughness > 0, self, *arguments)

    def fit_on(self, grid: TallRidge, position: int, finish: Finish) -> GaussianFit:
        """Return one fit of a `grid`."""
        arguments = grid, position, finish, self.data.own_weight
        if not self.n_given:
            return GaussianFit(*arguments)
        return GaussianSmoothFit(self, *arguments)

    @property
    def autocorrelation(self) -> float:
        """That of the noise at neighbouring rows."""
        serial = self.dependence
        return float(serial.noise.correlation) if isinstance(serial, Serial) else 0.0

    def colour(self, grid: TallRidge) -> Colour:
        """Return the serial noise in a grid's directions."""
        if not isinstance(serial := self.dependence, Serial):
            return Colour()
        if self.is_one_curve:
            return self._curve_colour(serial)
        found, plain = (
            grid.squares.spectrum.diagonal(m)
            for m in serial.meats(self.problem, self.origin)
        )
        power = np.divide(
            found, plain, np.ones_like(found), where=grid.squares.data > 0
        )
        return Colour.of(power, np.count_nonzero(self.data.weight), serial.noise)

    def tint(self, solution: Solution) -> float:
        """Return a fit's serial noise per degree of freedom, over that of white."""
        if not isinstance(serial := self.dependence, Serial):
            return 1.0
        if self.is_one_curve:
            return (
                self._curve_colour(serial).tint(np.array([solution.hessian.edf])).item()
            )
        found, plain = serial.meats(self.problem, self.origin)
        inverse = hessian_of(solution).inverse
        return product_trace(inverse, found) / product_trace(inverse, plain)

    def _curve_colour(self, serial: Serial) -> Colour:
        curve = cast(Curve, self.curve(0))
        series = replace(self.series(curve), noise=serial.noise.parameters[None])
        return series.colour(curve.basis.n_basis)

    def grid(self, alphas: FloatArray, ratio: FloatArray | None = None) -> TallRidge:
        """Return the Gaussian fits at `alphas`, times each penalty's ratio."""
        squares = self.squares if ratio is None else self._squares(ratio)
        problem = Problem(squares.design, self.data.family, self.data.weight)
        return TallRidge(problem, squares, np.minimum(alphas, STRONGEST))

    @cached_property
    def squares(self) -> SmoothingProblem:
        """The Gaussian problem in which all penalties share one α."""
        return self._squares(None)

    def _squares(self, ratio: FloatArray | None) -> SmoothingProblem:
        family, weight = self.data.family, self.data.weight
        if self.is_one_curve:
            design: Any = self.blocks[0]
            (penalty,) = self.terms[0].penalties()
        else:
            design = self.problem.design
            strength = np.ones(len(self.roughness)) if ratio is None else ratio
            strength = np.minimum(strength, STRONGEST)
            penalty = np.diag(strength @ self.roughness / self.total_weight)
        pivot = None if ratio is None else 1.0
        y = (family.y - self.level)[None]
        return SmoothingProblem(
            lambda: self._probes, design, y, weight, penalty, self.level, pivot
        )

    @cached_property
    def _probes(self) -> Probes | None:
        """Where the smooth terms could go astray, between or beyond the rows."""
        present, columns = self.data.weight > 0, self.data.columns
        found = [term.probes(present, *term.select(columns)) for term in self.terms]
        if self.is_one_curve or not any(found):
            return found[0]
        grams = (
            np.zeros((block.n_basis,) * 2) if probes is None else probes.gram
            for probes, block in zip(found, self.blocks, strict=True)
        )
        gram = self.transform.T @ block_diag(0.0, *grams) @ self.transform
        return Probes(gram, np.mean([probes.mass for probes in found if probes]))
