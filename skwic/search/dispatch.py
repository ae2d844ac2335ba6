"""Cut a search's plan into tasks for its workers."""

from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from itertools import chain
from math import ceil, prod

from skwic._threads import one_thread_pool
from skwic.search.evaluate import Evaluator
from skwic.search.outcome import Outcome
from skwic.search.pipelines import Prefix
from skwic.search.plan import Branch

_TASKS_PER_WORKER = 8
# This many entries of X times candidates take about a second to fit.
_LARGE_WORK = 150_000_000

Task = tuple[Branch, Prefix | Exception | None]


def dispatch(
    evaluator: Evaluator, branches: list[Branch]
) -> Generator[Outcome, None, None]:
    """Yield the outcome of every candidate, in the order of the plan."""
    workers = evaluator.workers
    is_one_path = len(branches) == len(branches[0].paths) == 1
    # A bootstrap spreads its resamples instead, as there are more of them than paths.
    if is_one_path or evaluator.criterion.resamples or workers.count == 1:
        yield from chain.from_iterable(map(evaluator.run, branches))
        return
    parts = [_split(branch, len(branches), workers.count) for branch in branches]
    n_entries = prod(getattr(evaluator.arguments.X, "shape", ()))
    n_candidates = sum(len(path.indices) for b in branches for path in b.paths)
    results = workers.map(
        partial(_run_task, evaluator),
        _make_tasks(evaluator, parts),
        sum(map(len, parts)),
        is_large=n_entries * n_candidates >= _LARGE_WORK,
    )
    with closing(results):
        yield from chain.from_iterable(results)


def _split(branch: Branch, n_branches: int, n_workers: int) -> list[Branch]:
    """Split a branch if there are too few to keep all workers busy."""
    if n_branches >= 2 * n_workers:
        return [branch]
    size = ceil(len(branch.paths) * n_branches / (_TASKS_PER_WORKER * n_workers))
    starts = range(0, len(branch.paths), size)
    return [Branch(branch.estimator, branch.paths[k : k + size]) for k in starts]


def _make_tasks(evaluator: Evaluator, parts: list[list[Branch]]) -> Iterator[Task]:
    for siblings in parts:
        # A prefix that several tasks share is fitted here, once.
        prefix = evaluator.fit_prefix(siblings[0]) if len(siblings) > 1 else None
        for branch in siblings:
            yield branch, prefix


@one_thread_pool()
def _run_task(evaluator: Evaluator, task: Task) -> list[Outcome]:
    outcomes = list(evaluator.screen(evaluator.run(*task)))
    if not evaluator.averages:
        # The caller fits the one winner again, and so sees what it warns of.
        for outcome in outcomes:
            outcome.discard()
    return outcomes
