"""Apply scikit-learn scorers to one-step leave-out predictions."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from math import isclose, isfinite, sqrt
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.multiclass import check_classification_targets

from skwic._typing import Data, FloatArray, IntArray, Parameters
from skwic._validation import count_rows
from skwic.exceptions import CriterionUnavailableError
from skwic.fit import Fit
from skwic.fit.focus import Focus
from skwic.fit.row_weight import RowWeight
from skwic.fit.spread import Spread
from skwic.search.arguments import Arguments
from skwic.search.influence import Rows, find_influences
from skwic.search.outcome import Scores
from skwic.search.scorers import drop_unsupported_weights, name_scorers
from skwic.search.stand_in import Predictions, StandIn, invent_predictions
from skwic.search.ties import keep_ties

_N_BLOCKS = 5


class _Part(NamedTuple):
    """Some rows, with their share of the data and of each scorer's arguments."""

    rows: IntArray | slice
    X: Data
    y: Data
    params: dict[str, Parameters]

    @classmethod
    def of(cls, arguments: Arguments, rows: IntArray) -> "_Part":
        X, y = (_safe_indexing(data, rows) for data in (arguments.X, arguments.y))
        params = arguments.score_params
        return cls(
            rows, X, y, {k: arguments.take_rows(params[k], rows) for k in params}
        )


class LeaveOutScoring:
    """The search's ``scoring``, computed from one fit.

    Parameters
    ----------
    scorers : callable or dict
        As from `make_scorers`.
    scoring : str, callable, list or dict
        What they were made from.
    estimator : estimator
        A candidate, which says whether the task is classification.
    arguments : Arguments
        The data.
    train : bool
        Whether to compute training scores.
    """

    def __init__(
        self,
        scorers: Any,
        scoring: Any,
        estimator: Any,
        arguments: Arguments,
        train: bool,
    ) -> None:
        if arguments.y is None:
            raise CriterionUnavailableError(
                "without y there are no predictions to score"
            )
        self.scorers, self.train = name_scorers(scorers), train
        self.tags = get_tags(estimator)
        self.is_classifier = self.tags.estimator_type == "classifier"
        if self.is_classifier:
            check_classification_targets(arguments.y)
        for name, scorer in self.scorers.items():
            required = arguments.score_weight is not None
            drop_unsupported_weights(scorer, arguments.score_params[name], required)
        self.whole = _Part(
            slice(None), arguments.X, arguments.y, arguments.score_params
        )
        present = np.arange(count_rows(arguments.X))
        if (weight := arguments.sample_weight) is not None and not weight.values.all():
            present = np.flatnonzero(weight.values)
            self.whole = _Part.of(arguments, present)
        self.influences = find_influences(scoring, self.is_classifier)
        needs_blocks = len(self.influences) < len(self.scorers)
        blocks = _deal(arguments, present, self.is_classifier) if needs_blocks else []
        self.blocks = [_Part.of(arguments, rows) for rows in blocks]
        self.is_ranking = {name: self._probe(name) for name in self.scorers}
        self.names = [metric for kinds in self.is_ranking.values() for metric in kinds]

    def score(self, fit: Fit, focus: Focus) -> Scores:
        """Return the scores of one fit."""
        kinds = {kind for kinds in self.is_ranking.values() for kind in kinds.values()}
        left_out = {kind: _predict(fit, _leave_out(fit, focus, kind)) for kind in kinds}
        scores = Scores({}, {}, {})
        for name in self.scorers:
            test = self._apply(name, left_out, self.whole)
            scores.test.update(test)
            if name in self.influences:
                predictions = left_out[self.is_ranking[name][name]]
                error = self._error_from_rows(name, predictions, focus.groups)
                scores.spread[name] = error
            else:
                scores.spread.update(self._errors_from_blocks(name, left_out))
            if self.train:
                fitted = _predict(fit, fit.predictor)
                scores.train.update(self._call(name, fitted, self.whole))
        return scores

    def _error_from_rows(
        self, name: str, predictions: Predictions, groups: IntArray | None
    ) -> Spread:
        rows, y = self.whole.rows, np.asarray(self.whole.y).ravel()
        weight = self.whole.params[name].get("sample_weight", np.ones(len(y)))
        influence = self.influences[name](
            Rows(
                y,
                lambda method: predictions.respond(method)[rows],
                predictions.classes,
                weight / weight.sum(),
            )
        )
        focus = Focus(RowWeight(weight), None, None if groups is None else groups[rows])
        return focus.spread(influence)

    def _errors_from_blocks(
        self, name: str, predictions: dict[bool, Predictions]
    ) -> dict[str, Spread]:
        """Return standard errors from the blocks on which each metric is defined."""
        by_block = []
        # Whatever is amiss with all the rows has been reported already.
        with warnings.catch_warnings(action="ignore"):
            for block in self.blocks:
                with suppress(CriterionUnavailableError):
                    by_block.append(self._apply(name, predictions, block))
        errors = {}
        for metric in self.is_ranking[name]:
            values = [row[metric] for row in by_block if isfinite(row[metric])]
            if len(values) > 1:
                size = sqrt(len(values) * (len(values) - 1))
                errors[metric] = Spread.of(np.subtract(values, np.mean(values)) / size)
        return errors

    def _apply(
        self, name: str, predictions: dict[bool, Predictions], part: _Part
    ) -> dict[str, float]:
        """Give each of a scorer's metrics the predictions it needs: to rank, or not."""
        kinds = self.is_ranking[name]
        values = {k: self._call(name, predictions[k], part) for k in {*kinds.values()}}
        return {metric: values[kind][metric] for metric, kind in kinds.items()}

    def _call(
        self, name: str, predictions: Predictions, part: _Part
    ) -> dict[str, float]:
        """Return the metrics of one scorer, which may have several."""
        stand_in = StandIn(self.tags, part.X, predictions, part.rows)
        try:
            result = self.scorers[name](stand_in, part.X, part.y, **part.params[name])
            scores = result if isinstance(result, Mapping) else {name: result}
            return {metric: float(score) for metric, score in scores.items()}
        except CriterionUnavailableError:
            raise
        except Exception as error:
            raise CriterionUnavailableError(
                f"the scorer failed on leave-out predictions, with {error!r}"
            ) from error

    def _probe(self, name: str) -> dict[str, bool]:
        """Find the metrics that see only the order of the predictions, as AUC does."""
        part = self.whole._replace(rows=slice(None))
        with warnings.catch_warnings(action="ignore"):
            plain, spoilt = (
                self._call(
                    name, invent_predictions(part.y, self.is_classifier, spoil), part
                )
                for spoil in (False, True)
            )
        return {metric: isclose(plain[metric], spoilt[metric]) for metric in plain}


def _leave_out(fit: Fit, focus: Focus, ranking: bool) -> FloatArray:
    predictor = fit.leave_out(focus, ranking=ranking)
    if fit.tint > 1:
        # A row's noise also reaches the fit through its neighbours.
        used = fit.edf / focus.n_fitted
        factor = fit.tint * (1 - used) / max(1 - used * fit.tint, 0.02)
        predictor = fit.predictor + factor * (predictor - fit.predictor)
    return keep_ties(fit.predictor, predictor) if ranking else predictor


def _predict(fit: Fit, predictor: FloatArray) -> Predictions:
    respond = cache(lambda method: fit.respond(method, predictor))
    return Predictions(respond, getattr(fit, "classes", None))


def _deal(arguments: Arguments, rows: IntArray, stratify: bool) -> list[IntArray]:
    """Deal these rows, or else their groups, into blocks of equal size."""
    if arguments.group_codes is None:
        rows = np.random.default_rng(0).permutation(rows)
        if stratify:
            rows = rows[
                np.argsort(np.asarray(arguments.y).ravel()[rows], kind="stable")
            ]
        block = np.arange(len(rows)) % _N_BLOCKS
    else:
        block = arguments.group_codes[rows] % _N_BLOCKS
    return [rows[block == k] for k in np.unique(block)]
