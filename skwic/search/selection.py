"""Pick the winner from ``cv_results_``."""

from collections.abc import Collection, Mapping
from itertools import count, takewhile
from numbers import Integral
from typing import Any

import numpy as np

from skwic._warn import warn


def list_metrics(results: Mapping[str, Any]) -> list[str]:
    """Return the names of the metrics; a lone one is called "score"."""
    return [k.removeprefix("rank_test_") for k in results if k.startswith("rank_test_")]


def check_multimetric_refit(refit: Any, metrics: Collection[str]) -> None:
    """Refuse a `refit` that does not say how to choose among several metrics."""
    if not (refit is False or callable(refit) or refit in metrics):
        raise ValueError(
            "For multi-metric scoring, the parameter refit must be set to a scorer key "
            f"({', '.join(map(repr, metrics))}), to a callable or to False; "
            f"got {refit!r}."
        )


def select(results: Mapping[str, Any], refit: Any, metric: str) -> Any:
    """Return the index of the winner."""
    if not callable(refit):
        return results[f"rank_test_{metric}"].argmin()
    index = refit(results)
    if not isinstance(index, Integral):
        raise TypeError(
            f"best_index_ returned is not an integer: refit gave {index!r}."
        )
    if not 0 <= int(index) < len(results["params"]):
        raise IndexError(f"best_index_ index out of range: refit gave {index}.")
    return index


def one_standard_error(
    cv_results: Mapping[str, Any], *, metric: str | None = None, complexity: str = "edf"
) -> int:
    """Pick the simplest candidate that scores within a standard error of the best.

    The error is that of the candidate's difference from the best. Both are scored on
    the same rows, so it is far smaller than either score's own. For nearly equal fits
    it is too small, so those within 2 of the criterion's winner in deviance count too.
    Pass this function to the search as ``refit``; `functools.partial` sets its options.

    Parameters
    ----------
    cv_results : dict
        The ``cv_results_`` of a search.
    metric : str, default=None
        The metric to compare, if there are several. None takes the first.
    complexity : str, default="edf"
        The column that is smaller for simpler candidates. Cross-validation gives no
        ``edf``: name another, such as ``"param_max_depth"``.

    Returns
    -------
    index : int
        The row of `cv_results`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from skwic import WeightedICSearchCV, one_standard_error
    >>> grid = {"alpha": [0.001, 0.01, 0.1, 1, 10]}
    >>> search = WeightedICSearchCV(Ridge(), grid, refit=one_standard_error)
    >>> search.fit(*load_diabetes(return_X_y=True)).best_params_
    {'alpha': 0.1}
    """
    metric = metric or list_metrics(cv_results)[0]
    ranks = np.asarray(cv_results[f"rank_test_{metric}"])
    best = int(ranks.argmin())
    if complexity not in cv_results:
        warn(
            f"The results have no column {complexity!r}, so the best score wins. Use "
            "partial(one_standard_error, complexity='param_<name>') to say which "
            "candidates are simpler.",
        )
        return best
    mean = np.asarray(cv_results[f"mean_test_{metric}"])
    error = _paired_errors(cv_results, metric, best)
    if np.isnan(error).all():
        warn(
            f"The {metric} has no standard error on these rows, so the best score wins."
        )
    size: np.ndarray = np.ma.asarray(cv_results[complexity], dtype=float).filled(np.nan)
    is_close = np.abs(mean - mean[best]) <= error
    weight = np.asarray(cv_results.get("akaike_weight", np.full(len(mean), np.nan)))
    if weight[best] == weight.max():
        is_close |= weight * np.e >= weight[best]
    close = np.flatnonzero(is_close & ~np.isnan(size))
    return int(min(close, key=lambda row: (size[row], ranks[row]), default=best))


def _paired_errors(results: Mapping[str, Any], metric: str, best: int) -> np.ndarray:
    if (name := f"std_delta_test_{metric}") in results:
        return np.asarray(results[name])
    names = (f"split{k}_test_{metric}" for k in count())
    folds = np.array([results[name] for name in takewhile(results.__contains__, names)])
    return (folds - folds[:, [best]]).std(axis=0) / np.sqrt(max(len(folds) - 1, 1))
