"""The information criterion of one fitted model."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skwic._threads import one_thread_pool
from skwic._typing import Data, Weight
from skwic._validation import count_rows
from skwic.exceptions import CriterionUnavailableError
from skwic.fit import CriterionValue, Fit
from skwic.search.arguments import gather
from skwic.search.averaging import log_density
from skwic.search.criterion import CriterionChoice
from skwic.search.evaluate import Evaluator
from skwic.search.leakage import check_steps
from skwic.search.neighbours import find_blocks
from skwic.search.outcome import Outcome
from skwic.search.pipelines import Prefix, apply_prefix, find_final
from skwic.search.plan import plan
from skwic.search.repeats import expand
from skwic.search.weighted_ic import WeightedICSearchCV


@one_thread_pool()
def information_criterion(
    fitted_estimator: Any,
    X: Data,
    y: Data = None,
    *,
    criterion: Any = "auto",
    sample_weight: Weight = None,
    score_weight: Weight = None,
    weight_kind: str = "importance",
    random_state: Any = None,
    **params: Any,
) -> CriterionValue:
    """Score one fitted model: an estimate of twice its weighted loss on new rows.

    Estimators keep no training rows, so the final step is fitted again to the data
    given here. They must be those of the original fit.

    Parameters
    ----------
    fitted_estimator : estimator
        Any that the search can rank without folds, or a Pipeline that ends in one.
    X : array-like of shape (n_samples, n_features)
        The training data.
    y : array-like of shape (n_samples,), default=None
        The training targets, where the model has them.
    criterion : str, Bootstrap or PhiIC, default="auto"
        As for `WeightedICSearchCV`, except ``"cv"``.
    sample_weight : array-like of shape (n_samples,) or callable, default=None
        The weights that ``fit`` was given.
    score_weight : callable or array-like of shape (n_samples,), default=None
        Weights the criterion in place of the estimator's own weights.
    weight_kind : {"importance", "frequency", "precision"}, default="importance"
        What `sample_weight` means, as for `WeightedICSearchCV`.
    random_state : int, RandomState or None, default=None
        Seeds a bootstrap.
    **params : dict
        ``groups``, and any other arguments that ``fit`` was given.

    Returns
    -------
    result : CriterionValue
        A record with ``value = fit + penalty`` and ``edf``. Lower values are better.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from skwic import information_criterion
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = LinearRegression().fit(X, y)
    >>> result = information_criterion(model, X, y, criterion="aic")
    >>> round(result.value, 2), round(result.penalty), round(result.edf)
    (4795.99, 24, 11)
    """
    check_is_fitted(fitted_estimator)
    if criterion == "cv":
        raise ValueError("'cv' is no criterion of one fit. Use cross_val_score.")
    if sample_weight is not None:
        params["sample_weight"] = sample_weight
    search = WeightedICSearchCV(
        fitted_estimator, {}, score_weight=score_weight, weight_kind=weight_kind
    )
    arguments = expand(gather(search, {}, None, X, y, params))
    final, _ = find_final(fitted_estimator)
    # Groups can change a fit, so they reach only a model that was fitted with them.
    arguments = replace(arguments, hands_on_groups=getattr(final, "has_groups_", False))
    evaluator = Evaluator(arguments, CriterionChoice(criterion, random_state))
    try:
        (branch,) = plan(fitted_estimator, [{}])
        if isinstance(prefix := evaluator.fit_prefix(branch), Exception):
            raise prefix
        # The model's own steps, since a random step would come out differently again.
        X, y = apply_prefix(fitted_estimator, arguments.X), arguments.y
        (outcome,) = evaluator.run(branch, Prefix(None, X, prefix.fit_params))
        if outcome.value is None:
            raise ValueError(f"The fit has no valid criterion. {outcome.error}")
        fit = cast(Fit, outcome.fit)
        if criterion == "auto" and (blocks := find_blocks(fit, arguments)):
            evaluator.arguments = replace(arguments, blocks=blocks.codes)
            (outcome,) = evaluator.run(branch, Prefix(None, X, prefix.fit_params))
        check_steps(branch, fitted_estimator, arguments)
        is_same = _is_same_model(final, outcome, X, y)
    except CriterionUnavailableError as error:
        raise CriterionUnavailableError(
            f"One fit cannot score this model: {error}. Use cross_val_score."
        ) from error
    if not is_same:
        raise ValueError(
            "The estimator was not fitted to these data. Pass the X, y and weights "
            "that its fit was given; to weight the criterion alone, use score_weight."
        )
    return cast(CriterionValue, outcome.value)


def _is_same_model(given: Any, outcome: Outcome, X: Data, y: Data) -> bool:
    """Return whether `given` is the new fit, up to a solver's tolerance."""
    fit = outcome.fit
    assert fit is not None
    if fit.is_tied_with(given, X):
        return True
    present, refitted = fit.weight > 0, fit.to_estimator()
    expected, found = (_respond(m, X, y)[present] for m in (given, refitted))
    tolerance = 0.02 * expected.std() + 1e-6 * np.abs(expected).mean()
    return np.abs(found - expected).mean() <= tolerance


def _respond(model: Any, X: Data, y: Data) -> np.ndarray:
    for method in ("predict_proba", "predict"):
        if hasattr(model, method):
            return np.asarray(getattr(model, method)(X))
    if hasattr(model, "score_samples"):
        return log_density(model, X, y)
    return np.zeros(count_rows(X))
