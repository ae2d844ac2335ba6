"""The terms of an additive model; each kind is one file."""

from skwic.splines.design import SplineDesign
from skwic.splines.terms.base import Modes, Term
from skwic.splines.terms.categorical import CategoricalTerm
from skwic.splines.terms.numeric import LinearTerm, SmoothTerm

__all__ = [
    "CategoricalTerm",
    "LinearTerm",
    "Modes",
    "SmoothTerm",
    "SplineDesign",
    "Term",
]
