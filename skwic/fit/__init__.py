"""The protocols between estimators and the search.

An estimator joins the search by having ``fit_path``, which yields one `Fit` per
candidate. Criteria call the fit's methods, and know no model.
"""

from skwic.fit.base import Fit
from skwic.fit.expansion import Expansion
from skwic.fit.focus import CriterionValue, Focus
from skwic.fit.key import LossKey
from skwic.fit.path import Path, PathEstimator

__all__ = [
    "CriterionValue",
    "Expansion",
    "Fit",
    "Focus",
    "LossKey",
    "Path",
    "PathEstimator",
]
