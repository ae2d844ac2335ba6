"""The terms of an additive model; each kind is one file."""

from skwic.splines.design import SplineDesign
from skwic.splines.terms.base import Modes, Term
from skwic.splines.terms.categorical import CategoricalTerm
from skwic.splines.terms.interaction import CellTerm, TensorTerm, interaction
from skwic.splines.terms.missing import MissingTerm
from skwic.splines.terms.numeric import LinearTerm, SmoothTerm

__all__ = [
    "CategoricalTerm",
    "CellTerm",
    "LinearTerm",
    "MissingTerm",
    "Modes",
    "SmoothTerm",
    "SplineDesign",
    "TensorTerm",
    "Term",
    "interaction",
]
