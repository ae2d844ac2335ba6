"""Turn the ``criterion`` argument into the function that scores each fit."""

from dataclasses import is_dataclass, replace
from numbers import Integral
from typing import Any

from sklearn.utils import check_random_state

from skwic.criteria import CRITERIA
from skwic.criteria.bootstrap import Bootstrap
from skwic.fit import Fit

NAMES = ("auto", *CRITERIA, "bootstrap", "cv")


class CriterionChoice:
    """The criterion that a user asked for, with the seed of its random draws.

    One seed serves every candidate, so that all meet the same resamples.
    """

    def __init__(self, asked: Any, random_state: Any) -> None:
        is_name = isinstance(asked, str) and asked in NAMES
        if not (is_name or isinstance(asked, Bootstrap) or callable(asked)):
            raise ValueError(
                f"criterion must be one of {', '.join(map(repr, NAMES))}, a Bootstrap "
                f"or a PhiIC; got {asked!r}."
            )
        self.asked = asked
        self.resamples = asked == "bootstrap" or isinstance(asked, Bootstrap)
        self.seed = getattr(asked, "random_state", None)
        is_random = self.resamples or _is_random(asked)
        if is_random and not isinstance(self.seed, Integral):
            rng = check_random_state(self.seed or random_state)
            self.seed = rng.randint(2**31 - 1)

    def choose(self, fit: Fit) -> tuple[Any, Any]:
        """Return the criterion's name and function for fits like this one."""
        criterion = fit.interpret(self.asked)
        name = criterion if self.asked == "auto" else self.asked
        if isinstance(criterion, str):
            criterion = Bootstrap() if self.resamples else CRITERIA[criterion]
        if _is_random(criterion):
            criterion = replace(criterion, random_state=self.seed)
        return name, criterion


def _is_random(criterion: Any) -> bool:
    return is_dataclass(criterion) and hasattr(criterion, "random_state")
