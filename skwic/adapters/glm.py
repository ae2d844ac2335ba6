"""The adapters whose objective is a mean deviance plus ``alpha`` times a penalty."""

from collections.abc import Callable, Iterable, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.linear_model import (
    ElasticNet,
    GammaRegressor,
    Lasso,
    PoissonRegressor,
    TweedieRegressor,
)

from skwic._typing import Parameters
from skwic._validation import are_whole
from skwic.adapters.base import Adapter, Sample, Solver, register
from skwic.exceptions import CriterionUnavailableError
from skwic.families import Family
from skwic.families.tweedie import Tweedie, tweedie_family
from skwic.fit import Fit
from skwic.linear.penalized import PenalizedPath


@register(ElasticNet, Lasso, PoissonRegressor, GammaRegressor)
class DevianceAdapter(Adapter):
    """``Σ vᵢ lossᵢ / Σv + alpha (r ‖coef‖₁ + (1 - r) ‖coef‖² / 2)``.

    r is ``l1_ratio``, and the loss is half a unit deviance.
    """

    @property
    def takes_repeats(self) -> bool:
        is_positive = self.parameters.get("positive", False)
        return getattr(self.estimator, "l1_ratio", 0) == 0 and not is_positive

    def strength(self, sample: Sample, setting: Parameters) -> float:
        return sample.total_weight * setting["alpha"]

    def check_setting(self, sample: Sample, setting: Parameters) -> None:
        if np.ndim(setting.get("precompute", False)):
            raise CriterionUnavailableError("precompute is a Gram matrix")
        super().check_setting(sample, setting)

    def _family(self, sample: Sample, setting: Parameters) -> Family:
        return tweedie_family(sample.y, deviance_power(self.estimator), sample.weight)

    def open_solver(
        self, sample: Sample, setting: Parameters, expected: Sequence[float]
    ) -> Solver:
        return PenalizedPath(
            sample.X,
            self._family(sample, setting),
            sample.weight,
            setting["fit_intercept"],
            expected,
            # Lasso has l1_ratio as an attribute alone; before 1.10 the GLMs have none.
            l1_ratio=setting.get("l1_ratio", getattr(self.estimator, "l1_ratio", 0.0)),
            positive=setting.get("positive", False),
        )


@register(TweedieRegressor)
class TweedieAdapter(DevianceAdapter):
    """The Tweedie deviance.

    Attributes
    ----------
    has_compound_rival : bool
        Whether the same search tries a power between 1 and 2.
    """

    has_compound_rival = False

    def _family(self, sample: Sample, setting: Parameters) -> Family:
        power, link = float(setting["power"]), setting["link"]
        if power < 0 or 0 < power < 1:
            raise CriterionUnavailableError(f"power={power:g} has no usable likelihood")
        if power and link == "identity":
            raise CriterionUnavailableError(
                "under link='identity' a left-out row's mean could be negative"
            )
        make = Tweedie if power == 0 and link == "log" else tweedie_family
        return make(sample.y, power, sample.weight)

    def open_solver(
        self, sample: Sample, setting: Parameters, expected: Sequence[float]
    ) -> Solver:
        power, y = setting["power"], sample.y[sample.weight > 0]
        has_zeros, failure = y.min() == 0, None
        are_counts = are_whole(y) or are_whole(sample.y * sample.weight)
        if power <= 1 and has_zeros and self.has_compound_rival and not are_counts:
            failure = (
                f"With power={power:g} a target that mixes zeros and fractions has no "
                "likelihood. Try powers between 1 and 2, or pass scoring."
            )
        # Likelihoods compare only if they put mass and density on the same sets.
        detail = "tweedie" if power == 1 or (has_zeros and power > 1) else None
        return _Marked(super().open_solver(sample, setting, expected), detail, failure)


class _Marked(NamedTuple):
    """A solver whose fits get a `LossKey.detail`, and perhaps a failure."""

    solver: Solver
    detail: str | None
    failure: str | None

    def fit(self, strength: float, finish: Callable[[Any], Any]) -> Fit:
        fit = self.solver.fit(strength, finish)
        fit.key = fit.key._replace(detail=self.detail)
        fit.failure = self.failure or fit.failure
        return fit


def introduce_rivals(path_estimators: Iterable[Any]) -> None:
    """Tell each Tweedie adapter whether it must compete with a compound law."""
    rivals = [p for p in path_estimators if isinstance(p, TweedieAdapter)]
    powers = [adapter.estimator.power for adapter in rivals]
    is_compound = any(isinstance(p, Real) and 1 < float(p) < 2 for p in powers)
    for adapter in rivals:
        adapter.has_compound_rival = is_compound


def deviance_power(estimator: Any) -> float:
    """Return the Tweedie power of the D² that a regressor scores by; 0 is R²."""
    if isinstance(estimator, PoissonRegressor | GammaRegressor):
        return 1 + isinstance(estimator, GammaRegressor)
    if isinstance(estimator, TweedieRegressor):
        return estimator.power
    return getattr(estimator, "deviance_power", 0)
