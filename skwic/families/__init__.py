"""Types of outcome: the loss, link, support, variance and intervals of each."""

from collections.abc import Collection
from typing import Any

from skwic._validation import check_option
from skwic.families.base import Family, Noise, Terms
from skwic.families.classes import Binomial
from skwic.families.gamma import Gamma
from skwic.families.gaussian import Gaussian
from skwic.families.poisson import Poisson
from skwic.families.tweedie import Tweedie

__all__ = [
    "FAMILIES",
    "Binomial",
    "Family",
    "Gamma",
    "Gaussian",
    "Noise",
    "Poisson",
    "Terms",
    "Tweedie",
    "find_family",
]

FAMILIES: dict[str, type[Family]] = {
    "gaussian": Gaussian,
    "poisson": Poisson,
    "gamma": Gamma,
    "tweedie": Tweedie,
    "binomial": Binomial,
}


def find_family(family: Any, without: Collection[str] = ()) -> type[Family]:
    """Return the family with this name, or a subclass of `Family` as it is."""
    if isinstance(family, type) and issubclass(family, Family):
        return family
    check_option(family, "family", [name for name in FAMILIES if name not in without])
    return FAMILIES[family]
