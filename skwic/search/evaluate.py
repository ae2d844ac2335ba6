"""Fit each path and score its candidates, one fit at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from math import inf
from time import perf_counter
from traceback import format_exception
from typing import Any

import numpy as np

from skwic._typing import Data
from skwic.criteria.bootstrap import Bootstrap
from skwic.exceptions import CriterionUnavailableError
from skwic.fit import Fit
from skwic.fit.focus import CriterionValue
from skwic.search.arguments import Arguments
from skwic.search.criterion import CriterionChoice
from skwic.search.outcome import (
    Outcome,
    Target,
    compare_targets,
    keep_best,
    keep_plausible,
)
from skwic.search.pipelines import Prefix, fit_prefix
from skwic.search.plan import Branch, Path
from skwic.search.scoring import LeaveOutScoring
from skwic.search.workers import Workers


@dataclass
class Evaluator:
    """All that a worker needs to turn paths into outcomes.

    Attributes
    ----------
    arguments, criterion, scoring
        The data, and how to score a fit to them.
    raises : bool
        Whether a candidate's error ends the search.
    metric : str
        The metric whose best model is kept.
    averages : bool
        Whether to keep every model that may carry weight instead.
    workers : Workers
        Where paths and resamples run.
    """

    arguments: Arguments
    criterion: CriterionChoice
    scoring: LeaveOutScoring | None = None
    raises: bool = True
    metric: str = "score"
    averages: bool = False
    workers: Workers = field(default_factory=Workers)

    def fit_prefix(self, branch: Branch) -> Prefix | Exception:
        """Return the branch's fitted prefix, or the error that fails its candidates."""
        arguments = self.arguments
        fit_params = arguments.params_for(branch.estimator)
        try:
            return fit_prefix(branch.estimator, arguments.X, arguments.y, fit_params)
        except Exception as error:
            return error

    def run(
        self, branch: Branch, prefix: Prefix | Exception | None = None
    ) -> Iterator[Outcome]:
        """Yield the outcomes of a branch, fitting its prefix unless that is given."""
        start = perf_counter()
        if prefix is None:
            prefix = self.fit_prefix(branch)
        for path in branch.paths:
            yield from self._run_path(path, prefix, start)
            start = perf_counter()

    def screen(self, outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
        """Check that outcomes are comparable, and drop the models of no more use."""
        outcomes = compare_targets(outcomes, self.scoring is None or self.averages)
        if self.averages:
            return keep_plausible(outcomes)
        return keep_best(outcomes, self.metric)

    def _run_path(
        self, path: Path, prefix: Prefix | Exception, start: float
    ) -> Iterator[Outcome]:
        if isinstance(prefix, Exception):
            yield from (self._fail(Outcome(k, 0.0), prefix) for k in path.indices)
            return
        judge = _Judge(self, path, prefix)
        for position, fit in enumerate(judge.fit_path()):
            fitted = perf_counter()
            outcome = Outcome(path.indices[position], fitted - start)
            try:
                if isinstance(fit, Exception):
                    self._fail(outcome, fit)
                elif fit.failure is not None:
                    outcome.error = fit.failure
                else:
                    judge.score(fit, position, outcome)
                    outcome.score_time = perf_counter() - fitted
            except Exception as error:
                self._fail(outcome, error)
            yield outcome
            start = perf_counter()

    def _fail(self, outcome: Outcome, error: Exception) -> Outcome:
        if self.raises or isinstance(error, CriterionUnavailableError):
            raise error
        outcome.error = "".join(format_exception(error))
        outcome.error_type = TypeError if isinstance(error, TypeError) else ValueError
        return outcome


class _Judge:
    """Scores the fits of one path, and remembers what they share."""

    def __init__(self, evaluator: Evaluator, path: Path, prefix: Prefix) -> None:
        self.evaluator, self.path, self.prefix = evaluator, path, prefix
        self.sample_weight = prefix.fit_params.get("sample_weight")
        self.weight: Any = None
        self.key: Any = None
        self.target: Target | None = None

    def fit_path(self) -> Iterator[Fit | Exception]:
        """Yield exactly one fit or error per candidate, whatever the estimator does."""
        remaining = len(self.path.candidates)
        try:
            for fit in self._refit()(self.sample_weight):
                remaining -= 1
                yield fit
                if not remaining:
                    return
            raise RuntimeError("fit_path must yield once for each candidate.")
        except Exception as error:
            yield from [error] * remaining

    def score(self, fit: Fit, position: int, outcome: Outcome) -> None:
        """Fill in the outcome of the path's fit at `position`."""
        is_same = fit.weight is self.weight or np.array_equal(fit.weight, self.weight)
        if not (is_same and fit.key == self.key):
            self._refocus(fit)
        value = self._value(fit, position)
        if (scoring := self.evaluator.scoring) is not None:
            outcome.scores = scoring.score(fit, self.focus)
        outcome.criterion, outcome.value = self.name, value
        # AIC and tables count the weights their own way, which the score reveals.
        outcome.total_weight = self.focus.total_weight
        if 0 < abs(value.score) < inf:
            outcome.total_weight = -value.value / value.score / 2
        outcome.target, self.target = self.target, None
        outcome.pipeline, outcome.fit = self.prefix.pipeline, fit

    def _refocus(self, fit: Fit) -> None:
        self.focus = self.evaluator.arguments.focus_for(fit)
        self.name, self.criterion = self.evaluator.criterion.choose(fit)
        self.target = Target(fit.key, self.focus.weight)
        self.resampled: Any = None
        self.weight, self.key = fit.weight, fit.key

    def _value(self, fit: Fit, position: int) -> CriterionValue:
        if not isinstance(self.criterion, Bootstrap):
            return self.criterion(fit, self.focus)
        if self.resampled is None:
            n_tasks = self.criterion.n_resamples
            mapper = partial(self.evaluator.workers.map, n_tasks=n_tasks)
            self.resampled = self.criterion.resample(
                self._refit(), self.sample_weight, fit, self.focus, mapper
            )
        return self.resampled.value(fit, self.focus, position)

    def _refit(self) -> Any:
        """Return the path as a picklable function of the sample weights."""
        return partial(_fit_path, self.path, self.prefix, self.evaluator.arguments.y)


def _fit_path(path: Path, prefix: Prefix, y: Data, weight: Any) -> Iterator[Any]:
    return path.fit(prefix.X, y, prefix.fit_params | {"sample_weight": weight})
