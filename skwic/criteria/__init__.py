"""Information criteria: functions from a `Fit` and a `Focus` to a `CriterionValue`."""

from collections.abc import Callable

from skwic.criteria.formulas import aic, bic, ic, ic_corrected, ic_tilde, loo
from skwic.fit import CriterionValue, Fit, Focus

__all__ = ["CRITERIA", "Criterion", "CriterionValue", "Focus"]

Criterion = Callable[[Fit, Focus], CriterionValue]

CRITERIA: dict[str, Criterion] = {
    "ic_corrected": ic_corrected,
    "ic": ic,
    "ic_tilde": ic_tilde,
    "loo": loo,
    "aic": aic,
    "bic": bic,
}
