"""Ogasawara's information criteria for contingency tables."""

from collections.abc import Callable
from dataclasses import dataclass
from math import log
from typing import Any

import numpy as np

from skwic._typing import FloatArray
from skwic._validation import check_integer, check_option
from skwic.fit import Fit
from skwic.fit.focus import CriterionValue, Focus
from skwic.fit.spread import Spread, random_signs
from skwic.tables import bias
from skwic.tables.divergence import Divergence, Phi, PowerDivergence, make_divergence
from skwic.tables.table import Table

CORRECTIONS = (None, "second_order", "saturated", "bootstrap")


@dataclass(frozen=True)
class PhiIC:
    """The φ-divergence information criterion (PIC), for models of a table.

    ``PIC = C + 2q``, where C is `phi_divergence` of the observed against the fitted
    counts and q is the number of free parameters. It estimates C on a new table of the
    same size, whichever divergence was fitted. With ``power=0`` it ranks as AIC does.

    Parameters
    ----------
    power : float, default=0
        Cressie and Read's λ. Larger values punish a cell that exceeds its fitted count
        more, and an empty cell less. Empty cells need λ > -1.
    correction : {None, "second_order", "saturated", "bootstrap"}, default=None
        What to add for the bias that remains, which is of order 1/n.

        - "second_order": its closed form, for log-linear models that are fitted by
          maximum likelihood and for saturated models.
        - "saturated": the closed form for a saturated model of K cells, times
          ``(q / (K − 1))²``. It applies to any model.
        - "bootstrap": an estimate from tables that are drawn from the fitted model.
    phi : callable, default=None
        A convex function of an array, smooth near 1 and 0 at 1, in place of `power`.
    n_resamples : int, default=200
        The number of tables that the bootstrap draws.
    random_state : int, RandomState or None, default=None
        Seeds the bootstrap. In a search, None takes the search's own.

    References
    ----------
    H. Ogasawara (2018). A family of the information criteria using the phi-divergence
    for categorical data. Computational Statistics and Data Analysis 124, 87-103.

    Examples
    --------
    >>> from skwic import LogLinear, WeightedICSearchCV
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [12, 9, 8, 11]
    >>> grid = {"terms": [[0, 1], [(0, 1)]]}
    >>> criterion = PhiIC(power=2 / 3, correction="second_order")
    >>> search = WeightedICSearchCV(LogLinear(), grid, criterion=criterion)
    >>> search.fit(X, y).best_params_
    {'terms': [0, 1]}
    """

    power: float = 0
    correction: str | None = None
    phi: Phi | None = None
    n_resamples: int = 200
    random_state: Any = None

    def __post_init__(self) -> None:
        make_divergence(self.power, self.phi)
        check_option(self.correction, "correction", CORRECTIONS)
        check_integer(self.n_resamples, "n_resamples", 2)

    def __call__(self, fit: Fit, focus: Focus) -> CriterionValue:
        """Return the criterion of a table's fit."""
        table, weight = _weighted_table(fit, focus)
        divergence = make_divergence(self.power, self.phi)
        divergence.check_empty(table.counts)
        if np.ptp(weight) == 0:
            penalty = 2 * fit.edf * weight[0]
        elif self.correction in (None, "bootstrap"):
            penalty = bias.first_order(table, fit.edf, weight)
        else:
            raise ValueError(
                f"correction={self.correction!r} has no form for weighted cells. Use "
                "correction='bootstrap', or leave out score_weight."
            )
        if self.correction == "bootstrap":
            penalty += bias.bootstrap(
                table, fit.edf, divergence, weight, self.n_resamples, self.random_state
            )
        elif self.correction == "second_order":
            penalty += weight[0] * bias.second_order(table, fit.edf, divergence)
        elif self.correction == "saturated":
            penalty += weight[0] * bias.saturated(table, fit.edf, divergence)
        return _record(table, fit.edf, divergence, weight, penalty)

    def __repr__(self) -> str:
        divergence = f"phi={self.phi!r}" if self.phi else f"power={self.power!r}"
        return f"PhiIC({divergence}, correction={self.correction!r})"


def table_bic(fit: Fit, focus: Focus) -> CriterionValue:
    """Return G² + q log n, where n is the total count."""
    table, weight = _weighted_table(fit, focus)
    if np.ptp(weight):
        raise ValueError("'bic' has no form for weighted cells. Use PhiIC().")
    penalty = weight[0] * fit.edf * log(table.counts.sum())
    return _record(table, fit.edf, PowerDivergence(), weight, penalty)


def table_criterion(criterion: Any) -> Callable[[Fit, Focus], CriterionValue]:
    """Return what a search's `criterion` means for a table."""
    if isinstance(criterion, PhiIC):
        return criterion
    if criterion in ("auto", "ic_corrected", "aic"):
        return PhiIC()
    if criterion == "bootstrap":
        return PhiIC(correction="bootstrap")
    if criterion == "bic":
        return table_bic
    raise ValueError(
        f"criterion={criterion!r} takes rows as independent observations, but the rows "
        "of a table are its cells. Use a PhiIC, 'aic', 'bic' or 'bootstrap'."
    )


def _weighted_table(fit: Fit, focus: Focus) -> tuple[Table, FloatArray]:
    """Return the fit's table and the criterion's weight of each of its cells."""
    if not isinstance(table := getattr(fit, "table", None), Table):
        raise ValueError(
            "PhiIC scores models of a contingency table, such as LogLinear and "
            "CellProbabilityModel. For other estimators use criterion='auto'."
        )
    if focus.groups is not None:
        raise ValueError("A table's counts are independent draws. Leave out groups.")
    if focus.row_weight.depends_on_y:
        raise ValueError(
            "score_weight reads y, the counts, which would bias the criterion. Weight "
            "the cells by the columns of X."
        )
    if np.ptp(focus.weight) == 0:
        return table, np.full(len(table.counts), focus.weight[0])
    weight = np.full(len(table.counts), np.nan)
    weight[table.cell_of_row] = focus.weight
    if np.isnan(weight).any() or (weight[table.cell_of_row] != focus.weight).any():
        raise ValueError(
            "score_weight must give every cell one weight. List each cell once in X, "
            "the empty ones with a count of 0."
        )
    return table, weight


def _record(
    table: Table, edf: float, divergence: Divergence, weight: FloatArray, penalty: float
) -> CriterionValue:
    """Return the record in which the observations, not the cells, are the rows."""
    expected = table.counts.sum() * table.probabilities
    statistic = bias.statistic(divergence, table.counts, expected, weight)
    value = statistic + float(penalty)
    seen = (table.counts > 0) & (weight > 0)
    if not seen.any():
        raise ValueError("score_weight is zero in every cell that has a count.")
    counts, weight = table.counts[seen], weight[seen]
    total = float(weight @ counts)
    loss = np.log(counts) - np.log(np.maximum(expected[seen], 1e-300))
    deviation = weight * (loss - np.average(loss, weights=weight * counts))
    spread = Spread.of(random_signs(len(counts)) * np.sqrt(counts) * deviation / total)
    return CriterionValue(
        value=value,
        fit=statistic,
        penalty=float(penalty),
        edf=edf,
        score=-value / (2 * total),
        standard_error=spread.standard_error,
        deviance=value * total / float(weight**2 @ counts),
        sketch=spread.sketch,
    )
