"""Run one program both ways, and compare what each search claims with what it gets."""

import warnings
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.stats import poisson
from sklearn import linear_model as lm
from sklearn import metrics
from sklearn.base import is_classifier
from sklearn.model_selection import GridSearchCV

from benchmarks.audit.programs import draw_program
from skwic import WeightedICSearchCV

# Standard errors by which a claim is beyond sampling error, and by which it is within.
BEYOND, WITHIN = 4, 2
N_RESAMPLES = 24


class Verdict(NamedTuple):
    """What one program showed. Scores are greater for better models.

    Attributes
    ----------
    route : str
        ``criterion_``, or else "refused", or "invalid" if GridSearchCV fails too.
    optimism, peer_optimism : float
        The claimed less the held-out score, in standard errors.
    gain : float
        The held-out score of skwic's pick less that of GridSearchCV's, likewise.
    """

    seed: int
    description: str
    route: str
    reason: str
    optimism: float = np.nan
    peer_optimism: float = np.nan
    gain: float = np.nan

    @property
    def is_optimistic(self):
        """Whether skwic's claim is beyond sampling error, and its peer's within."""
        return self.optimism > BEYOND and self.peer_optimism < WITHIN

    @property
    def is_peer_optimistic(self):
        """The same with the roles swapped."""
        return self.peer_optimism > BEYOND and self.optimism < WITHIN


def judge(seed):
    """Return the verdict on the program with this number."""
    program = draw_program(seed)
    verdict = partial(Verdict, seed, program.description)
    with warnings.catch_warnings(action="ignore"):
        ours = _fit(WeightedICSearchCV, program, program.scoring)
        # Without scoring, the peer gets the metric that skwic's score amounts to.
        is_own = getattr(ours, "criterion_", "cv") == "cv"
        scoring = program.scoring or (_own if is_own else _likelihood)(program)
        if isinstance(peer := _fit(GridSearchCV, program, scoring), Exception):
            return verdict("invalid", _last_line(peer))
        if isinstance(ours, Exception):
            return verdict("refused", _last_line(ours))
        (score, error), (peer_score, peer_error) = (
            _hold_out(search, program, scoring) for search in (ours, peer)
        )
    return verdict(
        ours.criterion_,
        ours.criterion_reason_,
        (ours.best_score_ - score) / error,
        (peer.best_score_ - peer_score) / peer_error,
        (score - peer_score) / max(error, peer_error),
    )


def _last_line(error):
    return f"{type(error).__name__}: {str(error).strip().splitlines()[-1]}"


def _fit(kind, program, scoring):
    params = {} if program.weight is None else {"model__sample_weight": program.weight}
    search = kind(program.estimator, program.grid, scoring=scoring)
    try:
        return search.fit(program.X, program.y, **params)
    except Exception as error:
        return error


def _likelihood(program):
    model = program.estimator[-1]
    if is_classifier(model):
        balance = model.class_weight is not None
        return metrics.make_scorer(
            partial(_log_likelihood, program.y if balance else None),
            response_method="predict_proba",
        )
    if isinstance(model, lm.PoissonRegressor):
        return metrics.make_scorer(lambda y, mean: poisson.logpmf(y, mean).mean())
    if isinstance(model, lm.QuantileRegressor):
        return metrics.make_scorer(metrics.mean_pinball_loss, greater_is_better=False)
    return metrics.make_scorer(lambda y, mean: _normal_score(np.mean((y - mean) ** 2)))


def _log_likelihood(balanced_on, y, probability):
    if probability.ndim == 1:
        probability = np.column_stack([1 - probability, probability])
    weight = None if balanced_on is None else 1 / np.bincount(balanced_on)[y]
    own = probability[np.arange(len(y)), y]
    return np.average(np.log(own.clip(1e-15)), weights=weight)


def _normal_score(variance):
    return -(np.log(2 * np.pi * variance) + 1) / 2


def _own(program):
    if isinstance(model := program.estimator[-1], lm.PoissonRegressor):
        return metrics.make_scorer(metrics.d2_tweedie_score, power=1)
    return "accuracy" if is_classifier(model) else "r2"


def _hold_out(search, program, scoring):
    """Return the held-out score, and the standard error of a claim's gap from it."""
    model, y = _Remembered(search.best_estimator_, program.X_test), program.y_test
    resamples = np.random.default_rng(0).integers(len(y), size=(N_RESAMPLES, len(y)))
    scorer = metrics.get_scorer(scoring)
    try:
        score, *resampled = (
            scorer(model, r, y[r]) for r in [range(len(y)), *resamples]
        )
    except ValueError:
        # Some predictions have overflowed.
        return np.nan, np.nan
    # A constant model can have no spread at all.
    variance = np.var(resampled) + 1e-6 * score**2 / len(y) + 1e-12
    # The claim rests on the training rows, and the held-out score on the others.
    return score, np.sqrt(variance * (1 + len(y) / len(program.y)))


class _Remembered:
    """A fitted model that takes row numbers of X, and predicts all of X only once."""

    def __init__(self, model, X):
        self.__sklearn_tags__ = model.__sklearn_tags__
        self.classes_ = getattr(model, "classes_", None)
        for name in ("predict", "predict_proba", "decision_function"):
            if hasattr(model, name):
                setattr(self, name, _look_up(name, getattr(model, name)(X)))


def _look_up(name, values):
    def method(rows):
        return values[rows]

    method.__name__ = name
    return method
