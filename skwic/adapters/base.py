"""What the adapters share: scikit-learn's own checks, and the loop over candidates."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from math import inf
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.utils import check_X_y

from skwic._typing import Data, FloatArray, Parameters, Weight
from skwic._validation import check_keywords
from skwic.adapters.agreement import predictors_agree
from skwic.exceptions import CriterionUnavailableError, ScoreMismatchError
from skwic.fit import Fit, split_into_runs
from skwic.row_weight import bind_weight


@dataclass(frozen=True, eq=False)
class Sample:
    """The checked data, X's original `dtype`, and the arguments for a refit."""

    X: Any
    y: np.ndarray
    weight: FloatArray
    dtype: np.dtype
    given: dict[str, Any]

    def fit(self, estimator: Any) -> Any:
        """Fit an estimator to the data as it was given."""
        given = dict(self.given)
        if not getattr(estimator, "copy_X", True):
            # The path, and other candidates, still need X as it is.
            given["X"] = deepcopy(given["X"])
        return estimator.fit(**given)


class Adapter(ABC):
    """A scikit-learn estimator, fitted along a path of penalties.

    Attributes
    ----------
    estimator : estimator
        The user's estimator, which is never changed.
    path_parameters : dict
        The strength of the penalty, and the order that goes from strong to weak.
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator
        self._parameters = estimator.get_params(deep=False)
        orders = {"alpha": "descending", "C": "ascending"}
        self.path_parameters: Mapping[str, str] = {
            name: order for name, order in orders.items() if name in self._parameters
        }

    @abstractmethod
    def _start_path(
        self, sample: Sample, settings: Sequence[Parameters]
    ) -> Callable[[Parameters], Fit]:
        """Do the shared work, and return a function that fits each setting in turn.

        A setting holds all of the estimator's parameters. These ones are valid, and
        differ in `path_parameters` alone.
        """

    def fit_path(
        self,
        X: Data,
        y: Data,
        candidates: Sequence[Parameters],
        sample_weight: Weight = None,
        **params: Any,
    ) -> Iterator[Fit | Exception]:
        """Yield each candidate's `Fit`, or the exception that it raised.

        That is a `CriterionUnavailableError` where scikit-learn can fit the candidate
        but a `Fit` cannot represent it.
        """
        if unknown := set().union(*candidates) - self._parameters.keys():
            clone(self.estimator).set_params(**dict.fromkeys(unknown))
        try:
            if params:
                check_keywords(self.estimator, params)
                raise CriterionUnavailableError(f"fit is given {', '.join(params)}")
            sample = self._check_data(X, y, sample_weight)
        except Exception as error:
            yield from [error] * len(candidates)
            return
        for run in split_into_runs(candidates, self.path_parameters):
            yield from self._fit_run(sample, [self._parameters | c for c in run])

    def _fit_run(
        self, sample: Sample, settings: list[Parameters]
    ) -> Iterator[Fit | Exception]:
        errors = list(self._screen(sample, settings))
        valid = [s for s, error in zip(settings, errors, strict=True) if error is None]
        try:
            if valid:
                fit_one = self._start_path(sample, valid)
        except Exception as shared:
            errors = [error or shared for error in errors]
        for setting, error in zip(settings, errors, strict=True):
            try:
                yield error or fit_one(setting)
            except Exception as own:
                yield own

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
        return Sample(double, target.ravel(), weight, matrix.dtype, given)

    def _screen(
        self, sample: Sample, settings: list[Parameters]
    ) -> Iterator[Exception | None]:
        """Yield the error that scikit-learn raises for each setting, or None.

        Its checks are private, so a fit to a few rows runs them. Positive finite
        strengths are all alike to those checks, so one such fit serves for all.
        """
        verdicts: dict[tuple[Any, ...], Exception | None] = {}
        for setting in settings:
            strengths = (setting[name] for name in self.path_parameters)
            kind = tuple(None if is_ordinary(s) else id(s) for s in strengths)
            if kind not in verdicts:
                verdicts[kind] = self._rehearse(sample, setting)
            yield verdicts[kind]

    def _rehearse(self, sample: Sample, setting: Parameters) -> Exception | None:
        y = self._rehearsal_targets(sample)
        X = np.linspace(1, 2, len(y))[:, None]
        try:
            with warnings.catch_warnings(action="ignore"):
                model = type(self.estimator)(**setting)
                model.fit(sparse.csr_array(X) if sparse.issparse(sample.X) else X, y)
        except Exception as error:
            return error
        return None

    def _rehearsal_targets(self, sample: Sample) -> np.ndarray:
        # The extremes meet any check of y's range.
        return np.array([sample.y.min(), sample.y.max()])

    def _build(self, setting: Parameters) -> Any:
        """Return the unfitted estimator for a setting."""
        changed = {k: v for k, v in setting.items() if v is not self._parameters[k]}
        model = clone(self.estimator)
        vars(model).update(deepcopy(changed))
        return model

    def _refit(self, sample: Sample, setting: Parameters) -> Callable[[Any], Any]:
        """Return the function that turns a `Fit` into the user's own estimator."""
        return partial(self._fit_and_compare, sample, setting)

    def _fit_and_compare(self, sample: Sample, setting: Parameters, fit: Any) -> Any:
        model, name = self._build(setting), type(self.estimator).__name__
        try:
            sample.fit(model)
        except Warning:
            raise
        except Exception as error:
            raise ScoreMismatchError(f"{name}.fit fails, with {error!r}") from error
        if not self._agrees(sample, fit, sample.X @ model.coef_.T + model.intercept_):
            raise ScoreMismatchError(_explain_shortfall(model))
        return model

    def _agrees(self, sample: Sample, fit: Any, predictor: FloatArray) -> bool:
        """Return whether the estimator's own linear predictor is that of `fit`."""
        # Counts that are all zero have the intercept -inf.
        own = predictor.reshape(fit.predictor.shape).clip(-1e100)
        return predictors_agree(fit.problem.loss, fit.weight, fit.predictor, own)


def _explain_shortfall(model: Any) -> str:
    name, limit = type(model).__name__, getattr(model, "max_iter", None)
    solver = getattr(model, "solver_", getattr(model, "solver", None))
    who = f"{name}'s solver {solver!r}" if solver else f"{name}'s solver"
    n_iter = getattr(model, "n_iter_", None)
    if limit and n_iter is not None and np.max(n_iter) >= limit:
        where, remedy = f"at max_iter={limit}, ", "raise max_iter"
    elif hasattr(model, "tol"):
        where, remedy = f"at tol={model.tol:g}, ", "lower tol"
    else:
        where, remedy = "", "change the solver"
    return (
        f"{who} stops {where}before it converges to the fit that was scored "
        f"(scale X and y, or {remedy})"
    )


def is_ordinary(strength: Any) -> bool:
    """Return whether a penalty's strength is a positive finite number."""
    return isinstance(strength, float | Real) and 0 < float(strength) < inf
