"""What the P-spline estimators share."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skwic._summary import ModelSummary, column_names
from skwic._typing import Data, FloatArray, Parameters, Weight
from skwic._validation import (
    check_integer,
    check_option,
    column_position,
    encode_groups,
    is_auto,
)
from skwic.dependence import check_autocorrelation
from skwic.families.links import Link
from skwic.fit import Fit
from skwic.fit.estimator import GroupedModel
from skwic.splines.basis import BSplineBasis
from skwic.splines.columns import read_new_columns, read_table
from skwic.splines.coordinates import count_levels
from skwic.splines.default_terms import default_terms, find_time
from skwic.splines.fitter import Chosen, Fitter, per_term
from skwic.splines.function import AdditiveFunction
from skwic.splines.path import STRONGEST, SplineData, SplinePath
from skwic.splines.smoothing import FIRST_SIZE
from skwic.splines.stack import Logits
from skwic.splines.summary import Inference, describe_rows, summarize
from skwic.splines.terms import Term
from skwic.splines.uncertainty import estimate


class PSplineModel(GroupedModel):
    """An additive model with a term for each column and interaction."""

    path_parameters: ClassVar = {"alpha": "descending"}

    alpha: Any
    n_basis: Any
    degree: int
    penalty_order: int
    knots: str
    extrapolation: str
    autocorrelation: float | str
    function_: Any
    noise_: Any

    @abstractmethod
    def _read_targets(self, X: Data, y: Data, sample_weight: Weight) -> SplineData:
        """Check y and the weights, and return the data but for its columns."""

    def _open(
        self,
        X: Data,
        y: Data,
        expected: Sequence[Parameters],
        sample_weight: Weight,
        groups: Data = None,
        **row_data: Any,
    ) -> Callable[[Self], Fit]:
        check_option(self.knots, "knots", ("auto", "uniform"))
        columns, self._roles = read_table(self, X, y)
        data = self._read_targets(X, y, sample_weight, **row_data)
        present = data.weight > 0
        seen = columns if present.all() else [column[present] for column in columns]
        terms = self._lay_out(self.build_terms(seen))
        codes, self.has_groups_ = (
            encode_groups(groups, len(present)),
            groups is not None,
        )
        data = data._replace(
            columns=columns,
            time=find_time(terms, columns),
            autocorrelation=check_autocorrelation(self.autocorrelation),
            # A fold may hold a single group.
            groups=codes if codes is not None and codes.any() else None,
        )
        return self._fitter(SplinePath(terms, data), expected)

    def _fitter(
        self, path: SplinePath, expected: Sequence[Parameters]
    ) -> Callable[[Self], Fit]:
        return Fitter(path, expected)

    def _lay_out(self, terms: list[Term]) -> list[Term]:
        """Note how the terms are reported, and return those that are fitted."""
        used = [term for term in terms if not term.is_constant] or terms[:1]
        is_used, names = [any(t is u for u in used) for t in terms], column_names(self)
        self._effects = list(dict.fromkeys(term.columns for term in terms))
        self.term_names_ = [":".join(names[j] for j in own) for own in self._effects]
        counts = [len(term.penalties()) for term in terms]
        self._is_used = np.repeat(is_used, counts)
        self._is_smooth_used = np.array(is_used)[np.array(counts) > 0]
        most = max(map(count_levels, used))
        return sorted(used, key=lambda term: count_levels(term) == most > 0)

    def build_terms(self, columns: list[np.ndarray]) -> list[Term]:
        """Return the model's terms. A subclass may replace some, or add its own.

        Parameters
        ----------
        columns : list of ndarray
            Each column of X, at the training rows of positive weight.

        Returns
        -------
        terms : list of Term
            One for each column, then the interactions and the levels of missing values.
        """
        n_smooth = len(columns) - len(self._roles.linear | self._roles.categorical)
        n_basis = FIRST_SIZE if is_auto(self.n_basis) else self.n_basis
        sizes = per_term(n_basis, "n_basis", n_smooth, partial(check_integer, low=2))
        shape = self.degree, self.penalty_order, False, self.extrapolation
        return default_terms(self, columns, [BSplineBasis(k, *shape) for k in sizes])

    def _store(
        self, path: SplinePath, alpha: FloatArray, n_fixed: int, fit: Any
    ) -> Self:
        self.__dict__ |= self._attributes(Chosen(path, alpha, n_fixed, fit))
        return self

    def _attributes(self, chosen: Chosen) -> dict[str, Any]:
        path, alpha, n_fixed, fit = chosen
        found = estimate(path, alpha, fit, n_fixed)
        function: Any
        intercept: Any
        coef: list[Any]
        if path.n_outputs == 1:
            function = first = found.function(path)
            intercept, coef = first.intercept, self._coefficients(first)
        else:
            function = Logits.of(path, found.unknowns, found.covariance)
            first = function.functions[0]
            intercept = np.array([own.intercept for own in function.functions])
            coef = [self._coefficients(own) for own in function.functions]
        given = np.full(len(self._is_used), STRONGEST)
        given[self._is_used] = alpha[: path.n_given]
        sizes = np.full(len(self._is_smooth_used), FIRST_SIZE)
        smooth = np.unique(path.penalized_term[: path.n_given])
        sizes[self._is_smooth_used] = [path.blocks[j].n_basis for j in smooth]
        note = describe_rows(path, fit, found.spread is not None)
        n_rows = int(np.count_nonzero(path.weight))
        attributes = {
            "function_": function,
            "intercept_": intercept,
            "coef_": coef,
            "alpha_": given,
            "n_basis_": sizes,
            "edf_": fit.edf,
            "term_edf_": np.array(
                [found.term_edf[first.members(e)].sum() for e in self._effects]
            ),
            "noise_": found.noise,
            "spread_": found.spread,
            "autocorrelation_": path.autocorrelation,
            "n_iter_": 1 if path.is_quadratic else 1 + fit.solution.n_iter,
            "_inference": Inference(found.tests, found.noise.n_residuals, n_rows, note),
        }
        has_outliers = path.data.outliers is not None
        return attributes | ({"outliers_": path.data.marks} if has_outliers else {})

    def _coefficients(self, function: AdditiveFunction) -> list[FloatArray]:
        members = map(function.members, self._effects)
        return [np.concatenate([[], *map(function.centred, own)]) for own in members]

    def _predictor(self, X: Data) -> FloatArray:
        columns = read_new_columns(self, X)
        return self.function_.value(columns)

    def _band(self, columns: list[np.ndarray], link: Link, level: float) -> FloatArray:
        """Return the linear predictor's confidence limits, shape (n, 2)."""
        return self.function_.limits(columns, self.noise_.standard_limits(level), link)

    def _term_slope(self, columns: list[np.ndarray], column: int | str) -> FloatArray:
        names = getattr(self, "feature_names_in_", None)
        position = column_position(column, names, len(columns))
        return self.function_.slope(position, columns)

    def predict_terms(
        self, X: Data, return_std: bool = False
    ) -> FloatArray | tuple[FloatArray, FloatArray]:
        """Return the terms in ``term_names_``, on the scale of the linear predictor.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to evaluate.
        return_std : bool, default=False
            Whether to return standard errors too.

        Returns
        -------
        terms : ndarray of shape (n_samples, n_terms)
            Each has a weighted mean of zero over the training rows. With `intercept_`
            they add up to the linear predictor. Several quantiles, or over two classes,
            add a last axis.
        std : ndarray of the same shape
            The standard error of each term plus the intercept, without which a band
            would pinch to nothing where a straight term crosses zero.
        """
        table, function = read_new_columns(self, X), self.function_
        pairs = [(effect, [table[j] for j in effect]) for effect in self._effects]
        terms = np.stack([function.effect(*pair) for pair in pairs], axis=1)
        if not return_std:
            return terms
        variance = np.stack([function.effect_variance(*pair) for pair in pairs], axis=1)
        return terms, np.sqrt(variance)

    def summary(self, level: float = 0.95) -> ModelSummary:
        """Return each term's edf and evidence, and the slopes and levels with errors.

        Parameters
        ----------
        level : float, default=0.95
            The coverage of the confidence limits.

        Returns
        -------
        summary : str
            Its attributes ``terms`` and ``coefficients`` hold the tables as dicts.
        """
        check_is_fitted(self, "function_")
        return summarize(self, level, self._ratio_name)

    @property
    def _ratio_name(self) -> str | None:
        """What the exponential of a coefficient is called, if it means anything."""
        return None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
