"""The bootstrap estimate of a fit's optimism."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import compress
from math import inf
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from skwic._typing import FloatArray
from skwic._validation import check_integer
from skwic.exceptions import CriterionUnavailableError
from skwic.fit import Fit
from skwic.fit.focus import CriterionValue, Focus

Refit = Callable[[FloatArray], Iterable[Fit | Exception]]


@dataclass(frozen=True)
class Bootstrap:
    """The criterion ``2 Σ wᵢ lossᵢ + 2 bias``, with the bias found by resampling.

    The model is refitted to each resample of the rows, or of the groups. The bias is
    the mean amount by which a refit's weighted loss on the original rows exceeds that
    on its own resample. Resamples on which a candidate cannot be fitted are skipped;
    if most are, its criterion is infinite.

    Parameters
    ----------
    n_resamples : int, default=100
        The number of resamples. Each costs one more pass over the grid.
    random_state : int, RandomState or None, default=None
        Seeds the resamples. In a search, None takes the search's own.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from skwic import WeightedICSearchCV
    >>> search = WeightedICSearchCV(
    ...     Ridge(), {"alpha": [0, 1, 100]}, criterion=Bootstrap(20), random_state=0
    ... )
    >>> search.fit(*load_diabetes(return_X_y=True)).best_params_
    {'alpha': 0}
    """

    n_resamples: int = 100
    random_state: Any = field(default=None, repr=False)

    def __post_init__(self) -> None:
        check_integer(self.n_resamples, "n_resamples", 1)

    def resample(
        self,
        refit: Refit,
        sample_weight: FloatArray | None,
        fit: Fit,
        focus: Focus,
        mapper: Callable[[Any, Sequence[Any]], Iterable[Any]] = map,
    ) -> "Resampled":
        """Refit a path to every resample.

        `refit` maps sample weights to the path's fits, and `fit` is one of those to
        the original rows. `mapper` may be a parallel ``map``.
        """
        draw = _Draw.of(fit, focus)
        weight = np.ones(len(fit.weight)) if sample_weight is None else sample_weight
        rng = check_random_state(self.random_state)
        seeds = rng.randint(2**31 - 1, size=self.n_resamples).tolist()
        work = partial(_excess_losses, refit, np.asarray(weight), focus, draw)
        excess = np.array(list(mapper(work, seeds))).T
        return Resampled(draw, seeds, excess)


class _Draw(NamedTuple):
    """Each row's unit, and the units that take part; the others stay as they are."""

    units: np.ndarray
    present: np.ndarray

    @classmethod
    def of(cls, fit: Fit, focus: Focus) -> "_Draw":
        units = np.arange(len(fit.weight)) if focus.groups is None else focus.groups
        return cls(units, np.flatnonzero(np.bincount(units, fit.weight)))

    def counts(self, seed: int) -> FloatArray:
        """Return how often each row occurs in a resample."""
        size = len(self.present)
        drawn = np.random.default_rng(seed).integers(size, size=size)
        counts = np.ones(self.units.max() + 1)
        counts[self.present] = np.bincount(drawn, minlength=size)
        return counts[self.units]


class Resampled:
    """The excess loss of each candidate (rows) on each resample (columns)."""

    def __init__(self, draw: _Draw, seeds: list[int], excess: FloatArray) -> None:
        self.draw, self.seeds, self.excess = draw, seeds, excess
        self._mean_counts = lru_cache(maxsize=1)(self._average_counts)

    def value(self, fit: Fit, focus: Focus, position: int) -> CriterionValue:
        """Return the criterion of the path's fit at `position`."""
        is_fitted = ~np.isnan(self.excess[position])
        terms = fit.weighted_loss(focus)
        if 2 * is_fitted.sum() < len(is_fitted) or not np.isfinite(terms).all():
            return focus.summarize(fit, inf, fit.loss)
        # The original fit's own excess has mean zero over resamples, and subtracting
        # it removes most of the sampling noise.
        noise = (1 - self._mean_counts(tuple(compress(self.seeds, is_fitted)))) @ terms
        bias = self.excess[position, is_fitted].mean() - noise
        return focus.summarize(fit, 2 * float(terms.sum() + bias), fit.loss)

    def _average_counts(self, seeds: tuple[int, ...]) -> FloatArray:
        return np.divide(sum(map(self.draw.counts, seeds)), len(seeds))


def _excess_losses(
    refit: Refit, weight: FloatArray, focus: Focus, draw: _Draw, seed: int
) -> list[float]:
    """Return each refit's loss on all rows less that on its resample, or NaN."""
    counts = draw.counts(seed)
    changed = counts != 1
    surplus = 1 - counts[changed]
    excess = []
    for fit in refit(weight * counts):
        if isinstance(fit, CriterionUnavailableError):
            raise fit
        if isinstance(fit, Exception):
            excess.append(np.nan)
        else:
            excess.append(surplus @ fit.weighted_loss(focus)[changed])
    return excess
