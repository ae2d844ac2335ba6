"""The choice of one smooth term's penalty and basis size, for many series at once.

A batch and a single-term estimator both call `choose_smoothing`, so they agree.
"""

from skwic.splines.smoothing.records import Series, Smooths
from skwic.splines.smoothing.sizes import FIRST_SIZE, choose_smoothing
from skwic.splines.smoothing.spectral import is_spectral

__all__ = ["FIRST_SIZE", "Series", "Smooths", "choose_smoothing", "is_spectral"]
