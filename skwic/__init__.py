"""Model selection by weighted information criteria, for scikit-learn."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from skwic import exceptions, weights

if TYPE_CHECKING:
    from skwic.criteria.bootstrap import Bootstrap
    from skwic.likelihood.copulas.model import BivariateCopula
    from skwic.likelihood.distributions.model import DistributionModel
    from skwic.likelihood.general import LikelihoodModel
    from skwic.likelihood.kullback_leibler import feature_condition, weighted_kl
    from skwic.linear.logistic import WeightedLogistic
    from skwic.plotting import (
        CriterionDisplay,
        CriterionHeatmapDisplay,
        QuantileFitDisplay,
        SplineTermsDisplay,
    )
    from skwic.quantile.autoregression import QuantileAR
    from skwic.quantile.lags import make_lags
    from skwic.search import (
        WeightedICSearchCV,
        information_criterion,
        one_standard_error,
    )
    from skwic.splines.batch import smooth_batch
    from skwic.splines.classifier import PSplineClassifier
    from skwic.splines.quantile_regressor import PSplineQuantileRegressor
    from skwic.splines.regressor import PSplineRegressor
    from skwic.tables.cell_probability import CellProbabilityModel
    from skwic.tables.criterion import PhiIC
    from skwic.tables.divergence import phi_divergence
    from skwic.tables.log_linear import LogLinear, hierarchical_terms

__version__ = "0.1.0"

# Each name is imported on first use, so a program pays only for the models it needs.
_MODULES = {
    "BivariateCopula": "likelihood.copulas.model",
    "Bootstrap": "criteria.bootstrap",
    "CellProbabilityModel": "tables.cell_probability",
    "CriterionDisplay": "plotting",
    "CriterionHeatmapDisplay": "plotting",
    "DistributionModel": "likelihood.distributions.model",
    "LikelihoodModel": "likelihood.general",
    "LogLinear": "tables.log_linear",
    "PSplineClassifier": "splines.classifier",
    "PSplineQuantileRegressor": "splines.quantile_regressor",
    "PSplineRegressor": "splines.regressor",
    "PhiIC": "tables.criterion",
    "QuantileAR": "quantile.autoregression",
    "QuantileFitDisplay": "plotting",
    "SplineTermsDisplay": "plotting",
    "WeightedICSearchCV": "search",
    "WeightedLogistic": "linear.logistic",
    "feature_condition": "likelihood.kullback_leibler",
    "hierarchical_terms": "tables.log_linear",
    "information_criterion": "search",
    "make_lags": "quantile.lags",
    "one_standard_error": "search",
    "phi_divergence": "tables.divergence",
    "smooth_batch": "splines.batch",
    "weighted_kl": "likelihood.kullback_leibler",
}

__all__ = [*_MODULES, "exceptions", "weights"]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'skwic' has no attribute {name!r}")
    return getattr(import_module(f"skwic.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
