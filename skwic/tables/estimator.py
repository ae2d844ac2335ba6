"""What the models of a contingency table share: reading its cells, and predicting."""

from abc import abstractmethod
from collections.abc import Sequence
from math import prod
from typing import ClassVar

import numpy as np
from scipy.special import xlogy
from sklearn.preprocessing import OrdinalEncoder
from sklearn.utils import Tags, check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from skwic._typing import Data, FloatArray, IntArray, Weight
from skwic.fit.estimator import PathModel
from skwic.fit.row_weight import bind_weight
from skwic.tables.divergence import check_counts

MAX_CELLS = 5_000_000


class TableModel(PathModel):
    """A multinomial model: each row of X names a cell, and y holds its count."""

    cv_refusal: ClassVar[str] = (
        "A table cannot be cross-validated by rows, which are its cells: one that is "
        "held out would count as zero. Leave out cv, scoring and groups, and use "
        "criterion='auto' or a PhiIC."
    )

    probabilities_: FloatArray

    @abstractmethod
    def _find_cells(self, codes: IntArray) -> IntArray:
        """Return the flat position in ``probabilities_`` of each row of level codes."""

    def _read_table(
        self, X: Data, y: Data, sample_weight: Weight
    ) -> tuple[IntArray, FloatArray]:
        """Return each row's level codes and its count; set ``categories_``."""
        validate_data(self, X, y, skip_check_array=True)
        counts = _check_counts(X, y)
        if np.ptp(bind_weight(sample_weight, X, y).values):
            raise ValueError(
                "A table takes no sample_weight, since its counts already say how much "
                "each row matters. Multiply y by frequencies; to favour some cells in "
                "the choice of a model, give the search a score_weight."
            )
        self._encoder = OrdinalEncoder().set_output(transform="default")
        try:
            codes = self._encoder.fit_transform(X)
        except TypeError as error:
            raise ValueError(
                f"X cannot be read as levels: {error} Give any missing level a name."
            ) from error
        self.categories_ = self._encoder.categories_
        if np.isnan(codes).any() or any(None in levels for levels in self.categories_):
            raise ValueError(
                "X holds NaN or None. Drop those rows, or name the missing level."
            )
        self.total_count_ = float(counts.sum())
        return codes.astype(np.intp), counts

    def _store(self, probabilities: FloatArray, edf: int, n_iter: int) -> None:
        self.probabilities_, self.edf_, self.n_iter_ = probabilities, edf, n_iter

    def predict(self, X: Data) -> FloatArray:
        """Return the expected counts of some cells of the fitted table.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The cells, by their levels.

        Returns
        -------
        expected : ndarray of shape (n_samples,)
            Each cell's probability times ``total_count_``.
        """
        check_is_fitted(self, "probabilities_")
        codes = self._encoder.transform(X).astype(np.intp)
        return self.probabilities_.ravel()[self._find_cells(codes)] * self.total_count_

    def score(self, X: Data, y: Data) -> float:
        """Return the mean log-probability of the observations in a table.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The cells, by their levels.
        y : array-like of shape (n_samples,)
            Their counts, with any total.

        Returns
        -------
        score : float
            ``Σ y log π / Σ y``; higher is better.
        """
        counts = _check_counts(X, y)
        probabilities = self.predict(X) / self.total_count_
        return float(xlogy(counts, probabilities).sum() / counts.sum())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = True
        tags.target_tags.required = tags.target_tags.positive_only = True
        return tags


def table_shape(categories: Sequence[np.ndarray]) -> tuple[int, ...]:
    """Return the number of levels of each column, if their table is not too large."""
    shape = tuple(map(len, categories))
    if prod(shape) > MAX_CELLS:
        raise ValueError(
            f"The columns of X have {shape} levels, which make more than {MAX_CELLS:,} "
            "cells. Drop columns, merge levels, or bin those that are continuous."
        )
    return shape


def _check_counts(X: Data, y: Data) -> FloatArray:
    counts = column_or_1d(check_counts(y, "y"), warn=True)
    check_consistent_length(X, counts)
    return counts
