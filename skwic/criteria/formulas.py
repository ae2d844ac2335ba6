"""The criteria that have a formula."""

from math import log

from skwic.fit import CriterionValue, Fit, Focus


def ic_corrected(fit: Fit, focus: Focus) -> CriterionValue:
    """Return the weighted IC with the fit's own small-sample correction."""
    return fit.corrected(focus)


def ic(fit: Fit, focus: Focus) -> CriterionValue:
    """Return ``-2 Σ wᵢℓᵢ + 2 tr(R⁻¹K)``, as So and Ando (2013) publish it."""
    value = 2 * (focus.total(fit.loss) + fit.optimism(focus))
    return focus.summarize(fit, value, fit.loss)


def ic_tilde(fit: Fit, focus: Focus) -> CriterionValue:
    """Return `ic` plus twice the total weight that the model expects."""
    expected = float(fit.expected_weight(focus.row_weight).sum())
    value = 2 * (focus.total(fit.loss) + fit.optimism(focus) + expected)
    return focus.summarize(fit, value, fit.loss)


def loo(fit: Fit, focus: Focus) -> CriterionValue:
    """Return twice the weighted loss of each row, or group, under a fit without it."""
    loss = fit.leave_out_loss(focus)
    return focus.summarize(fit, 2 * focus.total(loss), loss)


def aic(fit: Fit, focus: Focus) -> CriterionValue:
    """Return ``-2 Σ wᵢℓᵢ + 2 edf``, at a mean weight of 1 per observation."""
    return fit.penalized(2 * (fit.edf + fit.n_dispersions), focus.rescaled)


def bic(fit: Fit, focus: Focus) -> CriterionValue:
    """Return `aic` with log n in place of 2."""
    penalty = log(focus.n_samples) * (fit.edf + fit.n_dispersions)
    return fit.penalized(penalty, focus.rescaled)
