"""The search estimator."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.callback import with_callbacks
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from skwic._typing import Data, Weight
from skwic._validation import check_integer
from skwic.search.base import BaseSearch, offers_weights
from skwic.search.run import Run
from skwic.search.summary import summarize


class WeightedICSearchCV(BaseSearch):
    """Search a parameter grid by a weighted information criterion.

    It takes the place of `sklearn.model_selection.GridSearchCV`. Each candidate is
    fitted once, to all rows, and ranked by ``ic = 2 Σ wᵢ lossᵢ + penalty``, an estimate
    of twice its weighted loss on new rows. Where one fit cannot give a valid estimate,
    the search cross-validates and says why.

    Parameters
    ----------
    estimator : estimator
        One of skwic's, one of scikit-learn's linear models, any with ``fit_path``, or
        a Pipeline that ends in one. Any other is cross-validated.
    param_grid : dict or list of dicts
        The values to try, as for GridSearchCV; at most a million candidates.
    criterion : str, Bootstrap or PhiIC, default="auto"
        ``"auto"`` is ``"ic_corrected"`` where that is valid, ``PhiIC()`` for tables and
        ``"cv"`` elsewhere. The other names are ``"ic"``, ``"ic_tilde"``, ``"loo"``,
        ``"bootstrap"``, ``"aic"`` and ``"bic"``. A criterion that is asked for by name
        raises where it is not valid. A function ``(fit, focus) -> CriterionValue`` is
        a criterion too.
    score_weight : callable or array-like of shape (n_samples,), default=None
        Weights the criterion, in place of the estimator's own weights, but not the fit.
    weight_kind : {"importance", "frequency", "precision"}, default="importance"
        What ``sample_weight`` means: how much a row matters; how many rows it stands
        for; or the exposure that it is a mean over.
    model_averaging : bool, default=False
        Predict with the Akaike-weighted average of the candidates.
    scoring : str, callable, list, tuple or dict, default=None
        Rank by these metrics on one-step leave-out predictions. They see
        ``sample_weight`` and `score_weight`, not the estimator's own weights.
    n_jobs : int, default=None
        How many paths, resamples or folds to run at once, through joblib.
    refit : bool, str or callable, default=True
        Whether to keep the winner; with several metrics, the one that picks it; or a
        function from ``cv_results_`` to its index, such as `one_standard_error`.
    cv : int, splitter or iterable, default=None
        How rows depend on each other. None, a number, or a splitter of exchangeable
        rows or groups needs no folds. Any other is honoured by cross-validation.
    verbose : int, default=0
        1 prints the number of fits, 2 a line for each, and 3 their scores too.
    pre_dispatch : int or str, default="2*n_jobs"
        How many tasks joblib prepares ahead.
    error_score : "raise" or float, default=np.nan
        The score of a candidate that fails. It ranks last whatever this is.
    return_train_score : bool, default=False
        Add the training scores to ``cv_results_``.
    random_state : int, RandomState or None, default=None
        Seeds a bootstrap.

    Attributes
    ----------
    cv_results_ : dict of arrays of shape (n_candidates,)
        GridSearchCV's columns for one split. Without `scoring`, ``mean_test_score`` is
        ``-ic / (2 Σw)`` and ``std_test_score`` its standard error. Unless the search
        cross-validated there are also ``ic``, ``ic_fit``, ``ic_penalty``, ``edf``,
        ``delta_ic``, ``akaike_weight`` and ``std_delta_test_score``, the standard error
        of the difference from the best. Ties rank by the smaller ``edf``.
    criterion_ : str, Bootstrap or PhiIC
        The criterion that was used.
    criterion_reason_ : str
        Why it was.
    best_ic_ : float
        The winner's criterion; absent after cross-validation.
    average_ : object
        Under `model_averaging`, the model that predicts. It has ``estimators``,
        ``weights`` and, if its members do, ``forecast``.
    best_estimator_, best_score_, best_params_, best_index_, scorer_, n_splits_
        As for GridSearchCV.
    refit_time_, multimetric_, classes_, n_features_in_, feature_names_in_
        As for GridSearchCV.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from skwic import WeightedICSearchCV, WeightedLogistic
    >>> from skwic.weights import ClassWeight
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> logistic = WeightedLogistic(weight_function=ClassWeight({0: 4}))
    >>> grid = {"weightedlogistic__alpha": [1e-5, 1e-4, 1e-3, 1e-2, 1e-1]}
    >>> search = WeightedICSearchCV(make_pipeline(StandardScaler(), logistic), grid)
    >>> search.fit(X, y).best_params_
    {'weightedlogistic__alpha': 0.01}
    >>> search.criterion_
    'ic_corrected'
    """

    # The search only hands sample_weight on, so it makes no request of its own.
    __metadata_request__fit: ClassVar = {"sample_weight": UNUSED}

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        criterion: Any = "auto",
        score_weight: Weight = None,
        weight_kind: str = "importance",
        model_averaging: bool = False,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.criterion = criterion
        self.score_weight = score_weight
        self.weight_kind = weight_kind
        self.model_averaging = model_averaging
        self.scoring = scoring
        self.n_jobs = n_jobs
        self.refit = refit
        self.cv = cv
        self.verbose = verbose
        self.pre_dispatch = pre_dispatch
        self.error_score = error_score
        self.return_train_score = return_train_score
        self.random_state = random_state

    @offers_weights
    @with_callbacks
    def fit(
        self, X: Data, y: Data = None, *, sample_weight: Weight = None, **params: Any
    ) -> Self:
        """Rank the candidates and keep the winner.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training data, handed to the estimator as it is.
        y : array-like of shape (n_samples,), default=None
            Targets, where the model has them.
        sample_weight : array-like of shape (n_samples,) or callable, default=None
            Weights both the fit and the criterion. A function sees this X and y. In a
            Pipeline the last step gets the weights.
        **params : dict
            ``groups`` makes the group the independent unit. ``score_weight`` is as for
            the constructor; given here, an outer splitter can slice it. The rest go to
            the estimator's ``fit``, or where metadata routing sends them.

        Returns
        -------
        self : object
            The fitted search. If fitting fails, the search is unchanged.
        """
        self._check_parameters()
        if sample_weight is not None:
            params["sample_weight"] = sample_weight
        run = Run(self, X, y, params)
        # One task per candidate, cross-validation if it comes to that, and a refit.
        context = self._init_callback_context(max_subtasks=len(run.candidates) + 2)
        fitted = run.execute(context)
        kept = {k: v for k, v in vars(self).items() if not k.endswith("_")}
        self.__dict__ = kept | fitted
        return self

    def summary(self, n_rows: int = 10) -> str:
        """Return a short ranking, with the criterion that was used and why.

        Parameters
        ----------
        n_rows : int, default=10
            How many candidates to list. A star marks the winner.

        Returns
        -------
        text : str
            The table.
        """
        check_is_fitted(self)
        return summarize(self, self._main_metric(), check_integer(n_rows, "n_rows", 1))

    def _check_parameters(self) -> None:
        boolean = bool | np.bool_
        is_valid = {
            "estimator": hasattr(self.estimator, "fit")
            and not isinstance(self.estimator, type),
            "model_averaging": isinstance(self.model_averaging, boolean),
            "n_jobs": self.n_jobs is None
            or (isinstance(self.n_jobs, Integral) and self.n_jobs != 0),
            "refit": isinstance(self.refit, boolean | str) or callable(self.refit),
            "verbose": isinstance(self.verbose, int | Integral) and self.verbose >= 0,
            "pre_dispatch": isinstance(self.pre_dispatch, str | Integral),
            "error_score": isinstance(self.error_score, float | Real)
            or self.error_score == "raise",
            "return_train_score": isinstance(self.return_train_score, boolean),
        }
        for name, description in _EXPECTED.items():
            if not is_valid[name]:
                raise ValueError(
                    f"The {name!r} parameter must be {description}; "
                    f"got {getattr(self, name)!r}."
                )
        if self.model_averaging and self.criterion == "cv":
            raise ValueError(
                "model_averaging needs Akaike weights, which criterion='cv' does not "
                "give. Use another criterion."
            )


_EXPECTED = {
    "estimator": "an instance with a fit method",
    "model_averaging": "True or False",
    "n_jobs": "None or an integer other than 0",
    "refit": "True, False, the name of a metric or a callable",
    "verbose": "a non-negative integer",
    "pre_dispatch": "an integer or an expression such as '2*n_jobs'",
    "error_score": "'raise' or a number",
    "return_train_score": "True or False",
}
