"""What a curve has missed, judged from its residuals."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.ndimage import convolve1d

from skwic._typing import BoolArray, FloatArray
from skwic.dependence import SerialNoise
from skwic.splines.basis import BSplineBasis
from skwic.splines.smoothing.records import Series, Smooths, accumulate

# A curve that uses this share of its functions is held back by their number. Then this
# little structure, over that of noise, is worth a trial.
_FULL, _LITTLE = 0.78, 1.15
# A periodogram peak this far above its neighbours is a cycle; noise seldom has one.
_PEAK = 16.0
_NEIGHBOURS = (np.abs(np.arange(-10, 11)) > 2) / 16


class Missed:
    """Sums of residuals over equal bins, which show whether more functions would help.

    Sizes are `n_bins` over powers of two.
    """

    def __init__(
        self, series: Series, smooths: Smooths, n_bins: int, periodic: bool
    ) -> None:
        bins = BSplineBasis(n_bins, 0, 1, periodic, "constant").design(series.unit)
        share = series.weight / series.weight.sum(axis=-1, keepdims=True)
        self._series, self._smooths = series, smooths
        self._found: dict[int, BoolArray] = {}
        self._residual = series.gradient(smooths.predictor)
        weighted = share * self._residual
        self._square = np.maximum(np.vecdot(weighted, self._residual), 1e-300)
        if series.family.is_quadratic:
            self._square = np.maximum(self._square, smooths.deviance)
        self._mass = _halvings(bins.adjoint(share))
        self._sums = _halvings(accumulate(bins, weighted))

    def needs(self, size: int) -> BoolArray:
        """Return whether `size` functions are worth a trial."""
        edf, n_basis = self._smooths.edf, self._smooths.n_basis
        is_full = (edf > _FULL * n_basis) & (2 * n_basis == size)
        if is_full.any():
            is_full &= self._is_finer(size) & self._differ(size, _LITTLE)
        return self.has_structure(size) | is_full

    def _is_finer(self, size: int) -> BoolArray:
        """Once bins hold one distinct x each, finer knots can add nothing."""
        fine, coarse = (np.count_nonzero(self._mass[k], -1) for k in (size, size // 2))
        return fine > 1.25 * coarse

    def has_structure(self, size: int) -> BoolArray:
        """Return whether `size` bins differ by far more than the noise explains."""
        if size not in self._found:
            # A large basis costs more to try, and has more freedom to pay for.
            excess = min(1 + size / 80, 2.0)
            self._found[size] = (
                self._differ(size, excess)
                & self._is_finer(size)
                & (size > self._smooths.n_basis)
            )
        return self._found[size]

    def _differ(self, size: int, excess: float) -> BoolArray:
        smooths, n_samples = self._smooths, self._series.n_samples
        sums, mass = self._sums[size], self._mass[size]
        between = np.vecdot(sums * sums, 1 / np.where(mass > 0, mass, 1.0))
        occupied = np.count_nonzero(mass, axis=-1)
        within = (self._square - between) / np.maximum(n_samples - occupied, 1)
        bar = excess * occupied - smooths.edf
        found = between > within * np.maximum(bar, occupied / 2)
        if len(rows := np.flatnonzero(found & ~SerialNoise(smooths.noise).is_white)):
            found[rows] = between[rows] > excess * self._noise_between(size, rows)
        return found

    @cached_property
    def _noise_variance(self) -> FloatArray:
        # Within the bins, missed signal would pass for noise; in bends it does not.
        values = self._series.places.gather(self._residual)
        bends = np.diff(values, 2)
        share = np.vecdot(bends, bends) / (np.vecdot(values, values) + 1e-300)
        return self._square * share / SerialNoise(self._smooths.noise).roughness

    def _noise_between(self, size: int, rows: Any) -> FloatArray:
        """Return the mean square that correlated noise would put between the bins."""
        series, edf = self._series, self._smooths.edf[rows, None].clip(0.5, size)
        # The spectrum is smooth, so a few waves of the missed ones stand for all.
        edges = edf * (size / edf) ** np.linspace(0, 1, 7)
        step = (
            series.frequency_step if series.is_shared else series.frequency_step[rows]
        )
        power = SerialNoise(self._smooths.noise[rows]).power(
            step * np.sqrt(edges[:, 1:] * edges[:, :-1])
        )
        total = np.vecdot(power, np.diff(edges))
        return self._noise_variance[rows] * total / series.n_samples[rows]

    def has_cycle(self, size: int, rows: Any) -> BoolArray:
        """Return whether the residuals hold a cycle that `size` functions follow."""
        power = np.abs(np.fft.rfft(self._sums[size][rows])) ** 2
        is_peak = power > _PEAK * convolve1d(power, _NEIGHBOURS, mode="mirror")
        return is_peak[:, : int(size / 2.5)].any(axis=-1)


def _halvings(sums: FloatArray) -> dict[int, FloatArray]:
    """Return the sums over ever fewer bins, by their number."""
    merged = {sums.shape[-1]: sums}
    while sums.shape[-1] % 2 == 0:
        sums = sums[..., ::2] + sums[..., 1::2]
        merged[sums.shape[-1]] = sums
    return merged
