"""AIC and BIC, with effective degrees of freedom and a mean weight of 1."""

from math import exp, log

from skwic.criteria.focus import CriterionValue, Focus
from skwic.fit import Fit


def aic(fit: Fit, focus: Focus) -> CriterionValue:
    """Return ``-2 Σ wᵢℓᵢ + 2 edf``."""
    return _penalize(fit, focus.rescaled, 2.0)


def bic(fit: Fit, focus: Focus) -> CriterionValue:
    """Return ``-2 Σ wᵢℓᵢ + log(n) edf``."""
    return _penalize(fit, focus.rescaled, log(focus.n_samples))


def _penalize(fit: Fit, focus: Focus, price: float) -> CriterionValue:
    training = 2 * focus.total(fit.loss)
    penalty = price * (fit.edf + fit.n_dispersions)
    if fit.key.kind != "quantile":
        value = deviance = training + penalty
    else:
        # Under an asymmetric Laplace law the criterion is 2n log(loss) + penalty.
        value = training * exp(penalty / (2 * focus.n_samples))
        deviance = 2 * focus.n_samples * log(max(training, 1e-300)) + penalty
    return focus.record(training, value, fit.edf, focus.spread(fit.loss), deviance)
