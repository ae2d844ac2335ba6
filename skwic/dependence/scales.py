"""The power of a sequence's noise at each scale.

Noise is spread over both time and frequency. A cycle is not: it is a line in the
spectrum. Nor is a peak or a jump: it is a burst at one place, from scale to scale. Both
are left out.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.fft import dct, idct
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from skwic._typing import BoolArray, FloatArray, IntArray

# A square of this many times the typical one is a line; a burst; a burst that goes on.
_LINE, _BURST, _LASTING = 9.0, 9.0, 3.0
_MEDIAN_SQUARE = 0.455
# A season's least share of the power, and its harmonics' over what lies between them.
_STRONG, _HARMONIC = 0.25, 3.0


def list_scales(length: int) -> IntArray:
    """Return the numbers of neighbours that are summed: 1, 2, 4, ..."""
    return 2 ** np.arange(int(np.log2(length / 3.5)) + 1)


def response(scales: IntArray, frequency: FloatArray) -> FloatArray:
    """Return how each scale weighs each frequency, up to a factor."""
    angle = np.pi / 2 * frequency
    return np.sin(scales[:, None] * angle) ** 6 / np.sin(angle) ** 2


class Scales(NamedTuple):
    """What is measured of m sequences.

    Attributes
    ----------
    power, n_terms : ndarray of shape (m, n_scales)
        The mean square of second differences of sums, which is 1 for unit white noise,
        and the degrees of freedom that it rests on.
    season : ndarray of shape (m,)
        The cosine of a strong cycle that has harmonics, or else 0.
    """

    power: FloatArray
    n_terms: FloatArray
    season: IntArray


def measure_scales(sequences: FloatArray) -> Scales:
    """Measure sequences (m, n)."""
    length = sequences.shape[-1]
    line, scales = np.linspace(-1, 1, length), list_scales(length)
    cosines = dct(sequences - np.outer(sequences @ line / (line @ line), line))
    # A cycle falls between the cosines, and shows in a few of them.
    spread = uniform_filter1d(cosines**2, 3).clip(0)
    sums = idct(_without_lines(cosines, spread))
    raw, power, share = np.zeros((3, len(sums), len(scales)))
    near_burst = np.zeros(sums.shape, bool)
    for k, scale in enumerate(scales):
        # Sums overlap by half, so a disjoint one starts `lag` entries on.
        lag = min(scale, 2)
        bends = sums[:, 2 * lag :] - 2 * sums[:, lag:-lag] + sums[:, : -2 * lag]
        squares = bends**2 / (6 * scale)
        centres = scale // lag * np.arange(squares.shape[1]) + 3 * scale // 2
        is_suspect = near_burst[:, centres]
        raw[:, k] = squares.mean(axis=1)
        # Most bends of discrete values can be zero, which makes the others no bursts.
        level = np.maximum(_typical(squares, ~is_suspect), raw[:, :1])
        limit = np.where(is_suspect, _LASTING, _BURST) * level
        kept = ~(is_suspect | maximum_filter1d(squares > limit, 3))
        share[:, k] = kept.mean(axis=1)
        power[:, k] = np.vecdot(squares, kept) / kept.sum(axis=1).clip(1)
        # The next scale's contrasts span six times this scale.
        near_burst[:] = False
        near_burst[:, centres] = squares > limit
        near_burst = maximum_filter1d(near_burst, 6 * scale + 1)
        sums = (sums[:, lag:] + sums[:, :-lag])[:, ::lag]
    # Spikes are bursts at the fine scales alone, but are white noise all the same.
    power = np.maximum(power, np.minimum(raw, raw[:, :1]))
    count = share * (length - 2 * scales) / (2 * scales) + 1e-9
    return Scales(power + 1e-300, count, _shaped_season(spread))


def _shaped_season(spread: FloatArray) -> IntArray:
    series, length = np.arange(len(spread))[:, None], spread.shape[-1]
    first = spread[:, 4:].argmax(axis=1, keepdims=True) + 4

    def near(multiples: list[float]) -> FloatArray:
        index = (first * multiples).astype(int)[..., None] + np.arange(-1, 2)
        return spread[series[..., None], index.clip(max=length - 1)].max(axis=-1)

    between = near([1.5, 2.5, 3.5])
    peak = near([1])[:, 0]
    is_strong = (3 * peak > _STRONG * spread[:, 4:].sum(axis=1)) & (
        peak > _LINE * between[:, 0]
    )
    around = np.sqrt(between[:, 1:] * between[:, :-1])
    has_harmonic = (near([2, 3]) > _HARMONIC * around).any(axis=1)
    return first[:, 0] * (is_strong & has_harmonic)


def _without_lines(cosines: FloatArray, spread: FloatArray) -> FloatArray:
    """Cut the cycles down to their surroundings, in place."""
    squares, length = cosines**2, cosines.shape[-1]
    edges = np.geomspace(6, length, int(2 * np.log2(length / 6)) + 1).astype(int)
    for low, high in pairwise(edges):
        around = squares[:, int(low / 1.5) : max(int(high * 1.5), low + 10)]
        level = _typical(around, np.ones(around.shape, bool))
        is_line = (spread[:, low:high] > _LINE * level) & (squares[:, low:high] > level)
        band = cosines[:, low:high]
        np.copyto(band, np.copysign(np.sqrt(level), band), where=is_line)
    return cosines


def _typical(squares: FloatArray, counts: BoolArray) -> FloatArray:
    """Return the mean (m, 1) of the squared normal values that count, less outliers."""
    ordered = np.sort(np.where(counts, squares, np.inf))
    median = ordered[np.arange(len(ordered)), counts.sum(axis=-1) // 2, None]
    kept = counts & (squares <= _BURST / _MEDIAN_SQUARE * median)
    return (np.vecdot(squares, kept) / kept.sum(axis=-1).clip(1))[:, None]
