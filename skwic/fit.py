"""The protocol between estimators and the search.

An estimator joins the search by having ``fit_path``, which yields one `Fit` per
candidate. Criteria read the `Fit` and its optional parts, and know no model.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from skwic._typing import Data, FloatArray, IntArray, Parameters
from skwic.exceptions import CriterionUnavailableError
from skwic.parts.expansion import Expansion
from skwic.parts.roughness import Roughness
from skwic.parts.squares import Squares
from skwic.parts.table import Table
from skwic.parts.vertex import Vertex
from skwic.row_weight import RowWeight

__all__ = ["Expansion", "Fit", "LossKey", "PathEstimator", "Squares", "Table", "Vertex"]


class LossKey(NamedTuple):
    """What a fit's loss measures. Criteria compare only fits with equal keys.

    Attributes
    ----------
    kind : {"continuous", "discrete", "quantile", "table"}
        A log-density, a log-probability, a check loss or a table's divergence.
    detail : hashable, default=None
        The quantile of a check loss, or whatever else narrows the comparison.
    """

    kind: Literal["continuous", "discrete", "quantile", "table"]
    detail: Hashable = None


class Fit(ABC):
    """One candidate fitted to the data, as the criteria see it.

    Per-row arrays cover every row that was given. A row with zero fit weight is
    held out: it has no effect on the fit, and its loss is that of a new row, which
    may be infinite. Subclasses make whatever is costly a ``cached_property``.

    Attributes
    ----------
    key : LossKey
        What the loss measures.
    weight : ndarray of shape (n_samples,)
        The fit weights, not rescaled. Fits of one path share the array.
    loss : ndarray of shape (n_samples,)
        The negative log-likelihood of each row, with its constants, or the check loss.
    edf : float
        Effective degrees of freedom, not counting a dispersion.
    n_dispersions : int
        1 if the likelihood has an estimated dispersion, else 0.
    own_weight : RowWeight or None
        The factor of `weight` that comes from the estimator's parameters.
    failure : str or None
        Why the fit cannot be trusted, with the remedy. It then cannot win a search.
    expansion, squares, vertex, table : part or None
        What the criteria are written against; a fit offers those that it can.
    class_codes : ndarray of shape (n_samples,) or None
        Each row's class as 0, 1, ..., if the outcome is a class.
    smoothed_expansion : Expansion or None
        One that changes continuously along the path, for a fit whose own jumps.
    is_linear : bool
        Whether the predictor is linear in coefficients that a penalty may shrink.
    roughness : Roughness or None
        How much of its freedom a smoother uses.
    """

    key: LossKey
    weight: FloatArray
    loss: FloatArray
    edf: float
    n_dispersions: int = 0
    own_weight: RowWeight | None = None
    failure: str | None = None
    expansion: Expansion | None = None
    squares: Squares | None = None
    vertex: Vertex | None = None
    table: Table | None = None
    class_codes: IntArray | None = None
    smoothed_expansion: Expansion | None = None
    is_linear: bool = False
    roughness: Roughness | None = None

    @abstractmethod
    def to_estimator(self) -> Any:
        """Return the fitted estimator, which holds no reference to this object."""

    def fragility(self, n_samples: float) -> float:
        """Return how noisy the leave-out loss is for want of rows.

        That is ``n/ν - 1`` for ν residual degrees of freedom, or the like. The default
        criterion charges for it.
        """
        return 0.0

    def score_default(self, focus: Any) -> Any:
        """Return the default criterion if the fit has a faster way to it, or None."""
        return None

    def expected_weight(
        self, weight: RowWeight, predictor: FloatArray | None = None
    ) -> FloatArray:
        """Return each row's mean weight when its outcome follows the model.

        `predictor` stands in for the fitted one; a model whose rows share one
        distribution may ignore it.
        """
        if weight.depends_on_y:
            raise CriterionUnavailableError(
                f"{type(self).__name__} has no distribution for a weight on y"
            )
        return weight.values

    def respond(self, method: str, predictor: FloatArray) -> np.ndarray:
        """Return what the estimator's `method` would give at these predictors.

        `method` is a name such as ``"predict"`` or ``"predict_proba"``. A classifier's
        fit also has ``classes``.
        """
        raise CriterionUnavailableError(
            f"{type(self).__name__} has no leave-out form of {method}"
        )


class PathEstimator(Protocol):
    """An estimator that can fit many candidates with shared work.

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

    path_parameters: Mapping[str, str]

    def fit_path(
        self,
        X: Data,
        y: Data,
        candidates: Sequence[Parameters],
        sample_weight: FloatArray | None,
    ) -> Iterator[Fit | Exception]:
        """Yield, in order, each candidate's `Fit` or the exception that it raised.

        A candidate is a dict of parameters to override. The estimator is not changed.
        """


def split_into_runs(
    candidates: Sequence[Parameters], path_parameters: Mapping[str, str]
) -> list[list[Parameters]]:
    """Group neighbouring candidates that differ in `path_parameters` alone."""

    def off_path(candidate: Parameters) -> dict[str, int]:
        # Identity, since values such as arrays have no plain equality.
        return {k: id(v) for k, v in candidate.items() if k not in path_parameters}

    return [list(run) for _, run in groupby(candidates, off_path)]
