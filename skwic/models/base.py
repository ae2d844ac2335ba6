"""What skwic's estimators share: a fit is the path of length one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning

from skwic._threads import one_thread_pool
from skwic._typing import Data, Parameters, Weight
from skwic._validation import check_keywords
from skwic._warn import warn
from skwic.fit import Fit, split_into_runs


class PathModel(BaseEstimator, ABC):
    """An estimator that is written as a path over `path_parameters`."""

    path_parameters: ClassVar[Mapping[str, str]] = {}
    __metadata_request__fit: ClassVar = {"sample_weight": True}

    @abstractmethod
    def _start_path(
        self,
        X: Data,
        y: Data,
        candidates: Sequence[Self],
        sample_weight: Weight,
    ) -> Callable[[Any], Fit]:
        """Check the data, do the shared work, and return a function of a candidate.

        This runs on a private copy, so it may set attributes such as ``classes_``.
        `candidates` are copies that differ in `path_parameters` alone, which are not
        checked yet. The function is called with each in turn, after it has received
        those attributes; the `Fit` completes and returns it in ``to_estimator``.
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
        (fit,) = self.fit_path(X, y, [{}], sample_weight, **row_data)
        if isinstance(fit, Exception):
            raise fit
        if fit.failure is not None:
            warn(fit.failure, ConvergenceWarning)
        self.__dict__ = vars(fit.to_estimator())
        return self

    def fit_path(
        self,
        X: Data,
        y: Data,
        candidates: Sequence[Parameters],
        sample_weight: Weight = None,
        **row_data: Any,
    ) -> Iterator[Fit | Exception]:
        """Fit several settings, sharing work between neighbours.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.
        candidates : sequence of dict
            Parameters that override this estimator's.
        **row_data
            Any further arguments of `fit`.

        Yields
        ------
        fit : Fit or Exception
            One per candidate, in order. This estimator is not changed.
        """
        for run in split_into_runs(candidates, self.path_parameters):
            if unknown := set().union(*run) - vars(self).keys():
                raise ValueError(f"{type(self).__name__} has no {sorted(unknown)}.")
            shared = self._copy(run[0])
            models = [shared._copy(candidate) for candidate in run]
            try:
                check_keywords(self, row_data)
                fit_one = shared._start_path(X, y, models, sample_weight, **row_data)
            except Exception as error:
                yield from [error] * len(run)
                continue
            for model, candidate in zip(models, run, strict=True):
                model.__dict__ = vars(shared) | self._on_path() | candidate
                try:
                    yield fit_one(model)
                except Exception as error:
                    yield error

    def _on_path(self) -> Parameters:
        return {name: getattr(self, name) for name in self.path_parameters}

    def _copy(self, parameters: Parameters) -> Self:
        """Return an unfitted shallow copy; `clone` costs more than a small fit."""
        copy = object.__new__(type(self))
        state = {k: v for k, v in vars(self).items() if not k.endswith("_")}
        copy.__dict__ = state | parameters
        return copy
