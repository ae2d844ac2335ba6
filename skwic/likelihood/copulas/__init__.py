"""Bivariate copula families: densities, distribution functions and samplers."""

from skwic.likelihood.copulas.archimedean import Clayton, Frank, Gumbel, Joe
from skwic.likelihood.copulas.base import Family, Independence, Pairs
from skwic.likelihood.copulas.elliptical import Gaussian, Student
from skwic.likelihood.copulas.rotated import Rotated

__all__ = ["FAMILIES", "Family", "Pairs", "Rotated"]

FAMILIES: dict[str, Family] = {
    "independence": Independence(),
    "gaussian": Gaussian(),
    "student": Student(),
    "clayton": Clayton(),
    "gumbel": Gumbel(),
    "frank": Frank(),
    "joe": Joe(),
}
