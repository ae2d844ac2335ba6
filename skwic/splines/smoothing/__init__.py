"""The choice of one smooth term's penalty and basis size, for many series at once.

A batch and a single-term estimator both call a `Smoother`, so they agree.
"""

from skwic.splines.smoothing.components import Component, mark_weight, smooth_components
from skwic.splines.smoothing.records import Series, Smooths
from skwic.splines.smoothing.sizes import FIRST_SIZE, Smoother
from skwic.splines.smoothing.spectral import is_spectral

__all__ = [
    "FIRST_SIZE",
    "Component",
    "Series",
    "Smoother",
    "Smooths",
    "is_spectral",
    "mark_weight",
    "smooth_components",
]
