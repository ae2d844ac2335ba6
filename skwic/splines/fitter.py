"""From a candidate's ``alpha`` and ``n_basis`` to its fit."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from skwic._typing import FloatArray, Parameters
from skwic._validation import check_number, is_auto
from skwic.linear.ridge import TallRidge
from skwic.splines.growth import prepare, tune
from skwic.splines.path import SplinePath


class Chosen(NamedTuple):
    """A fit, its path and its penalties, of which the first `n_fixed` were given."""

    path: SplinePath
    alpha: FloatArray
    n_fixed: int
    fit: Any


class Fitter:
    """Fits the candidates that differ in α alone."""

    def __init__(self, path: SplinePath, expected: Sequence[Parameters]) -> None:
        self._raw = path
        alphas = (candidate["alpha"] for candidate in expected)
        shared = dict.fromkeys(filter(_is_strength, alphas))
        self._shared = {alpha: position for position, alpha in enumerate(shared)}

    @cached_property
    def _prepared(self) -> tuple[SplinePath, FloatArray]:
        return prepare(self._raw)

    @cached_property
    def _grid(self) -> TallRidge:
        # One decomposition serves all the Gaussian candidates that have a single α.
        return self._prepared[0].grid(np.array(list(self._shared), float))

    def choose(self, model: Any) -> Chosen:
        """Return the candidate's fit, which can finish the model."""
        make: Callable[..., Any]
        if is_auto(model.alpha):
            path, alpha = tune(self._raw, grow=is_auto(model.n_basis))
            n_fixed, make = 0, partial(path.fit, alpha)
        else:
            check = partial(check_number, low=0)
            given = per_term(model.alpha, "alpha", len(model._is_used), check)
            path, others = self._prepared
            alpha = np.append(np.compress(model._is_used, given), others)
            n_fixed, make = path.n_given, partial(path.fit, alpha)
            if (
                path.is_spectral
                and _is_strength(model.alpha)
                and model.alpha in self._shared
            ):
                make = partial(path.fit_on, self._grid, self._shared[model.alpha])
        return Chosen(
            path, alpha, n_fixed, make(partial(model._store, path, alpha, n_fixed))
        )

    def __call__(self, model: Any) -> Any:
        """Return the candidate's `Fit`."""
        return self.choose(model).fit


def _is_strength(value: Any) -> bool:
    return isinstance(value, float | Real) and 0 <= float(value) < np.inf


def per_term(
    value: Any, name: str, n_smooth: int, check: Callable[[Any, str], Any]
) -> list[Any]:
    """Return a checked number for each smooth term, from one for all or one each."""
    if isinstance(value, str):
        raise ValueError(
            f"{name} must be 'auto', a number, or one per smooth term; got {value!r}."
        )
    if not np.iterable(value):
        return [check(value, name)] * n_smooth
    if (size := len(list(value))) != n_smooth:
        raise ValueError(
            f"{name} has {size} values, but the model has {n_smooth} smooth terms. "
            "Give one for each column that is neither linear nor categorical."
        )
    return [check(item, name) for item in value]
