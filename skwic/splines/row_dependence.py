"""How the rows of an additive model depend on each other."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from math import prod
from typing import Any, NamedTuple

import numpy as np

from skwic._blocks import blocks
from skwic._typing import BoolArray, FloatArray, IntArray
from skwic.dependence import Places, SerialNoise
from skwic.families import Noise
from skwic.families.softmax import SoftmaxCurvature
from skwic.fit import leave_out
from skwic.solvers.glm import Problem, Solution
from skwic.solvers.hessian import weighted_gram
from skwic.solvers.low_rank import (
    Matrix,
    from_parts,
    parts_of,
    product_diagonal,
    product_trace,
)
from skwic.splines.fit import expand, hessian_of

# The groups' worth of belief that all directions have the same excess of noise.
_PRIOR_GROUPS = 10.0
# The least share of the noise that residuals are taken to keep.
_LEAST_LEFT = 0.1
_N_CONTRASTS = 8

_Times = Callable[[FloatArray], FloatArray]


@dataclass(eq=False)
class Serial:
    """One `SerialNoise` along the `places` of the rows."""

    places: Places
    noise: SerialNoise
    _kept: dict[Problem, tuple[Matrix, Matrix]] = field(default_factory=dict)

    def meat(self, problem: Problem, solution: Solution, variance: Any) -> Matrix:
        """Return the covariance of the gradient, whose rows have this variance."""
        whiten, colour = _roots(variance, problem.weight)

        def times(columns: FloatArray) -> FloatArray:
            values = self.places.gather(own := whiten(columns))
            return colour(own + self.places.scatter(self.noise.apply(values) - values))

        return _sandwich(problem, _plain(problem, variance), times)

    def meats(self, problem: Problem, origin: Solution) -> tuple[Matrix, Matrix]:
        """Return `meat` at one fit that stands for all, and that of white noise."""
        if problem not in self._kept:
            variance = problem.family.information(origin.point.terms)
            meat = self.meat(problem, origin, variance)
            self._kept[problem] = meat, _plain(problem, variance)
        return self._kept[problem]

    def n_units(self, n_rows: float, tint: float) -> float:
        """Return how many independent rows the residuals are worth."""
        return n_rows / max(tint, 1.0)


class Clustered(NamedTuple):
    """Independent groups, with codes from 0, within which anything goes.

    `is_level` marks the unknowns that are shrunken levels.
    """

    groups: IntArray
    is_level: BoolArray

    def meat(self, problem: Problem, solution: Solution, variance: Any) -> Matrix:
        """Return the covariance of the gradient, from each group's own.

        A fit absorbs much of a group's noise, so that is taken with the group left out.
        Few groups cannot span all directions, and independent rows fill in for them.
        """
        expansion, groups = expand(problem, solution), self.groups
        shift = leave_out.shift(expansion, problem.weight, groups)
        bent = expansion.bend(slice(None), shift.reshape(len(shift), -1))
        moved = expansion.scale * (expansion.gradient.reshape(bent.shape) + bent)
        force = problem.weigh(np.where(problem.weight[:, None] > 0, moved, 0.0))

        def by_group(columns: FloatArray) -> FloatArray:
            pulls = np.vecdot(columns.reshape(-1, *force.shape), force)
            totals = np.array([np.bincount(groups, pull) for pull in pulls])
            return (totals[:, groups, None] * force).reshape(columns.shape)

        plain, inverse = _plain(problem, variance), expansion.hessian.inverse
        share = _PRIOR_GROUPS / (_PRIOR_GROUPS + groups.max() + 1)
        found = _sandwich(problem, plain, by_group)
        # The levels of groups hold those groups' own noise, and say little of the rest.
        own, usual = (
            product_diagonal(inverse, m) @ ~self.is_level for m in (found, plain)
        )
        excess = own / (usual + 1e-300)
        (found, factor), (floor, _) = parts_of(found, plain), parts_of(plain, plain)
        found += share * (max(excess, 1.0) * floor - found)
        # A level within one group has no noise between groups, yet is no surer for it.
        size = plain.diagonal()[: len(floor)]
        root = np.linalg.cholesky(floor + np.diag(1e-9 * size + 1e-13 * size.max()))
        ratio, axes = np.linalg.eigh(
            np.linalg.solve(root, np.linalg.solve(root, found).T)
        )
        found += root @ axes * (1 - ratio).clip(0) @ (root @ axes).T
        return from_parts(found, max(factor, 1.0), plain)

    def n_units(self, n_rows: float, tint: float) -> float:
        """Return how many independent rows the residuals are worth."""
        return min(n_rows, float(self.groups.max()))


Dependence = Serial | Clustered


def dependent_noise(
    dependence: Dependence, problem: Problem, solution: Solution, spread: Any = 1.0
) -> tuple[Noise, Matrix]:
    """Return the noise about a fit, and the covariance of its gradient.

    The residuals are too small by the noise that the fit has absorbed. `spread` is each
    row's variance over the usual one.
    """
    family, weight, point = problem.family, problem.weight, solution.point
    variance, inverse = family.information(point.terms), hessian_of(solution).inverse
    dispersion = family.pearson_dispersion(point.terms, weight, 1.0)
    if point.predictor.ndim == 1:
        variance = variance * dispersion * spread
    meat = dependence.meat(problem, solution, variance)
    used, alone = (
        product_trace(inverse, m)
        / dispersion
        / (weight.sum() * point.predictor[0].size)
        for m in (meat, _plain(problem, variance))
    )
    inflation = 1 / max(1 - used, _LEAST_LEFT)
    n_rows = weight.sum() ** 2 / (weight @ weight)
    n_units = dependence.n_units(n_rows * (1 - alone), used / alone)
    noise, _ = family.noise(point.predictor, weight, max(n_units, 2.0), inflation)
    factor = family.pearson_dispersion(point.terms, weight, inflation) / dispersion
    return noise, meat * (factor if isinstance(dependence, Serial) else 1.0)


def _plain(problem: Problem, variance: Any) -> Matrix:
    """Return the covariance of the gradient if the rows are independent."""
    return weighted_gram(problem.design, variance, problem.weight**2)


def _roots(variance: Any, weight: FloatArray) -> tuple[_Times, _Times]:
    """Return the products with L′ and L, where LL′ is a weighted row's variance."""
    if not isinstance(variance, SoftmaxCurvature):
        times = partial(np.multiply, weight * np.sqrt(variance))
        return times, times
    chance, contrasts = variance.probability, variance.contrasts
    root = weight[:, None] * np.sqrt(chance)

    def whiten(columns: FloatArray) -> FloatArray:
        logits = columns @ contrasts
        return (root * (logits - np.vecdot(logits, chance)[..., None])).mT

    def colour(values: FloatArray) -> FloatArray:
        pulls = root * values.mT
        return (pulls - chance * pulls.sum(axis=-1, keepdims=True)) @ contrasts.T

    return whiten, colour


def _sandwich(problem: Problem, plain: Matrix, times: _Times) -> Matrix:
    """Return X′CX, where `times` multiplies a stack of predictors by C.

    Many levels all get the ratio to `plain` that some random contrasts of them have.
    """
    design, shape = problem.design, problem.family.predictor_shape

    def apply(vectors: FloatArray) -> FloatArray:
        moved = design.predict(vectors.reshape(design.shape[1], -1))
        stack = np.moveaxis(moved.reshape(len(moved), *shape, -1), -1, 0)
        pulls = np.moveaxis(times(stack), 0, -1).reshape(moved.shape)
        return design.adjoint(pulls).reshape(vectors.shape)

    axes, factor = np.eye(len(plain), len(plain) - design.n_levels), 1.0
    if design.n_levels:
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (len(plain), _N_CONTRASTS))
        signs[: axes.shape[1]], axes[axes.shape[1] :] = 0.0, -plain.loading
        factor = np.vdot(signs, apply(signs)) / (_N_CONTRASTS * plain.tail.sum())
    some = blocks(axes.shape[1], design.shape[0] * prod(shape) // 16)
    found = np.hstack([apply(axes[:, columns]) for columns in some])
    return from_parts(axes.T @ found if design.n_levels else found, factor, plain)
