"""The choice of a curve's noise and basis size."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from skwic._blocks import slices
from skwic._typing import BoolArray, FloatArray, IntArray
from skwic.dependence import SerialNoise
from skwic.splines.basis import BSplineBasis
from skwic.splines.smoothing.cycles import missed_cycles
from skwic.splines.smoothing.newton import NewtonStack
from skwic.splines.smoothing.noise import may_be_serial, noise_about
from skwic.splines.smoothing.records import Series, Smooths
from skwic.splines.smoothing.search import choose_penalty
from skwic.splines.smoothing.spectral import SpectralStack, is_spectral
from skwic.splines.smoothing.structure import Missed

FIRST_SIZE = 20
_LARGER_SIZES = FIRST_SIZE * 2 ** np.arange(1, 7)
# A basis grows to at most this share of the points.
_LARGEST_SHARE = 0.7
# Entries of the k × k matrices, and of their like, that a stack holds at a time.
_STACK_SIZE = 2**18
# The fall in the criterion, in effective observations, that a larger basis must bring.
_MARGIN = 2.0


@dataclass(frozen=True)
class Smoother:
    """How to choose each series' curve, which minimizes ``Σ v loss / Σv + α β′Pβ / 2``.

    Attributes
    ----------
    basis : BSplineBasis
        The kind of basis; its size is not used.
    sizes : sequence of int, default=None
        The numbers of basis functions to compare. None starts at 20 and doubles.
    alphas : sequence of float, default=None
        The penalties to compare. None searches all.
    criterion : str, default="ic_corrected"
        A key of `skwic.criteria.CRITERIA`.
    autocorrelation : float, default=None
        That of AR(1) noise. None estimates each series' noise.
    """

    basis: BSplineBasis
    sizes: Sequence[int] | None = None
    alphas: Sequence[float] | None = None
    criterion: str = "ic_corrected"
    autocorrelation: float | None = None

    def __call__(self, series: Series, start: IntArray | None = None) -> Smooths:
        """Return the curve that each series' criterion prefers.

        A basis that may grow does so from each series' `start`, if that is given.
        """
        if series.family.is_quadratic and series.offset is not None:
            best = self(replace(series, y=series.y - series.offset, offset=None), start)
            return best._replace(predictor=best.predictor + series.offset)
        if self.autocorrelation:
            stated = SerialNoise.first_order([self.autocorrelation] * len(series.y))
            series = replace(series, noise=stated.parameters)
        if self.sizes is None:
            best = self._grow(series, self._at_own_sizes(series, start))
            return self._keep_cycles(series, best)
        best = self._compare(series)
        if self.autocorrelation is not None:
            return best
        if len(rows := np.flatnonzero(may_be_serial(series, best))):
            part = series.take(rows)
            noise = (
                noise_about(part, best.take(rows), self.basis)
                if series.is_even
                else part.noise_or_white
            )
            # The candidates may be too stiff to tell signal from noise. At even steps
            # that matters only to strong noise, which may be a cycle.
            is_open = (SerialNoise(noise).correlation > 0.25) | (not series.is_even)
            if is_open.any():
                noise[is_open] = Smoother(self.basis)(part.take(is_open)).noise
            self._redo(part, rows, noise, best)
        return best

    def _keep_cycles(self, series: Series, best: Smooths) -> Smooths:
        """Where a cycle has passed for noise, let that last a fifth of a period."""
        rows = np.flatnonzero(~SerialNoise(best.noise).is_white)
        if self.autocorrelation is not None or not len(rows):
            return best
        n_cycles = missed_cycles(series.take(rows), best.take(rows))
        if not len(rows := rows[n_cycles > 0]):
            return best
        part = series.take(rows)
        memory = np.maximum(part.places.length / n_cycles[n_cycles > 0] / 5, 1)
        found = SerialNoise(best.noise[rows]).correlation
        noise = SerialNoise.first_order(np.minimum((memory - 1) / (memory + 1), found))
        again = replace(self, autocorrelation=0.0)(
            replace(part, noise=noise.parameters)
        )
        is_followed = again.deviance < best.deviance[rows] / 2
        return best.adopt(rows[is_followed], again, is_followed)

    def _compare(self, series: Series) -> Smooths:
        smallest, *others = sorted(set(self.sizes or ()))
        best = self.at_size(series, smallest)
        for size in others:
            trial = self.at_size(series, size)
            rows = np.flatnonzero(trial.ic < best.ic)
            best = best.adopt(rows, trial, rows)
        return best

    def _redo(
        self, part: Series, rows: IntArray, noise: FloatArray, best: Smooths
    ) -> bool:
        """Choose again, in place, for those of `rows` whose noise has changed."""
        changed = ~np.isclose(noise, best.noise[rows], 1e-3, 0).all(axis=1)
        if changed.any():
            again = self._compare(replace(part, noise=noise).take(changed))
            best.adopt(rows[changed], again, slice(None))
        return bool(changed.any())

    def at_size(self, series: Series, size: int) -> Smooths:
        """Return the best curves of one size, under the series' own noise."""
        basis = replace(self.basis, n_basis=int(size))
        # Ties go to the first candidate, which is the simplest.
        grid = None if self.alphas is None else np.unique(self.alphas)[::-1] * 1.0
        is_direct = is_spectral(series.family, self.criterion)
        stack = SpectralStack if is_direct else NewtonStack
        n_series, n_points = series.y.shape
        step = max(1, _STACK_SIZE // (is_direct * basis.n_basis**2 + 4 * n_points))
        if n_series <= step or (is_direct and series.is_shared):
            return choose_penalty(stack(series, basis, self.criterion), grid)
        parts = [
            choose_penalty(stack(series.take(some), basis, self.criterion), grid)
            for some in slices(n_series, step)
        ]
        return Smooths(*map(np.concatenate, zip(*parts, strict=True)))

    def _at_own_sizes(self, series: Series, sizes: IntArray | None) -> Smooths:
        if sizes is None or np.ptp(sizes) == 0:
            first = FIRST_SIZE * 2**self.basis.n_doublings
            return self.at_size(series, first if sizes is None else sizes[0])
        # All series take the commonest size first, which makes a record to write in.
        common = int(np.bincount(sizes).argmax())
        best = self.at_size(series, common)
        for size in np.unique(sizes[sizes != common]):
            rows = np.flatnonzero(sizes == size)
            best = best.adopt(rows, self.at_size(series.take(rows), size), slice(None))
        return best

    def _missed(self, series: Series, best: Smooths) -> Missed:
        n_bins = max(larger_sizes(series), default=FIRST_SIZE)
        return Missed(series, best, n_bins, self.basis.periodic)

    def _doubts(self, series: Series, best: Smooths, missed: Missed) -> BoolArray:
        """Return which series' residuals are not white."""
        doubts = may_be_serial(series, best)
        for size, fits in larger_sizes(series).items():
            doubts |= missed.has_structure(size) & fits
        return doubts

    def _grow(self, series: Series, best: Smooths) -> Smooths:
        """Return these curves, or better ones where they leave something to gain."""
        missed = self._missed(series, best)
        is_open = self._doubts(series, best, missed)
        for size, fits in larger_sizes(series).items():
            is_open |= missed.needs(size) & fits
        if len(rows := np.flatnonzero(is_open)):
            grown = self._refine(series.take(rows), best.take(rows))
            best = best.adopt(rows, grown, slice(None))
        return best

    def _refine(self, series: Series, best: Smooths) -> Smooths:
        """Try each larger size at whose scale the residuals still have structure.

        One size may be no better than the last although the next is, as with cycles.
        """
        sizes, is_due = larger_sizes(series), np.ones(len(series.y), bool)
        missed = self._review(series, best, is_due, sizes)
        for size, fits in sizes.items():
            if not len(rows := np.flatnonzero(missed.needs(size) & fits)):
                continue
            part = replace(series, noise=best.noise).take(rows)
            trial = self.at_size(part, size)
            is_total = self.criterion not in ("aic", "bic")
            unit = part.weight.sum(axis=-1) / part.n_samples if is_total else 1.0
            if (better := trial.ic < best.ic[rows] - _MARGIN * unit).any():
                best = best.adopt(rows[better], trial, better)
                # At even steps the noise is read from y itself, whatever the curve.
                is_due[rows[better]] |= not series.is_even
                missed = self._review(series, best, is_due, sizes)
        if is_due.any():
            self._review(series, best, is_due, {})
        return best

    def _review(
        self,
        series: Series,
        best: Smooths,
        is_due: BoolArray,
        sizes: dict[int, BoolArray],
    ) -> Missed:
        """Estimate the noise where that `is_due`, and return what the curves then miss.

        A cycle that one of `sizes` follows is fitted first, and its series stays due:
        at uneven steps it would pass for noise.
        """
        missed, wanted = self._missed(series, best), is_due.copy()
        if self.autocorrelation is not None or not wanted.any():
            return missed
        doubts = self._doubts(series, best, missed) | ~SerialNoise(best.noise).is_white
        for size, fits in sizes.items():
            rows = np.flatnonzero(wanted & doubts & fits & (size > best.n_basis))
            wanted[rows] = ~missed.has_cycle(size, rows)
        is_due &= ~wanted
        wanted &= doubts
        return (
            self._missed(series, best)
            if self._find_noise(series, best, wanted)
            else missed
        )

    def _find_noise(self, series: Series, best: Smooths, wanted: BoolArray) -> bool:
        """Estimate some series' noise, and return whether that changed any curve."""
        if not len(rows := np.flatnonzero(wanted)):
            return False
        noise, changed = (
            noise_about(series.take(rows), best.take(rows), self.basis),
            False,
        )
        for size in np.unique(sizes := best.n_basis[rows]).tolist():
            own = rows[sizes == size]
            alone = replace(self, sizes=[size])
            changed |= alone._redo(series.take(own), own, noise[sizes == size], best)
        return changed


def larger_sizes(series: Series) -> dict[int, BoolArray]:
    """Return the sizes to grow through, and which series have the points for each."""
    room = np.minimum(_LARGEST_SHARE * series.n_samples, series.most_functions)
    return {size: size <= room for size in _LARGER_SIZES.tolist() if size <= room.max()}
