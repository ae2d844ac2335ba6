"""What a criterion weights, and the record that it returns."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf, isfinite
from typing import Protocol

import numpy as np

from skwic._typing import FloatArray, IntArray
from skwic.fit.key import LossKey
from skwic.fit.row_weight import RowWeight, check_some_weight
from skwic.fit.spread import Spread, random_signs

WEIGHT_KINDS = ("importance", "frequency", "precision")


class _Fit(Protocol):
    """What a focus reads of a `Fit`."""

    key: LossKey
    weight: FloatArray
    loss: FloatArray
    edf: float
    own_weight: RowWeight | None

    def deviance(self, value: float, focus: "Focus") -> float: ...


@dataclass(frozen=True, slots=True)
class CriterionValue:
    """A fitted model's information criterion; lower is better.

    Attributes
    ----------
    value : float
        ``fit + penalty``.
    fit : float
        Twice the weighted training loss.
    penalty : float
        The estimate of how much `fit` flatters the model.
    edf : float
        Effective degrees of freedom.
    score : float
        ``-value / (2 Σw)``: minus the expected weighted mean loss of new rows.
    standard_error : float
        The standard error of the weighted mean row loss.
    deviance : float
        `value` on the scale of a likelihood ratio, free of the units of y and of the
        weights. Its differences give Akaike weights.
    sketch : ndarray or None
        See `Spread`.
    noise : float
        The noise per degree of freedom that the residuals show, over what `deviance`
        assumes. A search divides all deviances by its best candidate's.
    """

    value: float
    fit: float
    penalty: float
    edf: float
    score: float = field(repr=False)
    standard_error: float = field(repr=False)
    deviance: float = field(repr=False)
    sketch: FloatArray | None = field(default=None, repr=False, compare=False)
    noise: float = field(default=1.0, repr=False)


@dataclass(frozen=True, eq=False)
class Focus:
    """The weights of a criterion and its independent units.

    Attributes
    ----------
    row_weight : RowWeight
        The criterion's weights w, with the functions that they came from.
    proper : RowWeight or None
        Set under a ``score_weight`` function: w, with only that function left free to
        vary with y. Criteria then take their proper form.
    groups : ndarray of shape (n_samples,) or None
        Codes 0, 1, ... of the independent units. None means that each row is one.
    size : ndarray of shape (n_samples,) or None
        How many observations' worth of information each row holds. None means one.
    is_repeated : bool
        Whether a row stands for `size` rows, of which one is left out at a time.
    fitted : ndarray of shape (n_samples,) or None
        The fit weights v. None means w.
    """

    row_weight: RowWeight
    proper: RowWeight | None = None
    groups: IntArray | None = None
    size: FloatArray | None = None
    is_repeated: bool = False
    fitted: FloatArray | None = None

    @classmethod
    def of(
        cls,
        fit: _Fit,
        sample_weight: RowWeight | None = None,
        score_weight: RowWeight | None = None,
        groups: IntArray | None = None,
        weight_kind: str = "importance",
    ) -> "Focus":
        """Return the focus for all fits that share this fit's weights."""
        units = groups, *_read_sizes(fit, sample_weight, weight_kind), fit.weight
        own = fit.own_weight if score_weight is None else score_weight
        if own is None:
            return cls(sample_weight or RowWeight(fit.weight, fit.weight), None, *units)
        whole = proper = own
        if sample_weight is not None:
            whole = own * sample_weight
            proper = own * RowWeight(sample_weight.values, sample_weight.values)
            check_some_weight(whole.values)
        is_proper = score_weight is not None and bool(score_weight.functions)
        return cls(whole, proper if is_proper else None, *units)

    @property
    def weight(self) -> FloatArray:
        """The weights w, shape (n_samples,)."""
        return self.row_weight.values

    @property
    def fit_weight(self) -> FloatArray:
        """The fit weights v, shape (n_samples,)."""
        return self.weight if self.fitted is None else self.fitted

    @property
    def is_proper_in_y(self) -> bool:
        """Whether a ``score_weight`` function depends on y."""
        return self.proper is not None and self.proper.depends_on_y

    @cached_property
    def n_samples(self) -> float:
        """The number of rows with positive weight, repeats included."""
        if self.is_repeated:
            return self._total_size
        return int(np.count_nonzero(self.weight))

    @cached_property
    def _total_size(self) -> float:
        size = np.ones(len(self.weight)) if self.size is None else self.size
        return float(size @ (self.weight > 0))

    @cached_property
    def total_weight(self) -> float:
        """Σw."""
        return float(self.weight.sum())

    @cached_property
    def unit(self) -> float:
        """Σw²/Σw, over observations: the weight of one effective observation."""
        return float((self.weight / self.total_weight) @ self.observation_weight)

    @cached_property
    def fit_unit(self) -> float:
        """`unit` for the fit weights."""
        weight = self.fit_weight
        return float((weight / weight.sum()) @ self._per_observation(weight))

    @cached_property
    def observation_weight(self) -> FloatArray:
        """The weight of one observation in each row."""
        return self._per_observation(self.weight)

    def _per_observation(self, weight: FloatArray) -> FloatArray:
        return weight if self.size is None else weight / self.size

    @cached_property
    def row_count(self) -> FloatArray:
        """How many rows each one stands for in the fit."""
        repeats = self.size if self.is_repeated and self.size is not None else 1.0
        return (self.fit_weight > 0) * repeats

    @cached_property
    def n_fitted(self) -> float:
        """The number of rows in the fit, repeats included."""
        return float(self.row_count.sum())

    @cached_property
    def left_out(self) -> FloatArray:
        """The fit weight that goes when a row, or one repeat of it, is left out."""
        return self._per_unit(self.fit_weight)

    def _per_unit(self, weight: FloatArray) -> FloatArray:
        is_split = self.is_repeated and self.groups is None
        return self._per_observation(weight) if is_split else weight

    @cached_property
    def rescaled(self) -> "Focus":
        """The same focus with its weights scaled to a mean of 1 per observation."""
        weight = self.weight * (self._total_size / self.total_weight)
        return replace(self, row_weight=RowWeight(weight, weight), proper=None)

    @cached_property
    def _is_complete(self) -> bool:
        return bool(self.weight.all())

    def mask(self, values: FloatArray) -> FloatArray:
        """Return `values` zeroed at rows of no weight, where they may be infinite."""
        if self._is_complete:
            return values
        return np.where(self.weight > 0, values, 0.0)

    def total(self, values: FloatArray) -> float:
        """Return Σ wᵢ valuesᵢ."""
        return float(self.weight @ self.mask(values))

    def spread(self, loss: FloatArray) -> Spread:
        """Return the sampling error of the weighted mean of `loss`."""
        mean = self.total(loss) / self.total_weight
        if not abs(mean) < 1e100:
            return Spread(inf)
        deviation = self.mask(loss) - mean
        deviation *= self.signed_share
        if self.groups is not None:
            deviation = np.bincount(self.groups, deviation).astype(float)
        return Spread.of(deviation)

    @cached_property
    def signed_share(self) -> FloatArray:
        """What turns a row's deviation into its term of a `Spread`."""
        share = np.sqrt(self.weight * self._per_unit(self.weight)) / self.total_weight
        signs = random_signs(len(share))
        return share * (signs if self.groups is None else signs[self.groups])

    def summarize(
        self, fit: _Fit, value: float, loss: FloatArray, noise: float = 1.0
    ) -> CriterionValue:
        """Return the record of a criterion that is built on these row losses."""
        training, deviance = 2 * self.total(fit.loss), fit.deviance(value, self)
        return self.record(training, value, fit.edf, self.spread(loss), deviance, noise)

    def record(
        self,
        fit: float,
        value: float,
        edf: float,
        spread: Spread,
        deviance: float | None = None,
        noise: float = 1.0,
    ) -> CriterionValue:
        """Return the record of a criterion. A value that is not finite ranks last."""
        fit, value, edf = float(fit), float(value), float(edf)
        if not isfinite(value):
            value = deviance = inf
        return CriterionValue(
            value=value,
            fit=fit,
            penalty=value - fit if isfinite(fit) else inf,
            edf=edf,
            score=-value / (2 * self.total_weight),
            standard_error=spread.standard_error,
            deviance=value / self.unit if deviance is None else deviance,
            sketch=spread.sketch,
            noise=float(noise) if 0 < noise < inf else 1.0,
        )


def _read_sizes(
    fit: _Fit, sample_weight: RowWeight | None, kind: str
) -> tuple[FloatArray | None, bool]:
    """Return `Focus.size` and `Focus.is_repeated` for weights of this kind."""
    if sample_weight is None or kind == "importance":
        return None, False
    size = sample_weight.values
    if kind == "precision" and fit.key.kind != "discrete":
        # The scale is estimated, so only the ratios of precisions mean anything.
        size = size / size[size > 0].mean()
    return np.where(size > 0, size, 1.0), kind == "frequency"
