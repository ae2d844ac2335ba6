"""Additive spline models at given penalties."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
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
from skwic.solvers.design import DenseDesign, Design
from skwic.solvers.glm import Point, Problem, Solution, minimize
from skwic.solvers.hessian import MAX_COEFFICIENTS, factorize
from skwic.splines.additive_design import AdditiveDesign
from skwic.splines.basis import Probes
from skwic.splines.fit import SEPARATION_RIDGE, GaussianSmoothFit, SmoothFit, hessian_of
from skwic.splines.risk.colour import Colour
from skwic.splines.risk.problem import SmoothingProblem
from skwic.splines.row_dependence import Dependence, Serial
from skwic.splines.smoothing import Series
from skwic.splines.terms.base import Curve, Modes, Term

# Entries of the design up to which dense products are the faster.
_DENSE_UP_TO = 2**17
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


class SplinePath:
    """Minimize ``Σ vᵢ lossᵢ / Σv + Σⱼ αⱼ βⱼ′Pⱼβⱼ / 2`` for one α after another.

    The unknowns are an intercept and the terms' centred modes. The penalty is diagonal
    in them, which keeps a Cholesky factor accurate at any strength. `shrinkage` is a
    ridge on those that no α restrains, as a share of their information, for the
    families other than the Gaussian.

    Attributes
    ----------
    dependence : Dependence or None
        That of the rows. It changes no fit, only how fits are judged.
    """

    def __init__(
        self, terms: Sequence[Term], data: SplineData, shrinkage: float = 0.0
    ) -> None:
        self.dependence: Dependence | None = None
        self.terms, self.data, self.shrinkage = terms, data, shrinkage
        self.blocks = [term.design(*term.select(data.columns)) for term in terms]
        self.total_weight = float(data.weight.sum())
        self.is_quadratic = data.family.is_quadratic
        # Least squares on a centred y loses no digits to its mean.
        self.level = (
            float(data.family.constant(data.weight)) if self.is_quadratic else 0.0
        )
        n_penalties = [len(term.penalties()) for term in terms]
        self.penalized_term = np.repeat(np.arange(len(terms)), n_penalties)
        self._last: Solution | None = None
        self.n_coefficients = sum(block.n_basis for block in self.blocks)
        if self.n_coefficients > MAX_COEFFICIENTS:
            raise ValueError(
                f"The terms have more than {MAX_COEFFICIENTS} coefficients. Use a "
                "smaller n_basis, list columns in linear_features, or merge categories."
            )

    def curve(self, position: int) -> Curve | None:
        """Return one term's `Term.curve`."""
        term = self.terms[position]
        return term.curve(*term.select(self.data.columns))

    def series(self, curve: Curve) -> Series:
        """Return the data as one series along a curve."""
        data, offset = self.data, self.data.offset
        arguments = data.weight, data.family.y[None], type(data.family)
        return Series(curve.unit, *arguments, None if offset is None else offset[None])

    @cached_property
    def is_one_curve(self) -> bool:
        """Whether the model is one P-spline, which needs no intercept."""
        return len(self.terms) == 1 and self.curve(0) is not None

    @cached_property
    def constants(self) -> list[FloatArray]:
        """The coefficients that make each term the constant 1."""
        pairs = zip(self.terms, self.blocks, strict=True)
        constants = [term.constraints(block.n_basis)[0] for term, block in pairs]
        for term, mean, constant in zip(self.terms, self.means, constants, strict=True):
            if abs(mean @ constant - 1) > 1e-6:
                raise ValueError(
                    f"The functions of {type(term).__name__} do not add up to 1. Add a "
                    "column of ones to its design, and name that in `constraints`."
                )
        return constants

    @cached_property
    def means(self) -> list[FloatArray]:
        """The weighted mean of each term's basis."""
        share = self.data.weight / self.total_weight
        return [block.adjoint(share) for block in self.blocks]

    @cached_property
    def _modes(self) -> list[Modes]:
        return [t.modes(mean) for t, mean in zip(self.terms, self.means, strict=True)]

    @cached_property
    def transform(self) -> FloatArray:
        """The map from the unknowns to the terms' coefficients.

        The first term carries the intercept.
        """
        parts = zip(self._modes, self.means, self.constants, strict=True)
        centred = [d - np.outer(one, mean @ d) for (d, _), mean, one in parts]
        centred[0] = np.column_stack([self.constants[0], centred[0]])
        return block_diag(*centred)

    @cached_property
    def owner(self) -> np.ndarray:
        """The position of each unknown's term; -1 for the intercept."""
        sizes = [1] + [modes.directions.shape[1] for modes in self._modes]
        return np.repeat(np.arange(-1, len(self.terms)), sizes)

    @cached_property
    def roughness(self) -> FloatArray:
        """Each diagonal penalty on the total loss, as a row."""
        roughness = np.zeros((len(self.penalized_term), len(self.owner)))
        for position, modes in enumerate(self._modes):
            own = np.ix_(self.penalized_term == position, self.owner == position)
            roughness[own] = self.total_weight * modes.roughness
        return roughness

    @cached_property
    def problem(self) -> Problem:
        """The loss as a function of the unknowns."""
        design: Design = AdditiveDesign(self.blocks, self.transform)
        if design.shape[0] * design.shape[1] <= _DENSE_UP_TO:
            design = DenseDesign(design.rows(slice(None)), self.data.weight, False)
            design.stop_rounding()
        offset = self.data.offset
        if self.is_quadratic:
            offset = np.full(design.shape[0], self.level)
        return Problem(design, self.data.family, self.data.weight, offset)

    @property
    def origin(self) -> Solution:
        """The fit with every penalized mode held at zero."""
        return self._free_fit[0]

    @property
    def ridge(self) -> FloatArray:
        """The diagonal penalty that settles separated or collinear data; else zero."""
        return self._free_fit[1]

    @cached_property
    def _free_fit(self) -> tuple[Solution, FloatArray]:
        problem, start = self.problem, np.zeros(len(self.owner))
        if not self.is_quadratic:
            start[0] = problem.family.constant(problem.weight)
        if (offset := self.data.offset) is not None:
            start[0] -= np.log(problem.weight @ np.exp(offset) / self.total_weight)
        stiff = np.where(self.roughness.any(axis=0), 1e30 * self.total_weight, 0.0)
        point = problem.at(start)
        gram = problem.design.gram(problem.weigh(point.terms.curvature))
        if self.is_quadratic:
            return self._solve_squares(point, gram, stiff), np.zeros(len(start))
        solution = minimize(problem, stiff, point, gram)
        is_settled = solution.converged and hessian_of(solution).free is None
        if is_settled and not self.shrinkage:
            return solution, np.zeros(len(start))
        # A direction also drops out of the factor once separation has flattened it.
        rank = len(factorize(gram, stiff).factor)
        is_finite = solution.converged and len(hessian_of(solution).factor) == rank
        share = self.shrinkage or (_COLLINEAR_RIDGE if is_finite else SEPARATION_RIDGE)
        ridge = share * gram.diagonal() * ((stiff == 0) & (self.owner >= 0))
        return minimize(problem, stiff + ridge, point, gram), ridge

    def solve(self, alpha: FloatArray) -> Solution:
        """Return the solution for one α per penalty, starting from the last."""
        last = self._last or self.origin
        point, gram = last.point, hessian_of(last).gram
        penalty = np.minimum(alpha, STRONGEST) @ self.roughness + self.ridge
        if self.is_quadratic:
            return self._solve_squares(point, gram, penalty)
        solution = minimize(self.problem, penalty, point, gram)
        if solution.converged:
            self._last = solution
        return solution

    def _solve_squares(
        self, start: Point, gram: FloatArray, penalty: FloatArray
    ) -> Solution:
        hessian = factorize(gram, penalty)
        step = hessian.solve(start.objective(penalty)[1])
        return Solution(self.problem.at(start.coefficients - step), hessian)

    def fit(self, alpha: FloatArray, finish: Finish = id) -> LinearFit:
        """Return the `Fit` for one α per penalty."""
        data = self.data
        if self.is_quadratic:
            is_shared = len(alpha) and np.ptp(alpha) == 0
            grid = self.grid(alpha[:1]) if is_shared else self.grid(np.ones(1), alpha)
            return self.fit_on(grid, 0, finish)
        arguments = self.problem, self.solve(alpha), finish, data.own_weight, data.tilt
        if not len(alpha):
            return GLMFit(*arguments)
        return SmoothFit(self.roughness > 0, self, *arguments)

    def fit_on(self, grid: TallRidge, position: int, finish: Finish) -> GaussianFit:
        """Return one fit of a `grid`."""
        arguments = grid, position, finish, self.data.own_weight
        if not len(self.penalized_term):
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
        return float(np.vdot(inverse, found) / np.vdot(inverse, plain))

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
            self._probes, design, y, weight, penalty, self.level, pivot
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
        gram = self.transform.T @ block_diag(*grams) @ self.transform
        return Probes(gram, np.mean([probes.mass for probes in found if probes]))

    def split(self, unknowns: FloatArray) -> list[FloatArray]:
        """Return each term's coefficients."""
        ends = np.cumsum([block.n_basis for block in self.blocks])
        return np.split(self.transform @ unknowns, ends[:-1])

    def term_edf(self, inverse: FloatArray, gram: FloatArray) -> FloatArray:
        """Return each term's share of the trace of ``inverse @ gram``."""
        diagonal = np.vecdot(inverse, gram)
        return np.bincount(self.owner[1:], diagonal[1:], len(self.terms)).astype(float)
