"""The choice of basis size: from a grid, or by growing as far as the data need."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import convolve1d

from skwic._typing import BoolArray, FloatArray
from skwic.splines.basis import BSplineBasis
from skwic.splines.smoothing.newton import NewtonStack
from skwic.splines.smoothing.records import Series, Smooths
from skwic.splines.smoothing.search import choose_penalty
from skwic.splines.smoothing.spectral import SpectralStack, is_spectral

FIRST_SIZE = 20
_LARGER_SIZES = FIRST_SIZE * 2 ** np.arange(1, 7)
# A basis grows to at most this share of the points.
_LARGEST_SHARE = 0.7
# Entries of the k × k matrices, and of their like, that a stack holds at a time.
_STACK_SIZE = 2**18
# A periodogram peak this far above its neighbours is a cycle; noise seldom has one.
_PEAK = 16.0
_NEIGHBOURS = (np.abs(np.arange(-10, 11)) > 2) / 16

_Smoother = Callable[[Series, int], Smooths]


def choose_smoothing(
    series: Series,
    basis: BSplineBasis,
    sizes: Sequence[int] | None = None,
    alphas: Sequence[float] | None = None,
    criterion: str = "ic_corrected",
) -> Smooths:
    """Return the curve that each series' criterion prefers.

    Each minimizes ``Σ vᵢ lossᵢ / Σv + α β′Pβ / 2``.

    Parameters
    ----------
    series : Series
        The data.
    basis : BSplineBasis
        The kind of basis; its size is not used.
    sizes : sequence of int, default=None
        The numbers of basis functions to compare. None starts at 20 and doubles.
    alphas : sequence of float, default=None
        The penalties to compare. None searches all.
    criterion : str, default="ic_corrected"
        A key of `skwic.criteria.CRITERIA`.
    """
    if series.family.is_quadratic and series.offset is not None:
        rest = series._replace(y=series.y - series.offset, offset=None)
        best = choose_smoothing(rest, basis, sizes, alphas, criterion)
        return best._replace(predictor=best.predictor + series.offset)
    # Ties go to the first candidate, which is the simplest.
    grid = None if alphas is None else np.unique(alphas)[::-1].astype(float)

    def smooth(part: Series, size: int) -> Smooths:
        return _smooth(part, replace(basis, n_basis=int(size)), grid, criterion)

    if sizes is None:
        return _grow(series, smooth, basis.periodic)
    smallest, *others = sorted(set(sizes))
    best = smooth(series, smallest)
    for size in others:
        trial = smooth(series, size)
        rows = np.flatnonzero(trial.ic < best.ic)
        best = best.adopt(rows, trial, rows)
    return best


def _smooth(
    series: Series, basis: BSplineBasis, alphas: FloatArray | None, criterion: str
) -> Smooths:
    is_direct = is_spectral(series.family, criterion)
    stack = SpectralStack if is_direct else NewtonStack
    n_series, n_points = series.y.shape
    step = max(1, _STACK_SIZE // (basis.n_basis**2 + 4 * n_points))
    if n_series <= step or (is_direct and series.is_shared):
        return choose_penalty(stack(series, basis, criterion), alphas)
    parts = [
        choose_penalty(
            stack(series.take(slice(start, start + step)), basis, criterion), alphas
        )
        for start in range(0, n_series, step)
    ]
    return Smooths(*map(np.concatenate, zip(*parts, strict=True)))


def _grow(series: Series, smooth: _Smoother, periodic: bool) -> Smooths:
    """Try each larger size at whose scale the residuals still have structure.

    One size may be no better than the last although the next is, as with many cycles.
    """
    best = smooth(series, FIRST_SIZE)
    room = _LARGEST_SHARE * series.n_samples
    sizes = _LARGER_SIZES[room.max() >= _LARGER_SIZES]
    if not len(sizes):
        return best
    residuals = _BinnedResiduals(series, best, int(sizes[-1]), periodic)
    for size in sizes:
        rows = np.flatnonzero(residuals.has_structure(size, best) & (size <= room))
        if not len(rows):
            continue
        part = series.take(rows)
        trial = smooth(part, size)
        # BIC's price keeps the basis from chasing correlated noise, which has no peak.
        n_samples = part.n_samples
        price = np.where(residuals.has_cycle(size, rows), 2.0, np.log(n_samples))
        gain = n_samples * _relative_gain(part, best.deviance[rows], trial)
        better = gain > price * np.maximum(trial.edf - best.edf[rows], 1.0)
        if better.any():
            best = best.adopt(rows[better], trial, better)
            residuals = _BinnedResiduals(series, best, int(sizes[-1]), periodic)
    return best


def _relative_gain(series: Series, deviance: FloatArray, trial: Smooths) -> FloatArray:
    """Return the likelihood ratio per point, allowing for overdispersion."""
    if series.family.has_dispersion:
        return np.log(deviance / trial.deviance)
    return (deviance - trial.deviance) / trial.dispersion


class _BinnedResiduals:
    """Sums of residuals over equal bins, which show what a basis has missed."""

    def __init__(
        self, series: Series, smooths: Smooths, n_bins: int, periodic: bool
    ) -> None:
        bins = BSplineBasis(n_bins, 0, 1, periodic, "constant").design(series.unit)
        share = series.weight / series.weight.sum(axis=-1, keepdims=True)
        if series.family.is_quadratic:
            residual = smooths.predictor - series.y
        else:
            residual = series.family(series.y).terms(smooths.predictor).gradient
        weighted = share * residual
        self._n_samples = series.n_samples
        self._square = np.maximum(np.vecdot(weighted, residual), 1e-300)
        if series.family.is_quadratic:
            self._square = np.maximum(self._square, smooths.deviance)
        self._mass = bins.adjoint(share)
        self._sums = (
            bins.adjoint(weighted.T).T if series.is_shared else bins.adjoint(weighted)
        )

    def has_structure(self, size: int, smooths: Smooths) -> BoolArray:
        """Return whether `size` bins differ by far more than noise explains."""
        sums, mass = _merge(self._sums, size), _merge(self._mass, size)
        between = np.vecdot(sums, sums / np.where(mass > 0, mass, 1.0))
        occupied = np.count_nonzero(mass, axis=-1)
        within = (self._square - between) / np.maximum(self._n_samples - occupied, 1)
        # A large basis costs more to try, and has more degrees of freedom to pay for.
        bar = min(1 + size / 80, 2.0) * occupied - smooths.edf
        # Once bins hold one distinct x each, finer knots can add nothing.
        is_finer = occupied > 1.25 * np.count_nonzero(_merge(mass, size // 2), axis=-1)
        return is_finer & (between > within * np.maximum(bar, occupied / 2))

    def has_cycle(self, size: int, rows: np.ndarray) -> BoolArray:
        """Return whether the residuals hold a cycle that `size` functions follow."""
        power = np.abs(np.fft.rfft(_merge(self._sums[rows], size))) ** 2
        is_peak = power > _PEAK * convolve1d(power, _NEIGHBOURS, mode="mirror")
        return is_peak[:, : int(size / 2.5)].any(axis=-1)


def _merge(sums: FloatArray, size: int) -> FloatArray:
    """Add neighbouring bins until `size` are left."""
    while sums.shape[-1] > size:
        sums = sums[..., ::2] + sums[..., 1::2]
    return sums
