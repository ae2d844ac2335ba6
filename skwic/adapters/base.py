"""What the adapters share: the registry, checks, and the winner's own fit."""

import warnings
from abc import abstractmethod
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property, partial
from math import inf
from numbers import Real
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.utils import check_X_y

from skwic._typing import Data, FloatArray, Parameters, Weight
from skwic._validation import check_keywords
from skwic.exceptions import CriterionUnavailableError, ScoreMismatchError
from skwic.fit import Fit, Path, PathEstimator
from skwic.fit.row_weight import bind_weight

_ADAPTERS: dict[type, type["Adapter"]] = {}


class Sample(NamedTuple):
    """The checked data, X's original `dtype`, and the arguments for a refit."""

    X: Any
    y: np.ndarray
    weight: FloatArray
    total_weight: float
    dtype: np.dtype
    given: dict[str, Any]


class Solver(Protocol):
    """The minima of one objective, at any strength of its penalty."""

    def fit(self, strength: float, finish: Callable[[Any], Any]) -> Fit:
        """Return the fit, whose ``to_estimator`` returns ``finish(fit)``."""


class Adapter(PathEstimator):
    """A scikit-learn estimator, fitted along a path of penalties.

    A subclass says what the estimator minimizes, by `open_solver` and `strength`. A
    *setting* is a dict of all the estimator's parameters, which it has found valid.

    Attributes
    ----------
    estimator : estimator
        The user's estimator, which is never changed.
    path_parameters : dict
        The strength of the penalty, and the order that goes from strong to weak.
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator
        self.parameters = estimator.get_params(deep=False)
        orders = {"alpha": "descending", "C": "ascending"}
        on_path = {k: v for k, v in orders.items() if k in self.parameters}
        self.path_parameters = on_path  # type: ignore[misc]

    @abstractmethod
    def open_solver(
        self, sample: Sample, setting: Parameters, expected: Sequence[float]
    ) -> Solver:
        """Do the work that all strengths share, with the `expected` ones in mind."""

    def strength(self, sample: Sample, setting: Parameters) -> float:
        """Return the setting's penalty as the solver counts it."""
        return setting["alpha"]

    def open_path(
        self,
        X: Data,
        y: Data,
        expected: Sequence[Parameters],
        sample_weight: Weight = None,
        **params: Any,
    ) -> Path:
        """Check the data.

        A candidate that scikit-learn can fit, but a `Fit` cannot represent, will raise
        `CriterionUnavailableError`.
        """
        if unknown := set().union(*expected) - self.parameters.keys():
            clone(self.estimator).set_params(**dict.fromkeys(unknown))
        if params:
            check_keywords(self.estimator, params)
            raise CriterionUnavailableError(f"fit is given {', '.join(params)}")
        return _Opened(self, self._check_data(X, y, sample_weight), expected)

    def _check_data(self, X: Data, y: Data, sample_weight: Weight) -> Sample:
        matrix, target = check_X_y(
            X,
            y,
            accept_sparse="csr",
            dtype=[np.float64, np.float32],
            multi_output=True,
            estimator=self.estimator,
        )
        if sparse.issparse(target) or target.size > len(target):
            raise CriterionUnavailableError("y has several columns")
        if not is_classifier(self.estimator):
            target = target.astype(np.float64, copy=False)
        weight = bind_weight(sample_weight, X, y).values
        given = {"X": X, "y": y}
        if sample_weight is not None:
            given["sample_weight"] = weight
        double = matrix.astype(np.float64, copy=False)
        return Sample(double, target.ravel(), weight, weight.sum(), matrix.dtype, given)

    def check_setting(self, sample: Sample, setting: Parameters) -> None:
        """Raise what scikit-learn would. It has no public check but a fit."""
        # The classes, or the extremes, meet any check of y.
        is_class, y = is_classifier(self.estimator), sample.y
        y = np.unique(y) if is_class else np.array([y.min(), y.max()])
        X = np.linspace(1, 2, len(y))[:, None]
        with warnings.catch_warnings(action="ignore"):
            model = type(self.estimator)(**setting)
            model.fit(sparse.csr_array(X) if sparse.issparse(sample.X) else X, y)

    def build(self, setting: Parameters) -> Any:
        """Return the unfitted estimator for a setting."""
        changed = {k: v for k, v in setting.items() if v is not self.parameters[k]}
        model = clone(self.estimator)
        # `set_params` would read the signature again, a tenth of a small search.
        for name, value in changed.items():
            setattr(model, name, deepcopy(value))
        return model

    def finish(self, sample: Sample, setting: Parameters, fit: Any) -> Any:
        """Return the estimator's own fit, or raise if that is not the one scored."""
        model, given = self.build(setting), dict(sample.given)
        if not getattr(model, "copy_X", True):
            # The path, and other candidates, still need X as it is.
            given["X"] = deepcopy(given["X"])
        try:
            model.fit(**given)
        except Warning:
            raise
        except Exception as error:
            name = type(model).__name__
            raise ScoreMismatchError(f"{name}.fit fails, with {error!r}") from error
        if not fit.agrees(self.predictor_of(model, sample, fit)):
            raise ScoreMismatchError(_explain_shortfall(model))
        return model

    def predictor_of(self, model: Any, sample: Sample, fit: Any) -> FloatArray:
        """Return the fitted model's linear predictor, in the coordinates of `fit`."""
        return sample.X @ model.coef_.T + model.intercept_


@dataclass
class _Opened:
    """The `Path` of an `Adapter`."""

    adapter: Adapter
    sample: Sample
    expected: Sequence[Parameters]
    _errors: dict[tuple[Any, ...], Exception | None] = field(default_factory=dict)

    def fit(self, candidate: Parameters) -> Fit:
        setting = self._complete(candidate)
        if (error := self._error(setting)) is not None:
            raise error
        if isinstance(self._solver, Exception):
            raise self._solver
        finish = partial(self.adapter.finish, self.sample, setting)
        return self._solver.fit(self.adapter.strength(self.sample, setting), finish)

    @cached_property
    def _fixed(self) -> Parameters:
        on_path = self.adapter.path_parameters
        fixed = {k: v for k, v in self.expected[0].items() if k not in on_path}
        return self.adapter.parameters | fixed

    def _complete(self, candidate: Parameters) -> Parameters:
        return self._fixed | candidate

    def _error(self, setting: Parameters) -> Exception | None:
        # Positive finite strengths are all alike to scikit-learn's checks.
        strengths = (setting[name] for name in self.adapter.path_parameters)
        kind = tuple(None if is_ordinary(s) else repr(s) for s in strengths)
        if kind not in self._errors:
            try:
                self.adapter.check_setting(self.sample, setting)
                self._errors[kind] = None
            except Exception as error:
                self._errors[kind] = error
        return self._errors[kind]

    @cached_property
    def _solver(self) -> Solver | Exception:
        adapter, sample = self.adapter, self.sample
        valid = [s for s in map(self._complete, self.expected) if not self._error(s)]
        try:
            strengths = [adapter.strength(sample, setting) for setting in valid]
            return adapter.open_solver(
                sample, next(iter(valid), self._fixed), strengths
            )
        except Exception as error:
            return error


def _explain_shortfall(model: Any) -> str:
    name, limit = type(model).__name__, getattr(model, "max_iter", None)
    solver = getattr(model, "solver_", getattr(model, "solver", None))
    who = f"{name}'s solver {solver!r}" if solver else f"{name}'s solver"
    n_iter = getattr(model, "n_iter_", None)
    remedies = ["scale X" if is_classifier(model) else "scale X and y"]
    if limit and n_iter is not None and np.max(n_iter) >= limit:
        where = f" at max_iter={limit},"
        remedies.append("raise max_iter")
    elif n_iter is not None and np.max(n_iter) <= 1:
        where = " at its first step,"
        remedies += ["lower tol"] * (solver != "lbfgs")
    else:
        where = f" at tol={model.tol:g}," if hasattr(model, "tol") else ""
        remedies.append("lower tol" if where else "change the solver")
    if solver == "lbfgs" and not getattr(model, "positive", False):
        remedies.append("use solver='newton-cholesky'")
    return (
        f"{who} stops{where} before it converges to the fit that was scored "
        f"({', or '.join(remedies)})"
    )


def is_ordinary(strength: Any) -> bool:
    """Return whether a penalty's strength is a positive finite number."""
    return isinstance(strength, float | Real) and 0 < float(strength) < inf


def register(*kinds: type) -> Callable[[type[Adapter]], type[Adapter]]:
    """Return a decorator that makes an `Adapter` serve these types of estimator."""

    def decorate(adapter: type[Adapter]) -> type[Adapter]:
        _ADAPTERS.update(dict.fromkeys(kinds, adapter))
        return adapter

    return decorate


def adapt(estimator: Any) -> Adapter | None:
    """Return an object that fits `estimator` along a path, if its type is supported.

    A subclass may minimize something else, so only exact types match.

    Parameters
    ----------
    estimator : estimator
        It is not changed.

    Returns
    -------
    adapter : object with ``path_parameters`` and ``fit_path``, or None

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> X, y = [[0], [1], [2], [3]], [0, 1, 1, 3]
    >>> fits = adapt(Ridge()).fit_path(X, y, [{"alpha": 5}, {"alpha": 0}])
    >>> [round(fit.edf, 3) for fit in fits]
    [1.5, 2.0]
    """
    adapter = _ADAPTERS.get(type(estimator))
    return None if adapter is None else adapter(estimator)
