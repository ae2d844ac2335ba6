"""Build the models that a search returns, and check them against their scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

from skwic._threads import one_thread_pool
from skwic._typing import Parameters
from skwic.adapters import Adapter
from skwic.exceptions import CriterionUnavailableError
from skwic.fit import Fit
from skwic.search.arguments import Arguments
from skwic.search.leakage import check_steps
from skwic.search.outcome import Outcome, merit
from skwic.search.pipelines import fit_prefix, is_pipeline
from skwic.search.plan import Branch, Path, plan


@dataclass
class Finalists:
    """The scored candidates, in the grid's order, whose models are built on demand."""

    estimator: Any
    candidates: Sequence[Parameters]
    arguments: Arguments
    paths: Sequence[Path]
    outcomes: Sequence[Outcome]

    def path_of(self, index: int) -> Path:
        """Return the path that scored a candidate."""
        return next(path for path in self.paths if index in path.indices)

    @one_thread_pool()
    def leading_fit(self, metric: str) -> Fit:
        """Return the fit of the candidate that `keep_best` keeps."""
        leader = max(self.outcomes, key=partial(merit, metric=metric))
        if leader.estimator is not None or leader.mismatch is not None:
            # A member of an average has traded its fit for its estimator.
            return self._refit(leader.index)[1]
        return cast(Fit, self._restore(leader.index).fit)

    @one_thread_pool()
    def build(self, index: int) -> Any:
        """Return a fitted candidate, or None if its own fit is not the one scored."""
        return self._restore(index).build()

    @one_thread_pool()
    def confirm(self, best: int, members: Sequence[int]) -> bool:
        """Return whether the winner, and the `members` of its average, stand.

        If not, the candidates whose scores are not their own have been marked as
        failed. Raises `CriterionUnavailableError` if that leaves no true winner.
        """
        if self.outcomes[best].value is None:
            return True
        if is_pipeline(self.estimator):
            steps = self._restore(best).pipeline
            check_steps(self._branch(best), steps, self.arguments)
        twins = self._find_twins(best)
        short = {k: path for k, path in twins.items() if self._falls_short(k)}
        if len(short) == len(twins):
            raise CriterionUnavailableError(self.outcomes[best].mismatch)
        # A solver that stops short here cannot be trusted at other penalties.
        failed = {j: k for k, path in short.items() for j in path.indices}
        failed = failed or {k: k for k in members if self._falls_short(k)}
        for index, witness in failed.items():
            self.outcomes[index].fail(f"Not ranked: {self.outcomes[witness].mismatch}.")
        return not failed

    def _find_twins(self, best: int) -> dict[int, Path]:
        """Return the winner, and its equals under other settings, such as solvers."""
        twins, winner = {}, self.outcomes[best]
        for path in self.paths:
            equals = [k for k in path.indices if winner.is_same_fit(self.outcomes[k])]
            if equals or best in path.indices:
                twins[best if best in path.indices else equals[0]] = path
        return twins

    def _falls_short(self, index: int) -> bool:
        # Any other estimator is made from the very fit that was scored.
        is_adapted = isinstance(self.path_of(index).estimator, Adapter)
        return is_adapted and self.build(index) is None

    def _branch(self, index: int) -> Branch:
        (branch,) = plan(self.estimator, [self.candidates[index]])
        return branch

    def _restore(self, index: int) -> Outcome:
        """Return an outcome with its fit, which is made again if it was let go."""
        outcome = self.outcomes[index]
        if outcome.fit is outcome.estimator is outcome.mismatch is None:
            outcome.pipeline, outcome.fit = self._refit(index)
        return outcome

    def _refit(self, index: int) -> tuple[Any, Fit]:
        branch, X, y = self._branch(index), self.arguments.X, self.arguments.y
        params = self.arguments.params_for(branch.estimator)
        pipeline, X, params = fit_prefix(branch.estimator, X, y, params)
        return pipeline, branch.paths[0].fit_first(X, y, params)
