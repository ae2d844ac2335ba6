"""What remains of a candidate once its fit has been scored."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import inf, isnan
from typing import Any, NamedTuple

import numpy as np

from skwic._typing import FloatArray
from skwic.exceptions import CriterionUnavailableError, ScoreMismatchError
from skwic.fit import Fit, LossKey
from skwic.fit.focus import CriterionValue
from skwic.fit.spread import Spread
from skwic.search.averaging import NEGLIGIBLE_DEVIANCE
from skwic.search.pipelines import replace_final

# Deviances and degrees of freedom that agree this closely come from the same fit.
SAME_FIT = 1e-6


class Target(NamedTuple):
    """What a criterion's value measures: a loss, under some weights."""

    key: LossKey
    weight: FloatArray


class Scores(NamedTuple):
    """A candidate's value of each metric."""

    test: dict[str, float]
    spread: dict[str, Spread]
    train: dict[str, float]


@dataclass(slots=True)
class Outcome:
    """One candidate's row of the results, and its model while that may be needed.

    A candidate that failed has an `error` and no `value`; `error_type` is None if it
    only did not converge. `target` is set where it may differ from the one before.
    `mismatch` says why the estimator's own fit is not the one that was scored.
    """

    index: int
    fit_time: float
    score_time: float = 0.0
    error: str | None = None
    error_type: type[Exception] | None = None
    criterion: Any = None
    value: CriterionValue | None = None
    total_weight: float = 0.0
    scores: Scores | None = None
    target: Target | None = None
    is_comparable: bool = True
    pipeline: Any = None
    fit: Fit | None = None
    estimator: Any = None
    mismatch: str | None = None

    def build(self) -> Any:
        """Trade the fit, which holds training rows, for the fitted estimator."""
        if self.fit is not None:
            try:
                self.estimator = replace_final(self.pipeline, self.fit.to_estimator())
            except ScoreMismatchError as error:
                self.mismatch = str(error)
            self.fit = None
        return self.estimator

    def fail(self, reason: str) -> None:
        """Withdraw the candidate's score."""
        self.error, self.value, self.scores = reason, None, None
        self.discard()

    def is_same_fit(self, other: "Outcome") -> bool:
        """Return whether both have the same criterion and degrees of freedom."""
        if self.value is None or other.value is None:
            return False
        gaps = (
            self.value.deviance - other.value.deviance,
            self.value.edf - other.value.edf,
        )
        return all(abs(gap) <= SAME_FIT for gap in gaps)

    def discard(self) -> None:
        """Let go of the model."""
        self.pipeline = self.fit = self.estimator = None


def refuse_incomparable(first: LossKey, other: LossKey) -> None:
    """Refuse two different losses that not even cross-validation can compare."""
    kinds = {first.kind, other.kind}
    if kinds == {"quantile"}:
        raise ValueError(
            f"The candidates estimate different quantiles, {first.detail} and "
            f"{other.detail}, so their scores cannot be compared. Run one search for "
            "each quantile."
        )
    if kinds == {"table"}:
        raise ValueError(
            f"The candidates model tables of {first.detail} and {other.detail} cells, "
            "so their scores cannot be compared. List every cell in X, the empty ones "
            "with a count of 0."
        )
    if kinds == {"continuous", "discrete"} and first.detail is other.detail is None:
        raise ValueError(
            "A discrete likelihood cannot be compared with a continuous one: a "
            "probability has no unit, and a density has. Search each kind apart, or "
            "pass criterion='cv' with a scoring metric."
        )


def compare_targets(outcomes: Iterable[Outcome], strict: bool) -> Iterator[Outcome]:
    """Compare each outcome's target with the first, which alone then keeps its own.

    One that differs, beyond the weights' scale, is refused if `strict`, else marked.
    """
    first = None
    for outcome in outcomes:
        if first is None:
            first = outcome.target
        elif outcome.target is not None:
            difference = _find_difference(first, outcome.target)
            if difference and strict:
                raise CriterionUnavailableError(difference)
            outcome.target, outcome.is_comparable = None, difference is None
        yield outcome


def _find_difference(first: Target, other: Target) -> str | None:
    if first.key != other.key:
        refuse_incomparable(first.key, other.key)
        return "the candidates minimize different losses (scoring would give them one)"
    if not _are_proportional(first.weight, other.weight):
        return (
            "the candidates weight the rows differently, so each has its own target "
            "(scoring or score_weight would give them one)"
        )
    return None


def _are_proportional(first: FloatArray, other: FloatArray) -> bool:
    if first is other or np.array_equal(first, other):
        return True
    return np.allclose(first / first.sum(), other / other.sum(), rtol=1e-9, atol=0)


def keep_best(outcomes: Iterable[Outcome], metric: str) -> Iterator[Outcome]:
    """Discard every model but the best so far by `metric`."""
    best, best_merit = None, (-inf, -inf)
    for outcome in outcomes:
        if (own := merit(outcome, metric)) > best_merit:
            if best is not None:
                best.discard()
            best, best_merit = outcome, own
        else:
            outcome.discard()
        yield outcome


def merit(outcome: Outcome, metric: str) -> tuple[float, float]:
    """Return what ranks an outcome: its score, and then its simplicity."""
    if outcome.value is None:
        return -inf, -inf
    score = outcome.value.score
    if outcome.scores is not None:
        score = outcome.scores.test.get(metric, -inf)
    return -inf if isnan(score) else score, -outcome.value.edf


def keep_plausible(outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
    """Build each model that may carry weight in an average, and discard the others."""
    lowest = inf
    for outcome in outcomes:
        deviance = inf if outcome.value is None else outcome.value.deviance
        lowest = min(lowest, deviance)
        if deviance - lowest < NEGLIGIBLE_DEVIANCE:
            outcome.build()
        else:
            outcome.discard()
        yield outcome
