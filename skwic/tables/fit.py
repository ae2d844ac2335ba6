"""The fit of any model for the cells of a table."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import xlogy

from skwic._typing import FloatArray
from skwic.fit import Fit, LossKey
from skwic.tables.criterion import table_criterion
from skwic.tables.table import Table


class TableFit(Fit):
    """A `Table` with the count in each row of X, and its estimator."""

    def __init__(
        self, table: Table, row_counts: FloatArray, model: Any, failure: str | None
    ) -> None:
        self.table, self.edf, self.failure = table, model.edf_, failure
        self.key = LossKey("table", len(table.counts))
        # The counts play the part of weights, so every row has the same.
        self.weight = np.broadcast_to(1.0, len(row_counts))
        self._row_counts, self._model = row_counts, model

    @cached_property
    def loss(self) -> FloatArray:  # type: ignore[override]
        return -xlogy(
            self._row_counts, self.table.probabilities[self.table.cell_of_row]
        )

    def interpret(self, criterion: Any) -> Any:
        return table_criterion(criterion)

    def to_estimator(self) -> Any:
        return self._model
