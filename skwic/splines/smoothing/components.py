"""Sums of curves along the same points, such as a season and a trend, and outliers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skwic._typing import BoolArray, FloatArray
from skwic.splines.outliers import deviance_residual, find_inliers, least_scale
from skwic.splines.smoothing.peaks import PEAK_WEIGHT, sharpen
from skwic.splines.smoothing.records import Series, Smooths
from skwic.splines.smoothing.sizes import FIRST_SIZE, Smoother
from skwic.splines.smoothing.stacked_problem import StackedProblem

# The degrees of freedom at which several curves start, then two free choices, each with
# its sweeps over the curves.
_BACKFITTING = [(2, 3), (None, 1), (None, 3)]


class Component(NamedTuple):
    """How to choose one curve, and the points on that curve's own unit scale."""

    smoother: Smoother
    unit: FloatArray


def mark_weight(side: int | None) -> float:
    """Return the factor in the weight of the points that `smooth_components` marks."""
    return PEAK_WEIGHT if side is None else 0.0


def smooth_components(
    series: Series, components: Sequence[Component], side: int | None
) -> tuple[list[Smooths], BoolArray | None]:
    """Return each component's curves, and any points (m, n) whose weight has changed.

    These are outliers, whose sign is `side`, or else peaks; see `mark_weight`. A lone
    curve without outliers includes any offset.
    """
    if side is None and len(components) == 1:
        smoother = components[0].smoother
        best, marks = smoother(series), None
        if smoother.alphas is smoother.sizes is None:
            best, marks = sharpen(series, smoother.basis, best)
        return [best], marks
    present = np.broadcast_to(series.weight > 0, series.y.shape)
    curves, trust = _Sum(series, components), 1.0 * present
    if side is None:
        stages = _BACKFITTING
    else:
        # What is an outlier does not depend on the candidates.
        curves.smoothers = [
            Smoother(s.basis, autocorrelation=s.autocorrelation) for s, _ in components
        ]
        least = least_scale(series.family(series.y), present)
        trust = 1.0 * find_inliers(curves, present, side, least)
        curves.smoothers = [smoother for smoother, _ in components]
        stages = [(None, 2 * len(components) - 1)]
    for edf, n_sweeps in stages:
        curves.choose(trust, edf)
        for _ in range(n_sweeps):
            curves.residual(trust)
    return curves.finish(trust), None if side is None else present & (trust == 0)


class _Sum:
    """The `Refittable` of a stack of series. Each curve is fitted given the others."""

    def __init__(self, series: Series, components: Sequence[Component]) -> None:
        self.smoothers = [smoother for smoother, _ in components]
        self._parts = [replace(series, unit=unit) for _, unit in components]
        self._family = family = series.family(series.y)
        level = family.constant(np.broadcast_to(series.weight, series.y.shape))
        self._information = family.information(family.terms(level[:, None]))[:, 0]
        self._best = [self._flat(0 * level) for _ in components[1:]] + [
            self._flat(level)
        ]
        self._problems: dict[int, list[tuple[np.ndarray, StackedProblem]]] = {}

    def _flat(self, level: FloatArray) -> Smooths:
        series = self._parts[0]
        coef, curve = (
            level[:, None] + np.zeros(n) for n in (FIRST_SIZE, series.y.shape[1])
        )
        alpha, edf, ic, deviance = np.zeros((4, len(level)))
        size, noise = np.full(len(level), FIRST_SIZE), series.noise_or_white
        return Smooths(alpha, size, edf, ic, deviance, coef, curve, noise)

    def _offset(self, j: int) -> FloatArray | None:
        """Return what the predictor holds beside curve j; None for a lone curve."""
        others = [best.predictor for k, best in enumerate(self._best) if k != j]
        if (given := self._parts[j].offset) is not None:
            others.append(given)
        return sum(others) if others else None  # type: ignore[return-value]

    def choose(self, trust: FloatArray, edf: int | None) -> None:
        for j, smoother in enumerate(self.smoothers):
            if edf is None:
                self._best[j] = self._choice(j, trust)
                self._problems.pop(j, None)
                continue
            # The penalty that halves the wave of this many degrees of freedom.
            basis = replace(smoother.basis, n_basis=FIRST_SIZE)
            wave = np.pi * (edf - 1) / basis.n_cells
            stiffness = basis.n_cells * wave ** (2 * basis.penalty_order)
            self._best[j].alpha[:] = self._information / stiffness

    def _choice(self, j: int, trust: FloatArray) -> Smooths:
        series = replace(self._parts[j], offset=(offset := self._offset(j)))
        if series.family.is_quadratic:
            # These values have the same fit and noise, but keep the weights, and with
            # them the decomposition that series may share.
            share = np.vecdot(trust, series.weight) / series.weight.sum(axis=-1)
            curve = self._best[j].predictor + (0 if offset is None else offset)
            series = replace(
                series, y=curve + trust / share[:, None] * (series.y - curve)
            )
        elif (trust < (series.weight > 0)).any():
            series = series.reweighted(trust)
        best = self.smoothers[j](series, self._best[j].n_basis)
        return (
            best if offset is None else best._replace(predictor=best.predictor - offset)
        )

    def _by_size(
        self, j: int, trust: FloatArray
    ) -> list[tuple[np.ndarray, StackedProblem]]:
        """Return the series of each basis size, and their problem as it stands."""
        sizes, series, offset = self._best[j].n_basis, self._parts[j], self._offset(j)
        if j not in self._problems:
            bases = (
                replace(self.smoothers[j].basis, n_basis=k)
                for k in np.unique(sizes).tolist()
            )
            self._problems[j] = [
                (
                    rows := np.flatnonzero(sizes == basis.n_basis),
                    StackedProblem(series.take(rows), basis),
                )
                for basis in bases
            ]
        for rows, problem in self._problems[j]:
            problem.reweigh(trust[rows])
            problem.offset = None if offset is None else offset[rows]
        return self._problems[j]

    def residual(self, trust: FloatArray) -> FloatArray:
        for j, best in enumerate(self._best):
            for rows, problem in self._by_size(j, trust):
                own = rows, slice(problem.design.basis.n_basis)
                best.coef[own] = problem.solve(best.alpha[rows], best.coef[own])
                best.predictor[rows] = problem.design.predict(best.coef[own])
        offset = self._offset(len(self._best) - 1)
        return deviance_residual(
            self._family, best.predictor + (0 if offset is None else offset)
        )

    def finish(self, trust: FloatArray) -> list[Smooths]:
        """Return the curves, with the degrees of freedom of these weights."""
        for j, best in enumerate(self._best):
            for rows, problem in self._by_size(j, trust):
                point = problem.at(best.coef[rows, : problem.design.basis.n_basis])
                _, best.edf[rows] = problem.leverage(
                    point, problem.limit(point, best.alpha[rows])
                )
        return self._best
