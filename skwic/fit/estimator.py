"""What skwic's estimators share: a fit is the path of length one."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, Self

from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning

from skwic._threads import one_thread_pool
from skwic._typing import Data, Parameters, Weight
from skwic._validation import check_keywords
from skwic._warn import warn
from skwic.fit.base import Fit
from skwic.fit.path import Path, PathEstimator


class PathModel(BaseEstimator, PathEstimator):
    """An estimator that is written as a path over ``path_parameters``."""

    __metadata_request__fit: ClassVar = {"sample_weight": True}

    @abstractmethod
    def _open(
        self, X: Data, y: Data, expected: Sequence[Parameters], sample_weight: Weight
    ) -> Callable[[Any], Fit]:
        """Check the data, do the shared work, and return a function of a candidate.

        This runs on a private copy, so it may set attributes such as ``classes_``. The
        function gets each candidate as a new estimator with those attributes, and the
        `Fit` completes that in ``to_estimator``. `expected` holds unchecked parameters.
        Further arguments of ``fit``, such as ``exposure``, arrive as keywords.
        """

    def fit(self, X: Data, y: Data = None, sample_weight: Weight = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training data.
        y : array-like of shape (n_samples,)
            Targets, where the model has them.
        sample_weight : array-like of shape (n_samples,) or callable, default=None
            Weights, or a weight function. They multiply the estimator's own.

        Returns
        -------
        self : object
            The fitted estimator. If fitting fails, the estimator is unchanged.
        """
        return self._fit(X, y, sample_weight)

    @one_thread_pool()
    def _fit(self, X: Data, y: Data, sample_weight: Weight, **row_data: Any) -> Self:
        fit = self.open_path(X, y, [{}], sample_weight, **row_data).fit({})
        if fit.failure is not None:
            warn(fit.failure, ConvergenceWarning)
        self.__dict__ = vars(fit.to_estimator())
        return self

    def open_path(
        self,
        X: Data,
        y: Data,
        expected: Sequence[Parameters],
        sample_weight: Weight = None,
        **row_data: Any,
    ) -> Path:
        """Check the data, and do the work that the `expected` candidates share."""
        check_keywords(self, row_data)
        own = self.get_params(deep=False)
        opened = _Opened(type(self), own, _state(self, own, fitted=False), id)
        template = opened.build(expected[0])
        settings = [own | candidate for candidate in expected]
        fit_model = template._open(X, y, settings, sample_weight, **row_data)
        fixed = {k: v for k, v in expected[0].items() if k not in self.path_parameters}
        state = _state(template, own, fitted=True)
        return _Opened(type(self), own | fixed, state, fit_model)


class GroupedModel(PathModel):
    """One whose errors allow for groups, which a search then hands on to it."""

    takes_groups: ClassVar = True
    __metadata_request__fit: ClassVar = {"groups": True}

    def fit(  # type: ignore[override]
        self, X: Data, y: Data = None, sample_weight: Weight = None, groups: Data = None
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training data.
        y : array-like of shape (n_samples,)
            Targets.
        sample_weight : array-like of shape (n_samples,) or callable, default=None
            Weights, or a weight function. They multiply the estimator's own.
        groups : array-like of shape (n_samples,), default=None
            Labels of the independent units, such as subjects.

        Returns
        -------
        self : object
            The fitted estimator. If fitting fails, the estimator is unchanged.
        """
        return self._fit(X, y, sample_weight, groups=groups)


def _state(model: PathModel, parameters: Parameters, fitted: bool) -> dict[str, Any]:
    """Return what a model holds beyond its parameters, such as metadata requests."""
    return {
        name: value
        for name, value in vars(model).items()
        if name not in parameters and (fitted or not name.endswith("_"))
    }


class _Opened(NamedTuple):
    """The `Path` of a `PathModel`."""

    kind: type[PathModel]
    parameters: Parameters
    state: dict[str, Any]
    fit_model: Callable[[Any], Any]

    def build(self, candidate: Parameters) -> PathModel:
        if unknown := candidate.keys() - self.parameters.keys():
            raise ValueError(f"{self.kind.__name__} has no {sorted(unknown)}.")
        # `clone` would cost more than a small fit.
        model = self.kind(**self.parameters | candidate)
        model.__dict__ |= self.state
        return model

    def fit(self, candidate: Parameters) -> Fit:
        return self.fit_model(self.build(candidate))
