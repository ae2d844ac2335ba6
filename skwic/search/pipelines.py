"""Split a Pipeline into its final estimator and the prefix that feeds it."""

from copy import copy
from typing import Any, NamedTuple, NoReturn, Self

from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object, process_routing

from skwic._typing import Data, Parameters
from skwic.exceptions import CriterionUnavailableError
from skwic.search.steps import is_stock, list_transformers

# Not the derivative, which would be in the units of the transformed column.
_ROW_METHODS = ("predict_interval", "predict_terms")
LEARNS_FROM_Y = (
    "a step of the Pipeline learns from y, and one fit cannot see how much that "
    "flatters the model"
)


def is_pipeline(estimator: Any) -> bool:
    """Return whether this is a plain Pipeline; a subclass may resample the rows."""
    return type(estimator) is Pipeline


def find_final(estimator: Any, parameters: Parameters | None = None) -> tuple[Any, str]:
    """Return the innermost last step and the text that starts its parameters' names.

    `parameters` may swap steps, as they would in ``set_params``.
    """
    parameters = parameters or {}
    address = ""
    while is_pipeline(estimator):
        name, step = parameters.get(address + "steps", estimator.steps)[-1]
        estimator = parameters.get(address + name, step)
        address += name + "__"
    return estimator, address


def own_parameters(parameters: Parameters, address: str) -> Parameters:
    """Return the parameters of the step at `address`, under the step's own names."""
    return {
        k[len(address) :]: v for k, v in parameters.items() if k.startswith(address)
    }


def route_to_final(estimator: Any, method: str, params: Parameters) -> Any:
    """Return what metadata routing gives the last step as its ``sample_weight``."""
    while is_pipeline(estimator) and params:
        name, step = estimator.steps[-1]
        params = process_routing(estimator, method, **params)[name][method]
        estimator = step
    return params.get("sample_weight")


def replace_final(estimator: Any, final: Any) -> Any:
    """Return a shallow copy of a Pipeline that ends in `final`, or else `final`."""
    if not is_pipeline(estimator):
        return final
    *steps, (name, last) = estimator.steps
    pipeline = copy(estimator)
    pipeline.steps = [*steps, (name, replace_final(last, final))]
    return pipeline


def configure(estimator: Any, parameters: Parameters) -> Any:
    """Return an unfitted copy with these parameters, which may be estimators too."""
    estimator = clone(estimator)
    return estimator.set_params(**clone(parameters, safe=False))


class Prefix(NamedTuple):
    """The fitted steps before a final estimator, and what they hand to its ``fit``."""

    pipeline: Pipeline | None
    X: Data
    fit_params: Parameters


def fit_prefix(estimator: Any, X: Data, y: Data, fit_params: Parameters) -> Prefix:
    """Fit a clone of all steps but the last; refuse scikit-learn's that read y.

    Others may look at y without learning from it, which `check_steps` finds out.
    """
    if not is_pipeline(estimator):
        return Prefix(None, X, fit_params)
    steps = list_transformers(replace_final(estimator, "passthrough"))
    if y is None or not all(map(is_stock, steps)):
        return fit_steps(estimator, X, y, fit_params)
    try:
        return fit_steps(estimator, X, _HiddenTarget(), fit_params)
    except _TargetRead:
        pass
    except Exception:
        # The steps are at fault only if they fail with the real y as well.
        fit_steps(estimator, X, y, fit_params)
    raise CriterionUnavailableError(LEARNS_FROM_Y)


def fit_steps(pipeline: Pipeline, X: Data, y: Data, fit_params: Parameters) -> Prefix:
    """Fit a clone of all steps but the last."""
    # Pipeline.fit does the work, so that nesting, caching and routing all apply.
    recorder = _Recorder(find_final(pipeline)[0])
    fitted = replace_final(clone(replace_final(pipeline, "passthrough")), recorder)
    fitted.fit(protect(X), y, **fit_params)
    return Prefix(replace_final(fitted, "passthrough"), *recorder.received_)


def protect(X: Data) -> Data:
    """Return a copy of X for steps that may work in place, where others need X too."""
    return X.copy() if hasattr(X, "copy") else X


class _Recorder(BaseEstimator):
    """Takes a final estimator's place to receive the arguments of its ``fit``."""

    def __init__(self, final: Any) -> None:
        self.final = final

    def fit(self, X: Data, y: Data = None, **params: Any) -> Self:
        self.received_ = X, params
        return self

    def get_metadata_routing(self) -> Any:
        return get_routing_for_object(self.final)


class _TargetRead(BaseException):
    """Not an `Exception`, so that a step's own error handling cannot hide it."""


class _HiddenTarget:
    """A y that can be passed along, hashed and pickled, but raises on any use."""

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise _TargetRead

    __array__ = __len__ = __iter__ = __getitem__ = __eq__ = __ne__ = _refuse
    __hash__ = object.__hash__

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(name) if name.startswith("_") else _TargetRead


def apply_prefix(estimator: Any, X: Data) -> Data:
    """Return X as the final step of a fitted estimator receives it."""
    while is_pipeline(estimator):
        if len(estimator) > 1:
            X = estimator[:-1].transform(protect(X))
        estimator = estimator[-1]
    return X


def offers(estimator: Any, method: str) -> bool:
    """Return whether `call` can reach this method."""
    return hasattr(estimator, method) or (
        method in _ROW_METHODS and hasattr(find_final(estimator)[0], method)
    )


def call(estimator: Any, method: str, *args: Any, **params: Any) -> Any:
    """Call a fitted estimator's method, through a Pipeline that does not know it."""
    if hasattr(estimator, method):
        return getattr(estimator, method)(*args, **params)
    X = apply_prefix(estimator, args[0])
    return getattr(find_final(estimator)[0], method)(X, *args[1:], **params)
