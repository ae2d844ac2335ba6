"""One run of a search, from the arguments of ``fit`` to the fitted attributes."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from math import inf
from operator import attrgetter
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.metrics import d2_tweedie_score, make_scorer

from skwic._threads import one_thread_pool
from skwic._typing import Data, FloatArray, Parameters
from skwic._warn import warn
from skwic.adapters.glm import introduce_rivals
from skwic.exceptions import CriterionUnavailableError, CrossValidationFallbackWarning
from skwic.search.arguments import gather
from skwic.search.averaging import Average, list_members
from skwic.search.criterion import CriterionChoice
from skwic.search.dispatch import dispatch
from skwic.search.edges import warn_at_edges
from skwic.search.evaluate import Evaluator
from skwic.search.fallback import (
    check_comparable,
    check_needs_no_folds,
    cross_validate,
    find_common_power,
    list_finals,
)
from skwic.search.neighbours import find_blocks
from skwic.search.outcome import Outcome
from skwic.search.pipelines import configure, find_final, is_pipeline
from skwic.search.plan import Branch, Path, has_path, list_candidates, plan
from skwic.search.repeats import check_counts, expand
from skwic.search.results import Results, check_some_fitted, report_failures, tabulate
from skwic.search.scorers import make_scorers
from skwic.search.scoring import LeaveOutScoring
from skwic.search.selection import check_multimetric_refit, list_metrics, select
from skwic.search.summary import describe
from skwic.search.winner import Finalists
from skwic.search.workers import Workers


class Run:
    """The state of one call of ``fit``. The search is untouched until it is over."""

    def __init__(self, search: Any, X: Data, y: Data, params: Parameters) -> None:
        self.search = search
        self.criterion = CriterionChoice(search.criterion, search.random_state)
        self.candidates = list_candidates(search.param_grid)
        self.final, _ = find_final(search.estimator, self.candidates[0])
        self.scorers = make_scorers(search.estimator, search.scoring)
        if isinstance(self.scorers, dict):
            check_multimetric_refit(search.refit, self.scorers)
        self.arguments = gather(search, self.candidates[0], self.scorers, X, y, params)
        self.fitted: dict[str, Any] = {}
        self.finalists: Finalists | None = None
        self.members: list[int] = []
        self.refit_time, self.metric, self.finding = 0.0, "score", ""

    def execute(self, context: Any) -> dict[str, Any]:
        """Return the fitted attributes; `context` is that of the search's callbacks."""
        self.context = context
        self._begin(context)
        if self.search.criterion == "cv":
            self._check_allows_folds("criterion is 'cv'")
            self._cross_validate("as asked")
        elif (reason := self._try_criterion()) is not None:
            self._cross_validate(reason)
        if self.search.refit:
            self._refit()
        self._end(context)
        return self.fitted

    def _try_criterion(self) -> str | None:
        """Rank by the criterion, or return why the search must cross-validate."""
        try:
            self._rank_by_criterion()
        except CriterionUnavailableError as error:
            cause = str(error).rstrip(".")
            self._check_allows_folds(cause)
            if self.search.criterion != "auto":
                raise CriterionUnavailableError(
                    f"criterion={self.search.criterion!r} cannot be used: {cause}. Use "
                    "criterion='auto', which cross-validates where it must."
                ) from error
            if self.search.model_averaging:
                cause += ", so no models are averaged"
            warn(
                f"Cross-validating, because {cause}. Pass criterion='cv' to "
                "silence this warning.",
                CrossValidationFallbackWarning,
            )
            return f"because {cause}"
        return None

    def _check_allows_folds(self, cause: str) -> None:
        if refusal := getattr(self.final, "cv_refusal", None):
            raise ValueError(f"Folds would be needed, because {cause}. {refusal}")

    def _rank_by_criterion(self) -> None:
        search = self.search
        branches = plan(search.estimator, self.candidates)
        check_needs_no_folds(search.cv, self.arguments.groups)
        if self.arguments.y is None and len(branches) > 1:
            raise CriterionUnavailableError(
                "the candidates model different transformations of X"
            )
        paths = [path for branch in branches for path in branch.paths]
        if search.scoring is None:
            introduce_rivals(path.estimator for path in paths)
        if not self._takes_repeats(paths):
            self.arguments = expand(self.arguments)
        finalists = self._rank_with_neighbours(branches, paths)
        outcomes = finalists.outcomes
        deviance = self._find_true_winner(finalists)
        self.finalists = finalists
        report_failures(outcomes, search.error_score)
        if (best := self.fitted.get("best_index_")) is not None:
            results = self.fitted["cv_results_"]
            self.fitted["best_ic_"] = results["ic"][best]
            if not callable(search.refit) and not np.isnan(results["delta_ic"][best]):
                warn_at_edges(results, deviance, best, finalists.path_of(best).orders)

    def _rank_with_neighbours(
        self, branches: list[Branch], paths: list[Path]
    ) -> Finalists:
        """Score the candidates; again by blocks, if the leader's rows are dependent.

        A leader that has absorbed the noise hides how far it reaches, so the blocks may
        have to grow.
        """
        search, n_blocks = self.search, inf
        while True:
            outcomes = self._evaluate(branches)
            self._check_some_value(outcomes)
            check_some_fitted(outcomes)
            finalists = Finalists(
                search.estimator, self.candidates, self.arguments, paths, outcomes
            )
            if search.criterion != "auto":
                return finalists
            fit = finalists.leading_fit(self.metric)
            if fit.autocorrelation:
                self.finding = (
                    f"the noise has an autocorrelation of {fit.autocorrelation:.2f}, "
                    "which is allowed for"
                )
            blocks = find_blocks(fit, self.arguments, search.cv)
            if blocks is None or 2 * blocks.codes.max() > n_blocks:
                return finalists
            self.arguments = replace(self.arguments, blocks=blocks.codes)
            self.finding, n_blocks = blocks.finding, blocks.codes.max()

    def _takes_repeats(self, paths: list[Path]) -> bool:
        """Return whether frequency weights can stay weights, with the same results."""
        search = self.search
        return (
            check_counts(self.arguments)
            and search.criterion in ("auto", "ic_corrected", "aic", "bic")
            and search.scoring is None
            and not is_pipeline(search.estimator)
            and all(getattr(path.estimator, "takes_repeats", False) for path in paths)
        )

    def _find_true_winner(self, finalists: Finalists) -> FloatArray:
        """Rank until the leader is the model that was scored; return the deviances."""
        search, outcomes = self.search, finalists.outcomes
        criterion = next(outcome.criterion for outcome in outcomes if outcome.value)
        reason = "valid from one fit each" if search.criterion == "auto" else "as asked"
        reason += f"; {self.finding}" * bool(self.finding)
        is_confirmed = False
        while not is_confirmed:
            results, deviance = tabulate(
                self.candidates, outcomes, search.error_score, search.return_train_score
            )
            leader = self._select(results, 1, criterion, reason)
            if search.model_averaging and search.refit:
                self.members = list_members(deviance, results["akaike_weight"])
            start = perf_counter()
            is_confirmed = finalists.confirm(leader, self.members)
            self.refit_time += perf_counter() - start
        return deviance

    def _check_some_value(self, outcomes: list[Outcome]) -> None:
        values = {outcome.value.value for outcome in outcomes if outcome.value}
        if values == {inf} and self.search.scoring is None:
            raise CriterionUnavailableError(
                "there are too few rows for any candidate to have a finite criterion"
            )
        # Where there is no minimum, scikit-learn's solvers still stop at some model.
        is_adapted = not has_path(self.final)
        if is_adapted and not values and outcomes[0].error_type is None:
            raise CriterionUnavailableError("no candidate's fit converged")

    def _evaluate(self, branches: list[Branch]) -> list[Outcome]:
        """Return the outcomes in the grid's order, reporting progress on the way."""
        search, evaluator = self.search, self._make_evaluator()
        if search.verbose and self.arguments.blocks is None:
            print(f"Fitting each of {len(self.candidates)} candidates once")
        with one_thread_pool(), closing(dispatch(evaluator, branches)) as stream:
            screened = evaluator.screen(stream)
            # Progress is reported once, although blocks bring a second round.
            take = self._take if self.arguments.blocks is None else next
            outcomes = [take(screened) for _ in self.candidates]
        return sorted(outcomes, key=attrgetter("index"))

    def _take(self, outcomes: Iterator[Outcome]) -> Outcome:
        task = self._begin(self.context.subcontext("candidate-evaluation"))
        try:
            outcome = next(outcomes)
        finally:
            self._end(task)
        if (verbose := self.search.verbose) > 1:
            print(describe(outcome, self.candidates[outcome.index], verbose))
        return outcome

    def _make_evaluator(self) -> Evaluator:
        search, scoring = self.search, None
        if search.scoring is not None:
            scoring = LeaveOutScoring(
                self.scorers,
                search.scoring,
                self.final,
                self.arguments,
                search.return_train_score,
            )
            self.metric = (
                search.refit if search.refit in scoring.names else scoring.names[0]
            )
        return Evaluator(
            self.arguments,
            self.criterion,
            scoring,
            raises=search.error_score == "raise",
            metric=self.metric,
            averages=bool(search.model_averaging and search.refit),
            workers=Workers(search.n_jobs, search.pre_dispatch),
        )

    def _cross_validate(self, reason: str) -> None:
        search, self.arguments = self.search, expand(self.arguments)
        finals = list_finals(search.estimator, self.candidates)
        if search.scoring is None or search.criterion != "cv":
            check_comparable(finals)
        if search.scoring is None and (power := find_common_power(finals)) is not None:
            self.scorers = make_scorer(d2_tweedie_score, power=power)
            reason += (
                f"; all candidates are scored by the D² of Tweedie power {power:g}"
            )
        task = self.context.subcontext("cross-validation")
        grid_search = cross_validate(
            self.search, self.final, self.scorers, self.arguments, task
        )
        self.members, self.refit_time = [], 0.0
        self._select(grid_search.cv_results_, grid_search.n_splits_, "cv", reason)

    def _select(
        self, results: Results, n_splits: int, criterion: Any, reason: str
    ) -> int:
        """Set the attributes of a ranking; return the winner, or else the leader."""
        refit, metrics = self.search.refit, list_metrics(results)
        is_multimetric = isinstance(self.scorers, dict) or metrics != ["score"]
        self.fitted = {
            "scorer_": self.scorers,
            "cv_results_": results,
            "n_splits_": n_splits,
            "criterion_": criterion,
            "criterion_reason_": reason,
            "multimetric_": is_multimetric,
        }
        if is_multimetric:
            check_multimetric_refit(refit, metrics)
            if not refit:
                return select(results, refit, metrics[0])
        metric = refit if is_multimetric else "score"
        self.fitted["best_index_"] = best = select(results, refit, metric)
        self.fitted["best_params_"] = results["params"][best]
        if not callable(refit):
            self.fitted["best_score_"] = results[f"mean_test_{metric}"][best]
        return best

    def _refit(self) -> None:
        start = perf_counter()
        task = self._begin(self.context.subcontext("refit-with-best-params"))
        self.fitted["best_estimator_"] = best = self._build(self.fitted["best_index_"])
        if self.members:
            weight = self.fitted["cv_results_"]["akaike_weight"][self.members]
            self.fitted["average_"] = Average([*map(self._build, self.members)], weight)
        self._end(task)
        self.fitted["refit_time_"] = self.refit_time + perf_counter() - start
        if hasattr(best, "feature_names_in_"):
            self.fitted["feature_names_in_"] = best.feature_names_in_

    def _build(self, index: int) -> Any:
        """Return a fitted candidate: the one that was scored, or else a new one."""
        if self.finalists and self.finalists.outcomes[index].value:
            return self.finalists.build(index)
        estimator = configure(self.search.estimator, self.candidates[index])
        X, y = self.arguments.X, self.arguments.y
        data = (X,) if y is None else (X, y)
        estimator.fit(*data, **self.arguments.params_for(estimator))
        return estimator

    def _begin(self, task: Any) -> Any:
        X, y = self.arguments.X, self.arguments.y
        return task.call_on_fit_task_begin(estimator=self.search, X=X, y=y)

    def _end(self, task: Any) -> None:
        X, y = self.arguments.X, self.arguments.y
        task.call_on_fit_task_end(estimator=self.search, X=X, y=y)
