"""The adapters whose objective is a mean deviance plus ``alpha`` times a penalty."""

from collections.abc import Callable, Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np
from sklearn.linear_model import GammaRegressor, PoissonRegressor, TweedieRegressor

from skwic._typing import Parameters
from skwic._validation import are_whole
from skwic.adapters.base import Adapter, Sample
from skwic.adapters.penalized import PenalizedPath
from skwic.exceptions import CriterionUnavailableError
from skwic.fit import Fit
from skwic.losses.base import Loss
from skwic.losses.gamma import GammaLoss
from skwic.losses.gaussian import GaussianLoss
from skwic.losses.poisson import PoissonLoss
from skwic.losses.tweedie import TweedieLoss


class ElasticNetAdapter(Adapter):
    """``Σ vᵢ lossᵢ / Σv + alpha (r ‖coef‖₁ + (1 - r) ‖coef‖² / 2)``, for least squares.

    r is ``l1_ratio``. Subclasses change the loss, which is half a unit deviance.
    """

    @property
    def takes_repeats(self) -> bool:
        is_positive = self._parameters.get("positive", False)
        return getattr(self.estimator, "l1_ratio", 0) == 0 and not is_positive

    def _loss(self, sample: Sample, setting: Parameters) -> Loss:
        return GaussianLoss(sample.y)

    def _rehearse(self, sample: Sample, setting: Parameters) -> Exception | None:
        if np.ndim(setting.get("precompute", False)):
            return CriterionUnavailableError("precompute is a Gram matrix")
        return super()._rehearse(sample, setting)

    def _start_path(
        self, sample: Sample, settings: Sequence[Parameters]
    ) -> Callable[[Parameters], Fit]:
        shared, total = settings[0], sample.weight.sum()
        path = PenalizedPath(
            sample.X,
            self._loss(sample, shared),
            sample.weight,
            shared["fit_intercept"],
            # Lasso has l1_ratio as an attribute alone; before 1.10 the GLMs have none.
            shared.get("l1_ratio", getattr(self.estimator, "l1_ratio", 0.0)),
            positive=shared.get("positive", False),
        )
        return lambda s: path.fit(total * s["alpha"], self._refit(sample, s))


class PoissonAdapter(ElasticNetAdapter):
    """The Poisson deviance."""

    def _loss(self, sample: Sample, setting: Parameters) -> Loss:
        return PoissonLoss(sample.y)


class GammaAdapter(ElasticNetAdapter):
    """The gamma deviance."""

    def _loss(self, sample: Sample, setting: Parameters) -> Loss:
        return GammaLoss(sample.y)


class TweedieAdapter(ElasticNetAdapter):
    """The Tweedie deviance.

    Attributes
    ----------
    has_compound_rival : bool
        Whether the same search tries a power between 1 and 2.
    """

    has_compound_rival = False

    def _loss(self, sample: Sample, setting: Parameters) -> Loss:
        power, link = float(setting["power"]), setting["link"]
        if power < 0 or 0 < power < 1:
            raise CriterionUnavailableError(f"power={power:g} has no usable likelihood")
        if power == 0 and link != "log":
            return GaussianLoss(sample.y)
        if link == "identity":
            raise CriterionUnavailableError(
                "under link='identity' a left-out row's mean could be negative"
            )
        if power in (1, 2):
            return (PoissonLoss if power == 1 else GammaLoss)(sample.y)
        return TweedieLoss(sample.y, power, sample.weight)

    def _start_path(
        self, sample: Sample, settings: Sequence[Parameters]
    ) -> Callable[[Parameters], Fit]:
        fit_one, power = super()._start_path(sample, settings), settings[0]["power"]
        y = sample.y[sample.weight > 0]
        has_zeros = y.min() == 0

        def fit_with_key(setting: Parameters) -> Fit:
            fit = fit_one(setting)
            # Likelihoods compare only if they put mass and density on the same sets.
            if power == 1 or (has_zeros and power > 1):
                fit.key = fit.key._replace(detail="tweedie")
            if (
                power <= 1
                and has_zeros
                and self.has_compound_rival
                and not are_whole(y)
            ):
                fit.failure = (
                    f"With power={power:g} a target that mixes zeros and fractions has "
                    "no likelihood. Try powers between 1 and 2, or pass scoring."
                )
            return fit

        return fit_with_key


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
