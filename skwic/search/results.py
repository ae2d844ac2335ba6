"""Build ``cv_results_`` from the outcomes, and report failed candidates."""

from collections import Counter
from collections.abc import Sequence
from math import inf, isnan, nan
from typing import Any

import numpy as np
from sklearn.exceptions import FitFailedWarning

from skwic._typing import BoolArray, FloatArray, Parameters
from skwic._warn import warn
from skwic.exceptions import AllFitsFailedError
from skwic.search.outcome import SAME_FIT, Outcome, Scores

Results = dict[str, Any]

# Scores that differ by this share differ by rounding alone.
_ROUNDING = 1e-13


def check_some_fitted(outcomes: Sequence[Outcome]) -> None:
    """Raise if every candidate failed."""
    if all(outcome.error is not None for outcome in outcomes):
        is_type_error = outcomes[0].error_type is TypeError
        raise (AllFitsFailedError if is_type_error else ValueError)(
            f"All the {len(outcomes)} fits failed. Check the data and the grid, or set "
            f"error_score='raise' to debug the first failure.{_list_errors(outcomes)}"
        )


def report_failures(outcomes: Sequence[Outcome], error_score: Any) -> None:
    """Warn of candidates that failed, and of scores that are NaN."""
    if n_failed := sum(outcome.error is not None for outcome in outcomes):
        warn(
            f"{n_failed} fits failed out of a total of {len(outcomes)}. They rank "
            f"last, with the score {_failed_score(error_score)}."
            f"{_list_errors(outcomes)}",
            FitFailedWarning,
        )
    tests = (outcome.scores.test for outcome in outcomes if outcome.scores)
    for name in sorted({k for test in tests for k in test if isnan(test[k])}):
        warn(f"Some values of test_{name} are NaN, and rank last.")


def _list_errors(outcomes: Sequence[Outcome]) -> str:
    errors = Counter(outcome.error for outcome in outcomes if outcome.error is not None)
    return "".join(
        f"\n{'-' * 80}\n{count} fits failed with the following error:\n{error}"
        for error, count in errors.most_common(10)
    )


def tabulate(
    candidates: list[Parameters],
    outcomes: Sequence[Outcome],
    error_score: Any,
    train: bool,
) -> tuple[Results, FloatArray]:
    """Return ``cv_results_`` for outcomes in the grid's order, and their deviances."""
    table = np.array([_row(outcome) for outcome in outcomes]).T.copy()
    fit_time, score_time, ic, fit, penalty, edf, score, deviance, total = table
    failed = np.isnan(total)
    results = _common_columns(candidates, fit_time, score_time)
    ranks = rank(score, failed, edf)
    own = score, [outcome.value for outcome in outcomes], -fit / (2 * total)
    metrics = _metric_columns(outcomes) or {"score": own}
    for name, (test, spreads, training) in metrics.items():
        own_ranks = ranks if test is score else rank(test, failed, edf)
        shown = np.where(failed, _failed_score(error_score), test)
        errors = [nan if s is None else s.standard_error for s in spreads]
        _add_scores(results, f"test_{name}", shown, np.array(errors))
        results[f"rank_test_{name}"] = own_ranks
        results[f"std_delta_test_{name}"] = _paired_errors(spreads, own_ranks)
        if train:
            shown = np.where(failed, _failed_score(error_score), training)
            _add_scores(results, f"train_{name}", shown, np.zeros(len(ic)))
    if leader := outcomes[int(ranks.argmin())].value:
        deviance /= leader.noise
    results |= {"ic": ic, "ic_fit": fit, "ic_penalty": penalty, "edf": edf}
    best = score[ranks.argmin()]
    if best > -inf and all(outcome.is_comparable for outcome in outcomes):
        # Through the score, since candidates' weights may differ by a scale.
        results["delta_ic"] = 2 * total * np.maximum(best - score, 0.0)
        results["akaike_weight"] = _akaike_weights(deviance, edf)
    else:
        results["delta_ic"], results["akaike_weight"] = np.full((2, len(ic)), nan)
    return results, deviance


def rank(score: FloatArray, failed: BoolArray, edf: FloatArray) -> np.ndarray:
    """Rank from 1 by score and then by `edf`, with missing and failed scores last."""
    tier = np.where(failed, 2, np.isnan(score))
    loss = np.where(tier, 0.0, -score).clip(-1e300, 1e300)
    edf = np.where(tier, 0.0, edf)
    order = np.lexsort((loss, tier))
    loss, tier = loss[order], tier[order]
    is_new = np.ones(len(order), dtype=bool)
    is_new[1:] = loss[1:] - loss[:-1] > _ROUNDING * np.abs(loss[1:])
    is_new[1:] |= tier[1:] != tier[:-1]
    if not is_new.all():
        order = order[np.lexsort((edf[order], is_new.cumsum()))]
        is_new[1:] |= np.diff(edf[order]) > SAME_FIT
    ranks = np.empty(len(order), dtype=np.int32)
    ranks[order] = np.maximum.accumulate(is_new * np.arange(1, len(order) + 1))
    return ranks


def _akaike_weights(deviance: FloatArray, edf: FloatArray) -> FloatArray:
    """Return weights ∝ exp(-Δ/2), where identical fits split one between them."""
    n_candidates = len(deviance)
    order = np.argsort(deviance)[: np.count_nonzero(deviance < inf)]
    deviance, edf = deviance[order], edf[order]
    step = np.maximum(deviance[1:] - deviance[:-1], np.abs(edf[1:] - edf[:-1]))
    fits = np.concatenate([[0], np.cumsum(step > SAME_FIT)])
    share = np.exp((deviance[0] - deviance) / 2) / np.bincount(fits)[fits]
    return np.bincount(order, share / share.sum(), minlength=n_candidates)


def _failed_score(error_score: Any) -> float:
    return nan if error_score == "raise" else error_score


def _row(outcome: Outcome) -> tuple[float, ...]:
    if (value := outcome.value) is None:
        return outcome.fit_time, outcome.score_time, *[nan] * 7
    return (
        outcome.fit_time,
        outcome.score_time,
        value.value,
        value.fit,
        value.penalty,
        value.edf,
        value.score,
        value.deviance,
        outcome.total_weight,
    )


def _metric_columns(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """Return each metric's test scores, their spreads and training scores."""
    scores = [outcome.scores or Scores({}, {}, {}) for outcome in outcomes]
    return {
        name: (
            np.array([row.test.get(name, nan) for row in scores]),
            [row.spread.get(name) for row in scores],
            np.array([row.train.get(name, nan) for row in scores]),
        )
        for name in next((row.test for row in scores if row.test), ())
    }


def _paired_errors(spreads: Sequence[Any], ranks: np.ndarray) -> FloatArray:
    """Return the standard error of each score's difference from the best."""
    sketches: list[Any] = [getattr(spread, "sketch", None) for spread in spreads]
    if (origin := sketches[ranks.argmin()]) is None:
        return np.full(len(spreads), nan)
    unknown = np.full_like(origin, nan)
    known = [unknown if np.shape(s) != origin.shape else s for s in sketches]
    return np.linalg.norm(known - origin, axis=1)


def _add_scores(
    results: Results, name: str, mean: FloatArray, spread: FloatArray
) -> None:
    results[f"split0_{name}"] = mean.copy()
    results[f"mean_{name}"] = mean
    results[f"std_{name}"] = spread


def _common_columns(
    candidates: list[Parameters], fit_time: FloatArray, score_time: FloatArray
) -> Results:
    """Return the times, and each parameter, masked where a sub-grid lacks it."""
    columns: Results = {
        "mean_fit_time": fit_time,
        "std_fit_time": np.zeros(len(candidates)),
        "mean_score_time": score_time,
        "std_score_time": np.zeros(len(candidates)),
    }
    for name in {name: None for candidate in candidates for name in candidate}:
        absent = np.array([name not in candidate for candidate in candidates])
        values = _to_array([c[name] for c in candidates if name in c])
        column = np.zeros(len(candidates), dtype=values.dtype)
        column[~absent] = values
        columns[f"param_{name}"] = np.ma.MaskedArray(column, absent)
    return columns | {"params": candidates}


def _to_array(values: list[Any]) -> np.ndarray:
    kinds = set(map(type, values))
    if all(issubclass(kind, int | float | np.number | np.bool_) for kind in kinds):
        return np.array(values)
    return np.fromiter(values, dtype=object, count=len(values))
