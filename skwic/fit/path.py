"""Paths: an estimator opened on some data, and the one loop over candidates."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, ClassVar, Protocol

from skwic._typing import Data, Parameters, Weight
from skwic.fit.base import Fit


class Path(Protocol):
    """An estimator opened on some data, with the work that its candidates share."""

    def fit(self, candidate: Parameters) -> Fit:
        """Fit any values of the ``path_parameters``, or raise why they are invalid."""


class PathEstimator(ABC):
    """An estimator that can fit many candidates with shared work.

    The search asks only for `fit_path`, so there is no need to inherit from this.

    Attributes
    ----------
    path_parameters : dict, optional
        The parameters that one path can vary cheaply, each with the order in which it
        prefers numbers: ``"ascending"`` or ``"descending"``. The search calls
        `fit_path` once for each setting of the other parameters.
    loss_key : LossKey, optional
        The key of the estimator's fits, for a search that cross-validates.
    takes_repeats : bool, optional
        Whether a whole weight acts on every part of its fits as repeated rows would.
        Frequency weights then need not be written out.
    cv_refusal : str, optional
        Why the estimator must never be cross-validated.

    Notes
    -----
    An optional method ``weight_arguments(X, y, sample_weight)`` returns the X and y
    that weight functions see, for a model whose outcome is not y.
    """

    path_parameters: ClassVar[Mapping[str, str]] = {}

    @abstractmethod
    def open_path(
        self,
        X: Data,
        y: Data,
        expected: Sequence[Parameters],
        sample_weight: Weight = None,
        **row_data: Any,
    ) -> Path:
        """Check the data and do the shared work.

        The `expected` candidates differ in `path_parameters` alone, and fix all other
        parameters. The path serves further values too, if more slowly.
        """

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
            As for ``fit``.
        candidates : sequence of dict
            Parameters that override this estimator's.
        **row_data
            Any further arguments of ``fit``.

        Yields
        ------
        fit : Fit or Exception
            One per candidate, in order. This estimator is not changed.
        """
        for _, neighbours in groupby(candidates, self._off_path):
            run = list(neighbours)
            try:
                path = self.open_path(X, y, run, sample_weight, **row_data)
            except Exception as error:
                yield from [error] * len(run)
                continue
            for candidate in run:
                try:
                    yield path.fit(candidate)
                except Exception as error:
                    yield error

    def _off_path(self, candidate: Parameters) -> dict[str, int]:
        # Identity, since values such as arrays have no plain equality.
        return {k: id(v) for k, v in candidate.items() if k not in self.path_parameters}
