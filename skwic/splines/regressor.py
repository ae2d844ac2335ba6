"""Additive regression with penalized B-splines."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags

from skwic._typing import Data, FloatArray, Parameters, Weight, WeightCallable
from skwic._validation import check_number, check_option, is_auto
from skwic.families import FAMILIES, Family, Poisson, Tweedie, find_family
from skwic.families.links import LOG
from skwic.fit import Fit, LossKey
from skwic.fit.row_weight import bind_fit_weight, bind_weight
from skwic.splines.columns import read_new_columns, validate_target
from skwic.splines.estimator import PSplineModel
from skwic.splines.growth import tune
from skwic.splines.outliers import check_side
from skwic.splines.path import SplineData, SplinePath


class PSplineRegressor(RegressorMixin, PSplineModel):
    """An additive model with one penalized spline for each column.

    The linear predictor is ``η = intercept + Σⱼ fⱼ(xⱼ)``, where fⱼ has the coefficients
    βⱼ on B-splines. The fit minimizes
    ``Σ vᵢ devianceᵢ / (2 Σ vᵢ) + Σⱼ alphaⱼ / 2 * ‖Dβⱼ‖²``, where v is the product of
    all the weights and D takes differences. The units of X and y do not matter.

    Parameters
    ----------
    alpha : "auto", float or sequence of float, default="auto"
        The strength of the penalty, for all smooth terms or for each; larger values
        give smoother terms. ``"auto"`` minimizes the default criterion for each term,
        with several terms near the values that the marginal likelihood supports. It
        then also shrinks each term's line, so that a useless term can vanish.
    n_basis : "auto", int or sequence of int, default="auto"
        The number of B-splines, for all smooth terms or for each. ``"auto"`` is 20, and
        under ``alpha="auto"`` as many or as few as the data need.
    degree : int, default=3
        The degree of the splines.
    penalty_order : int, default=2
        The order of the differences. A large `alpha` leaves a polynomial of one degree
        less.
    knots : {"auto", "uniform"}, default="auto"
        ``"auto"`` puts them closer together where a skewed column has its values, and
        keeps them equally spaced in an even column.
    family : {"gaussian", "poisson", "gamma", "tweedie"} or Family, default="gaussian"
        The distribution of y. The mean is η for the first and exp(η) for the others.
    power : "auto" or float, default="auto"
        For "tweedie": the power of the mean in the variance, between 1 and 2. By
        default it is the likeliest.
    linear_features : sequence of int or str, default=()
        Columns, by position or name, that enter without a penalty: numbers as straight
        lines, and categories as free levels.
    categorical_features : "from_dtype" or sequence of int or str, default="from_dtype"
        Columns that get a shrunken level for each of their values. By default these are
        the columns of text or of a categorical type. A new level gets the average.
    periodic_features : dict, default=None
        ``{column: period}`` for terms that repeat. For dates the period is a duration.
    interactions : sequence of pairs of int or str, default=()
        Each pair adds a surface, a curve for each level, or a level for each two.
    monotonic_cst : dict, default=None
        ``{column: 1}`` for a term that may only rise, and -1 for one that only falls.
    extrapolation : {"auto", "linear", "constant"}, default="auto"
        How smooth terms continue outside the range of the training rows. Under "auto" a
        trend goes on, and a bend at the end dies away.
    autocorrelation : "auto" or float, default="auto"
        That of the noise at neighbouring rows: along x if X has one column, else along
        its first column of dates, else in the order of the rows. A number states AR(1)
        noise, and 0 independent rows. More of it gives smoother terms and wider limits.
    outliers : {"both", "low", "high"}, default=None
        The side on which rows that are far from the fit are left out of it.
    weight_function : callable, default=None
        ``w(X, y)``, which says how much each row matters.

    Attributes
    ----------
    alpha_, n_basis_ : ndarray of shape (n_smooth_terms,)
        The values used, in the order of the columns.
    intercept_ : float
        The weighted mean of η over the training rows.
    term_names_ : list of str
        Each column's name, and then each interaction's.
    coef_ : list of ndarray
        Each of those terms' coefficients: one per B-spline, one per sorted category, or
        a line's values at the ends of its range. The level of missing values is last.
    edf_ : float
        Effective degrees of freedom.
    term_edf_ : ndarray of shape (n_terms,)
        Each term's share of them, the intercept aside.
    power_ : float
        The Tweedie power, if that is the family.
    autocorrelation_ : float
        That of the noise at neighbouring rows; 0 unless the data show some.
    has_groups_ : bool
        Whether the fit was given `groups`.
    outliers_ : ndarray of shape (n_samples,) of bool
        The training rows that were left out, if `outliers` is set.
    noise_ : tuple
        ``noise_.dispersion`` is the variance of y, or the gamma's squared coefficient
        of variation. Counts have the variance ``dispersion * μ + noise_.excess * μ²``.
    spread_ : object or None
        How the logarithm of that dispersion changes with X, if the residuals show it.
    function_ : object
        The terms, with the covariance of their coefficients.
    n_iter_ : int
        The number of Newton iterations of the last fit.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X has any.

    Examples
    --------
    >>> from skwic import PSplineRegressor
    >>> x = np.linspace(0, 1, 200)
    >>> y = np.sin(6 * x) + np.random.default_rng(0).normal(0, 0.1, 200)
    >>> model = PSplineRegressor().fit(x[:, None], y)
    >>> model.predict([[0.25]]).round(1)
    array([1.])
    >>> model.predict_interval([[0.25]], kind="prediction").round(1)
    array([[0.8, 1.2]])
    """

    spread_: Any

    __metadata_request__fit: ClassVar = {"sample_weight": True, "exposure": True}
    __metadata_request__predict: ClassVar = {"exposure": True}
    __metadata_request__score: ClassVar = {"sample_weight": True, "exposure": True}

    def __init__(
        self,
        alpha: float | Sequence[float] | str = "auto",
        *,
        n_basis: int | Sequence[int] | str = "auto",
        degree: int = 3,
        penalty_order: int = 2,
        knots: str = "auto",
        family: str | type[Family] = "gaussian",
        power: float | str = "auto",
        linear_features: Sequence[int | str] = (),
        categorical_features: Sequence[int | str] | str = "from_dtype",
        periodic_features: Mapping[int | str, Any] | None = None,
        interactions: Sequence[tuple[int | str, int | str]] = (),
        monotonic_cst: Mapping[int | str, int] | None = None,
        extrapolation: str = "auto",
        autocorrelation: float | str = "auto",
        outliers: str | None = None,
        weight_function: WeightCallable | None = None,
    ) -> None:
        self.alpha = alpha
        self.n_basis = n_basis
        self.degree = degree
        self.penalty_order = penalty_order
        self.knots = knots
        self.family = family
        self.power = power
        self.linear_features = linear_features
        self.categorical_features = categorical_features
        self.periodic_features = periodic_features
        self.interactions = interactions
        self.monotonic_cst = monotonic_cst
        self.extrapolation = extrapolation
        self.autocorrelation = autocorrelation
        self.outliers = outliers
        self.weight_function = weight_function

    def fit(  # type: ignore[override]
        self,
        X: Data,
        y: Data,
        sample_weight: Weight = None,
        exposure: Data = None,
        groups: Data = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers, dates or labels, any of which may be missing.
        y : array-like of shape (n_samples,)
            Targets; under `exposure`, totals and not rates.
        sample_weight : array-like of shape (n_samples,) or callable, default=None
            Weights, or a weight function. They multiply the estimator's own.
        exposure : array-like of shape (n_samples,), default=None
            A known positive factor of each row's mean, such as the time at risk. It
            needs a family with a log link.
        groups : array-like of shape (n_samples,), default=None
            Labels of the independent units, such as subjects. The automatic penalties
            and the intervals then allow for any dependence within a unit.

        Returns
        -------
        self : object
            The fitted estimator. If fitting fails, the estimator is unchanged.
        """
        return self._fit(X, y, sample_weight, exposure=exposure, groups=groups)

    @property
    def _family(self) -> type[Family]:
        return find_family(self.family, without=["binomial"])

    @property
    def _known_family(self) -> type[Family]:
        """The family; an invalid one, which `fit` will refuse, counts as Gaussian."""
        try:
            return self._family
        except ValueError:
            return FAMILIES["gaussian"]

    @property
    def loss_key(self) -> LossKey:
        """What the loss measures, which tells a search what it can be compared with."""
        return self._known_family.loss_key()

    @property
    def deviance_power(self) -> float:
        """The Tweedie power of the deviance that `score` uses."""
        is_given = self._known_family is Tweedie and isinstance(self.power, Real)
        return float(self.power) if is_given else self._known_family.deviance_power

    @property
    def _ratio_name(self) -> str | None:
        return "ratio" if self._family.link is LOG else None

    def _bind(self, y: FloatArray, weight: FloatArray) -> Family:
        if (kind := self._family) is not Tweedie:
            return kind(y)
        if not is_auto(self.power):
            check_number(self.power, "power, unless 'auto',", 1, 2, strict=True)
        if (y < 0).any():
            raise ValueError(f"The Tweedie family needs {Poisson.support}.")
        return Tweedie(y, self.deviance_power, weight)

    def _fitter(
        self, path: SplinePath, expected: Sequence[Parameters]
    ) -> Callable[[Self], Fit]:
        if isinstance(family := path.data.family, Tweedie):
            if is_auto(self.power):
                first, alpha = tune(path, grow=False)
                family = family.likeliest(first.solve(alpha).point.predictor)
                path = SplinePath(path.terms, path.data._replace(family=family))
            self.power_ = family.power
        return super()._fitter(path, expected)

    def _read_targets(
        self, X: Data, y: Data, sample_weight: Weight, exposure: Data = None
    ) -> SplineData:
        kind, target = self._family, validate_target(X, y, float)
        weight, own = bind_fit_weight(self.weight_function, sample_weight, X, y)
        if not weight.all():
            # A row of no weight is as good as absent, even outside the support.
            target = np.where(kind.supports(target) | (weight > 0), target, 1.0)
        side = check_side(self.outliers, kind)
        data = SplineData((), self._bind(target, weight), weight, own, outliers=side)
        if exposure is None:
            return data
        factor = self._check_exposure(exposure, len(target))
        if weight[factor == 0].any():
            raise ValueError(
                "exposure is zero in some rows, which say nothing about the rate. Drop "
                "them, or give them a weight of 0."
            )
        return data._replace(offset=np.log(np.where(factor > 0, factor, 1)))

    def _check_exposure(self, exposure: Data, n_samples: int) -> FloatArray:
        if self._family.link is not LOG:
            raise ValueError(
                "exposure multiplies a mean under a log link. Use family='poisson', "
                "'gamma' or 'tweedie', or divide y by it."
            )
        factor = np.asarray(exposure, dtype=float)
        if factor.shape not in [(), (n_samples,)]:
            raise ValueError(
                f"exposure has shape {factor.shape}, but there are {n_samples} rows. "
                "Give one number, or one per row."
            )
        if not np.all(np.isfinite(factor) & (factor >= 0)):
            raise ValueError(
                "exposure holds NaN, infinite or negative values. Give each row its "
                "time at risk or its size, and not a logarithm."
            )
        return np.broadcast_to(factor, n_samples)

    def _exposed(self, rate: FloatArray, exposure: Data) -> FloatArray:
        if exposure is None:
            return rate
        return (rate.T * self._check_exposure(exposure, len(rate))).T

    def _mean(self, predictor: FloatArray, exposure: Data) -> FloatArray:
        return self._exposed(self._family.link.mean(predictor), exposure)

    def predict(self, X: Data, exposure: Data = None) -> FloatArray:
        """Return the expected y.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to predict.
        exposure : float or array-like of shape (n_samples,), default=None
            As in `fit`. Without it the result is the rate per unit of exposure.

        Returns
        -------
        mean : ndarray of shape (n_samples,)
            On the scale of y.
        """
        return self._mean(self._predictor(X), exposure)

    def predict_interval(
        self,
        X: Data,
        level: float = 0.95,
        kind: str = "confidence",
        exposure: Data = None,
    ) -> FloatArray:
        """Return limits for the expected y, or for a new y.

        They allow for smoothing bias, so their coverage holds on average over the rows,
        for noise that changes with X, and for counts that vary more than the Poisson
        distribution does.

        Parameters
        ----------
        X, exposure
            As for `predict`.
        level : float, default=0.95
            The coverage.
        kind : {"confidence", "prediction"}, default="confidence"
            Whether to cover the mean or a new outcome.

        Returns
        -------
        limits : ndarray of shape (n_samples, 2)
            The lower and the upper limit.
        """
        check_option(kind, "kind", ("confidence", "prediction"))
        columns = read_new_columns(self, X)
        if kind == "confidence":
            return self._mean(self._band(columns, self._family.link, level), exposure)
        mean = self._mean(self.function_.value(columns), exposure)
        variance, noise = self.function_.variance(columns), self.noise_
        if self.spread_ is not None:
            factor = np.exp(self.spread_.value(columns))[:, None]
            noise = noise._replace(dispersion=noise.dispersion * factor)
        return self._family.prediction_limits(
            mean[:, None], variance[:, None], noise, level
        )

    def predict_derivative(
        self, X: Data, column: int | str = 0, exposure: Data = None
    ) -> FloatArray:
        """Return the derivative of `predict` along one column.

        Parameters
        ----------
        X, exposure
            As for `predict`.
        column : int or str, default=0
            The column's position or name.

        Returns
        -------
        slope : ndarray of shape (n_samples,)
            In units of y per unit of the column, or per day for dates.
        """
        columns = read_new_columns(self, X)
        slope = self._term_slope(columns, column)
        slope *= self._family.link.slope(self.function_.value(columns))
        return self._exposed(slope, exposure)

    def score(
        self, X: Data, y: Data, sample_weight: Weight = None, exposure: Data = None
    ) -> float:
        """Return the share of the family's deviance that is explained: R² or D².

        Parameters
        ----------
        X, y, sample_weight, exposure
            As for `fit`. The baseline is a constant rate.

        Returns
        -------
        score : float
            1 at best, and 0 for the baseline. A constant y leaves nothing to explain,
            and gives 1 if it is predicted and 0 if not.
        """
        mean = self.predict(X, exposure)
        weight = bind_weight(sample_weight, X, y).values
        if self._family.is_quadratic:
            return r2_score(y, mean, sample_weight=weight)
        # Rates have the same deviance, under weights that undo their scaling.
        factor = self._exposed(np.ones(len(mean)), exposure)
        kept = (factor > 0) & (weight > 0)
        y, mean = (a[kept] / factor[kept] for a in (validate_target(X, y, float), mean))
        weight = weight[kept] * factor[kept] ** (2 - self.deviance_power)
        return self._bind(y, weight).explained(mean, weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = not self._known_family.supports(
            -np.ones(1)
        ).item()
        return tags
