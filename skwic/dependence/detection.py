"""Tell correlated noise from signal in a sequence.

Its power at each scale is explained, by Whittle's likelihood, as `SerialNoise` plus a
smooth signal, whose spectrum falls faster than that of any such noise.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from skwic._blocks import blocks
from skwic._typing import BoolArray, FloatArray
from skwic.dependence.noise import SerialNoise
from skwic.dependence.places import Places
from skwic.dependence.scales import Scales, list_scales, measure_scales, response

_LEAST_PLACES = 16
# No model is exact, so no scale counts for more degrees of freedom than this.
_MOST_COUNT = 400.0
_POLES = 1 - 0.85 * 0.8 ** np.arange(19)
# d, the slow part's share of the variance, and the deviance that the shape costs.
_SHAPES = np.array([(1, 1, 3), (2, 1, 3), (1, 0.8, 4), (1, 0.5, 4), (1, 0.2, 4)])
# Noise must forget this many times within a series; anything slower is a trend.
_LEAST_SPANS = 18.0
# A signal stands above the noise by at most a ceiling, and falls as a power of the
# frequency from a cutoff. These are the powers and ceilings. The last three are faint,
# and would pass for any noise, so only a season allows them.
_SIGNALS = np.array([(4, np.inf), *((12, c) for c in (1e4, 1e3, 100, 35, 12, 4))])
# What a low signal costs that covers over an eighth of the frequencies, as noise does.
_BROAD_PRICE = 5.0
# A season that is no sine differs from year to year among its harmonics too. So any
# signal may reach this far past it, and correlated noise costs this much more.
_HARMONICS, _SEASON_PRICE = 8, 5.0


def looks_serial(
    residual: FloatArray, places: Places, edf: Any, errors: float = 2.0
) -> BoolArray:
    """Return whether a smoother's residuals (m, n) are worth passing to `find_noise`.

    They are if neighbours are more alike, by this many standard `errors`, than its
    degrees of freedom leave them under white noise.
    """
    values, length = places.gather(residual), places.length
    square = np.vecdot(values, values) + 1e-300
    correlation = np.vecdot(values[:, 1:], values[:, :-1]) / square
    return (correlation + edf / length) * np.sqrt(length) > errors


def find_noise(
    residual: FloatArray, places: Places, trend: FloatArray | float = 0.0
) -> SerialNoise:
    """Return the noise in each of m series.

    Parameters
    ----------
    residual : ndarray of shape (m, n)
        What a fit leaves of each row, in units of equal variance.
    places : Places
        The order of the rows.
    trend : ndarray of shape (m, the longest length), default=0
        The fit's curve in those units, at even steps. It holds the slowest noise.
    """
    values = places.gather(residual)
    lengths = np.broadcast_to(places.length, len(values))
    n_rows = places.present.sum(axis=-1)
    noise = SerialNoise.first_order(np.zeros(len(values)))
    sequences = values + trend * np.sqrt(n_rows / lengths)[:, None]
    # Dropping up to 3% leaves few distinct lengths, which all transform fast.
    step = 2 ** (np.frexp(lengths)[1] - 6).clip(0)
    kept = lengths // step * step
    for length in np.unique(kept[kept >= _LEAST_PLACES]).tolist():
        members = np.flatnonzero(kept == length)
        for some in blocks(len(members), length):
            scales = measure_scales(sequences[members[some], :length])
            noise.parameters[members[some]] = _likeliest(scales, length)
    square = np.vecdot(residual * places.present, residual) + 1e-300
    shared = np.vecdot(values, values) / lengths / (square / n_rows)
    noise.parameters[:, 2:] *= np.where(noise.is_white, 1, shared.clip(1))[:, None]
    return noise


class _Models(NamedTuple):
    """Spectra of sequences of one length: each noise with each signal.

    Attributes
    ----------
    precision : ndarray of shape (n_scales, n_noises * n_signals)
    log_power : ndarray
        Likewise, with a last row for the noises' prices.
    poles : ndarray of shape (n_poles,)
        The noises are white noise, and then each shape with each of these.
    least_season : ndarray of shape (n_signals,)
        The slowest season that allows a signal; 0 if it needs none.
    """

    precision: FloatArray
    log_power: FloatArray
    poles: FloatArray
    least_season: FloatArray


def _parameters(pole: Any, shape: Any) -> FloatArray:
    order, slow, _ = np.moveaxis(shape, -1, 0)
    return np.stack(np.broadcast_arrays(pole, order, slow, 1 - slow), -1)


@lru_cache(maxsize=32)
def _models(length: int, has_season: bool) -> _Models:
    edges = np.geomspace(0.5, length, 16 * int(np.log2(length)))
    index = np.sqrt(edges[1:] * edges[:-1])
    weight = response(list_scales(length), index / length) * np.diff(edges)
    weight /= weight.sum(axis=1, keepdims=True)
    is_trend = _SHAPES[:, :1] / (1 - _POLES) * _LEAST_SPANS > length
    poles = _POLES[: max(1, np.count_nonzero(~is_trend[0]))]
    price = np.where(is_trend, 1e9, _SHAPES[:, 2:] + 2 * np.log(len(_POLES)))
    coloured = _parameters(poles, _SHAPES[:, None]).reshape(-1, 4)
    noise = SerialNoise(np.vstack([[0, 1, 1, 0], coloured])[:, None])

    cutoffs = np.geomspace(1, length / 2, int(1.5 * np.log2(length)))
    is_usual = (cutoffs <= length / 4) & (_SIGNALS[:, 1:] >= 100)
    kind, place = np.nonzero(is_usual | has_season)
    steepness, ceiling = _SIGNALS[kind].T[..., None]
    signal = 1 / ((index / cutoffs[place, None]) ** steepness + 1 / ceiling)
    level = noise.power(cutoffs[place] / length)[:, 0, :, None]
    power = noise.power(index / length) @ weight.T + level * (signal @ weight.T)
    power = power.reshape(-1, len(weight)).T
    least_season = cutoffs[place] / _HARMONICS * ~is_usual[kind, place]
    price = np.append(_SEASON_PRICE * -has_season, price[:, : len(poles)])
    is_broad = (cutoffs[place] > length / 8) & (ceiling[:, 0] <= 100) & (not has_season)
    log_power = np.vstack(
        [np.log(power), np.add.outer(price, _BROAD_PRICE * is_broad).ravel()]
    )
    return _Models(1 / power, log_power, poles, least_season)


def _likeliest(scales: Scales, length: int) -> FloatArray:
    """Return white noise, or the likeliest shape with the posterior mean of its ρ."""
    parameters = np.empty((len(scales.power), 4))
    for has_season in np.unique(scales.season > 0).tolist():
        models, members = (
            _models(length, has_season),
            np.flatnonzero((scales.season > 0) == has_season),
        )
        chance = np.concatenate(
            [
                _posterior(Scales(*(a[members[some]] for a in scales)), models)
                for some in blocks(len(members), models.precision.shape[1])
            ]
        )
        is_white = 2 * chance[:, :1] > chance.sum(axis=-1, keepdims=True)
        chance = chance[:, 1:].reshape(len(members), len(_SHAPES), -1)
        shape = chance.sum(axis=-1).argmax(axis=-1)
        chance = chance[np.arange(len(shape)), shape]
        pole = 1 - np.exp(chance @ np.log(1 - models.poles) / chance.sum(axis=-1))
        parameters[members] = np.where(
            is_white, [0, 1, 1, 0], _parameters(pole, _SHAPES[shape])
        )
    return parameters


def _posterior(scales: Scales, models: _Models) -> FloatArray:
    """Return the probability of each noise, up to a factor."""
    count = scales.n_terms / (1 + scales.n_terms / _MOST_COUNT)
    total = count.sum(axis=1, keepdims=True)
    # Minus half the deviance, with the variance profiled out.
    value = count * scales.power @ models.precision
    np.log(value, out=value)
    value *= -total / 2
    value -= np.column_stack([count, np.ones(len(count))]) / 2 @ models.log_power
    value = value.reshape(len(count), -1, len(models.least_season))
    if scales.season.any():
        value -= 1e9 * (models.least_season > scales.season[:, None])[:, None]
    value -= value.max(axis=(1, 2), keepdims=True)
    # Clipped, since subnormal numbers are slow.
    return np.einsum("ijk->ij", np.exp(value.clip(-100, out=value), out=value))
