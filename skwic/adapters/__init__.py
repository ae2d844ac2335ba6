"""scikit-learn's linear models behind the `fit_path` protocol."""

from skwic.adapters import glm, logistic, robust, squares
from skwic.adapters.base import Adapter, Sample, adapt, register
from skwic.linear.penalized import PenalizedPath

__all__ = [
    "Adapter",
    "PenalizedPath",
    "Sample",
    "adapt",
    "glm",
    "logistic",
    "register",
    "robust",
    "squares",
]
