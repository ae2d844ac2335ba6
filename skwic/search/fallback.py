"""Cross-validate with GridSearchCV, where one fit per candidate is not enough."""

from copy import copy
from itertools import combinations
from numbers import Real
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn import model_selection as ms
from sklearn.base import is_classifier

from skwic._typing import Data, Parameters
from skwic._validation import count_rows
from skwic.adapters.glm import deviance_power
from skwic.exceptions import CriterionUnavailableError
from skwic.search.arguments import Arguments
from skwic.search.folds import RowEstimator, RowScorer
from skwic.search.outcome import refuse_incomparable
from skwic.search.pipelines import find_final, own_parameters
from skwic.search.plan import find_path_estimator
from skwic.search.repeats import follow_repeats
from skwic.search.results import Results, rank
from skwic.search.scorers import drop_unsupported_weights, name_scorers
from skwic.search.selection import list_metrics

_SHARED_SETTINGS = (
    "estimator",
    "param_grid",
    "scoring",
    "n_jobs",
    "verbose",
    "pre_dispatch",
    "error_score",
    "return_train_score",
)
_ROW_SPLITTERS = (
    ms.KFold,
    ms.LeaveOneOut,
    ms.LeavePOut,
    ms.RepeatedKFold,
    ms.RepeatedStratifiedKFold,
    ms.ShuffleSplit,
    ms.StratifiedKFold,
    ms.StratifiedShuffleSplit,
)
_GROUP_SPLITTERS = (
    ms.GroupKFold,
    ms.GroupShuffleSplit,
    ms.LeaveOneGroupOut,
    ms.LeavePGroupsOut,
    ms.StratifiedGroupKFold,
)


def check_needs_no_folds(cv: Any, groups: Data) -> None:
    """Refuse a `cv` that says more than that rows, or groups, are exchangeable."""
    if cv is None or type(cv) in _ROW_SPLITTERS:
        return
    if type(cv) in _GROUP_SPLITTERS and groups is not None:
        return
    if not isinstance(cv, int | np.integer):
        raise CriterionUnavailableError(
            f"cv is a {type(cv).__name__}, whose splits may say how rows depend on "
            "each other"
        )
    ms.check_cv(cv)


def list_finals(estimator: Any, candidates: list[Parameters]) -> list[Any]:
    """Return a shallow copy of each candidate's last step, with its parameters."""
    finals = []
    for candidate in candidates:
        final, address = find_final(estimator, candidate)
        if hasattr(final, "fit") and (own := own_parameters(candidate, address)):
            final = copy(final)
            vars(final).update(own)
        finals.append(final)
    return finals


def check_comparable(finals: list[Any]) -> None:
    """Refuse candidates whose losses measure different things."""
    keys = [getattr(find_path_estimator(final), "loss_key", None) for final in finals]
    for first, other in combinations(dict.fromkeys(filter(None, keys)), 2):
        refuse_incomparable(first, other)


def find_common_power(finals: list[Any]) -> float | None:
    """Return the Tweedie power of one D² for regressors whose own scores differ."""
    powers = [deviance_power(final) for final in finals]
    powers = [power for power in powers if isinstance(power, Real)]
    # The lowest is defined for every y that some candidate can fit.
    return max(min(powers), 0) if len(set(powers)) > 1 else None


def cross_validate(
    search: Any, final: Any, scorers: Any, arguments: Arguments, context: Any
) -> ms.GridSearchCV:
    """Return a GridSearchCV with the settings of `search`, fitted without a refit."""
    settings = {name: getattr(search, name) for name in _SHARED_SETTINGS}
    if search.scoring is None:
        settings["scoring"] = scorers
    cv = _choose_splits(follow_repeats(search.cv, arguments), final, arguments)
    grid_search = ms.GridSearchCV(**settings, cv=cv, refit=False)
    params = arguments.params_for(search.estimator)
    routing = get_config()["enable_metadata_routing"]
    # GridSearchCV itself can only give fit and score the same bare sample_weight.
    is_plain = (
        not routing
        and arguments.score_weight is None
        and params.keys() == {"sample_weight"}
    )
    if not is_plain and (params or any(arguments.score_params.values())):
        grid_search.estimator = RowEstimator(search.estimator, arguments, routing)
        grid_search.scoring = _wrap_scorers(search, final, scorers, arguments)
        params, routing = {"rows": np.arange(count_rows(arguments.X))}, True
    with (
        config_context(enable_metadata_routing=routing),
        context.propagate_callback_context(grid_search),
    ):
        grid_search.fit(arguments.X, arguments.y, **params)
    _rank_failures_last(grid_search.cv_results_, search.error_score)
    return grid_search


def _wrap_scorers(search: Any, final: Any, scorers: Any, arguments: Arguments) -> Any:
    if scorers is None:
        raise TypeError(f"{search.estimator} has no score method. Pass scoring.")
    wrapped = {}
    for name, scorer in name_scorers(scorers).items():
        params = arguments.score_params[name]
        receiver = getattr(final, "score", scorer) if search.scoring is None else scorer
        drop_unsupported_weights(receiver, params, arguments.score_weight is not None)
        wrapped[name] = RowScorer(scorer, params)
    return wrapped if isinstance(scorers, dict) else wrapped["score"]


def _choose_splits(cv: Any, final: Any, arguments: Arguments) -> Any:
    """Return `cv`, or its splits if it takes arguments. A number keeps groups whole."""
    params, classifier = arguments.split_params, is_classifier(final)
    is_number = cv is None or isinstance(cv, int | np.integer)
    if is_number and (codes := arguments.group_codes) is not None:
        n_splits = min(5, codes.max() + 1) if cv is None else cv
        plain = ms.check_cv(n_splits, arguments.y, classifier=classifier)
        is_stratified = isinstance(plain, ms.StratifiedKFold)
        cv = (ms.StratifiedGroupKFold if is_stratified else ms.GroupKFold)(n_splits)
        params = {"groups": arguments.groups}
    if all(value is None for value in params.values()):
        return cv
    return list(ms.check_cv(cv).split(arguments.X, arguments.y, **params))


def _rank_failures_last(results: Results, error_score: Any) -> None:
    """Keep a flattering `error_score` from making a failed candidate the winner."""
    if error_score == "raise":
        return
    for metric in list_metrics(results):
        score = results[f"mean_test_{metric}"]
        failed = (results["mean_score_time"] == 0) & np.isclose(score, error_score)
        if failed.any():
            results[f"rank_test_{metric}"] = rank(score, failed, np.zeros(len(score)))
