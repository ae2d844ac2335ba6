"""A `scipy.stats` family, fitted by weighted maximum likelihood."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from scipy import stats
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from skwic._typing import Data, FloatArray, Parameters, Weight, WeightCallable
from skwic._validation import check_integer, check_number
from skwic.fit import LossKey
from skwic.fit.row_weight import bind_fit_weight
from skwic.likelihood.density import DensityModel, as_random
from skwic.likelihood.distributions.coordinates import parameter_names
from skwic.likelihood.distributions.path import (
    DistributionFit,
    DistributionPath,
    log_density,
    loss_key,
)


class DistributionModel(DensityModel):
    """A continuous or discrete distribution for one column.

    Maximizes ``Σ wᵢ log f(xᵢ)`` over the parameters that are not `fixed`.

    Parameters
    ----------
    distribution : scipy.stats family or str, default="norm"
        A family such as ``scipy.stats.gamma``, or its name.
    fixed : dict, default=None
        Values of shapes, ``loc`` or ``scale`` to hold, such as ``{"loc": 0}`` for the
        two-parameter gamma. As in SciPy, a continuous family's ``loc`` is otherwise
        estimated. A discrete family's is 0, and its integer shapes must be given.
    weight_function : callable, default=None
        ``w(X, y)``, shown the column as y too. It tilts the fit; to choose among plain
        fits by a tail, give it to the search as ``score_weight``.

    Attributes
    ----------
    params_ : dict
        Every parameter, by its name in SciPy.
    distribution_ : frozen scipy.stats distribution
        The fitted law, with ``ppf``, ``sf``, ``mean`` and the rest.
    edf_ : float
        The number of estimated parameters that are not on a bound.
    n_iter_ : int
        Newton iterations.
    n_features_in_ : int
        1.
    feature_names_in_ : ndarray of shape (1,)
        Set if X had a string column name.

    Examples
    --------
    >>> from scipy import stats
    >>> from skwic import DistributionModel
    >>> model = DistributionModel(stats.poisson).fit([[0], [1], [3], [4]])
    >>> round(model.params_["mu"], 4)
    2.0
    """

    path_parameters: ClassVar[Mapping[str, str]] = {
        "distribution": "ascending",
        "fixed": "ascending",
    }

    def __init__(
        self,
        distribution: Any = "norm",
        fixed: Mapping[str, float] | None = None,
        *,
        weight_function: WeightCallable | None = None,
    ) -> None:
        self.distribution = distribution
        self.fixed = fixed
        self.weight_function = weight_function

    def _open(
        self, X: Data, y: Data, expected: Sequence[Parameters], sample_weight: Weight
    ) -> Callable[[Self], DistributionFit]:
        values = self._check_column(X, reset=True)
        seen = _as_seen(X, values)
        weight, own = bind_fit_weight(self.weight_function, sample_weight, *seen)
        path = DistributionPath(values, weight)

        def fit_one(model: Self) -> DistributionFit:
            family = _check_family(model.distribution)
            likelihood, minimum = path.solve(family, _check_fixed(model.fixed, family))
            found = likelihood.coordinates.parameters(minimum.point)
            model.family_ = family
            model.params_ = {
                name: float(found[name]) for name in parameter_names(family)
            }
            remedy = f"Fix a parameter of {family.name}, or use a simpler family."
            return DistributionFit(model, likelihood, minimum, weight, own, remedy)

        return fit_one

    @property
    def loss_key(self) -> LossKey | None:
        """Whether the likelihood is discrete or continuous; None if it is invalid."""
        try:
            return loss_key(_check_family(self.distribution))
        except ValueError:
            return None

    @property
    def distribution_(self) -> Any:
        """The fitted law, as a frozen `scipy.stats` distribution."""
        check_is_fitted(self)
        return self.family_(**self.params_)

    def _check_column(self, X: Data, *, reset: bool) -> FloatArray:
        matrix = validate_data(self, _as_matrix(X), dtype=np.float64, reset=reset)
        return _only_column(matrix)

    def weight_arguments(
        self, X: Data, y: Data = None, sample_weight: Weight = None
    ) -> tuple[Data, FloatArray]:
        """Return what weight functions see: the column, as X and as y.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.

        Returns
        -------
        X : array or data frame of shape (n_samples, 1)
            The column.
        y : ndarray of shape (n_samples,)
            Its values.
        """
        matrix = check_array(_as_matrix(X), dtype=np.float64, input_name="X")
        return _as_seen(X, _only_column(matrix))

    def _log_density(self, X: Data, y: Data) -> FloatArray:
        check_is_fitted(self)
        return log_density(
            self.family_, self._check_column(X, reset=False), self.params_
        )

    def score_samples(self, X: Data) -> FloatArray:
        """Return the log-density, or log-probability, of each value.

        Parameters
        ----------
        X : array-like of shape (n_samples, 1) or (n_samples,)
            The values.

        Returns
        -------
        log_density : ndarray of shape (n_samples,)
            Minus infinity outside the support.
        """
        return self._log_density(X, None)

    def cdf(self, X: Data) -> FloatArray:
        """Return the probability of at most each value.

        Parameters
        ----------
        X : array-like of shape (n_samples, 1) or (n_samples,)
            The values.

        Returns
        -------
        probability : ndarray of shape (n_samples,)
            The distribution function.
        """
        check_is_fitted(self)
        return self.family_.cdf(self._check_column(X, reset=False), **self.params_)

    def sample(self, n_samples: int = 1, random_state: Any = None) -> np.ndarray:
        """Draw random values.

        Parameters
        ----------
        n_samples : int, default=1
            The number of values.
        random_state : int, RandomState, Generator or None, default=None
            The source of randomness.

        Returns
        -------
        X : ndarray of shape (n_samples, 1)
            The values.
        """
        check_is_fitted(self)
        size = check_integer(n_samples, "n_samples", 1), 1
        random = as_random(random_state)
        return self.family_.rvs(**self.params_, size=size, random_state=random)


def _as_matrix(X: Data) -> Data:
    is_vector = len(X.shape if hasattr(X, "shape") else np.shape(X)) == 1
    return np.asarray(X)[:, None] if is_vector else X


def _as_seen(X: Data, values: FloatArray) -> tuple[Data, FloatArray]:
    return X if hasattr(X, "columns") else values[:, None], values


def _only_column(matrix: FloatArray) -> FloatArray:
    if matrix.shape[1] != 1:
        raise ValueError(
            f"DistributionModel takes one column, but X has {matrix.shape[1]}. Select "
            "one, or write the joint density as a LikelihoodModel."
        )
    return matrix[:, 0]


def _check_family(distribution: Any) -> Any:
    is_name = isinstance(distribution, str)
    family = getattr(stats, distribution, None) if is_name else distribution
    if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
        raise ValueError(
            "distribution must be a scipy.stats family such as stats.gamma, or its "
            f"name; got {distribution!r}. Do not call it: give known parameters as "
            "fixed."
        )
    return family


def _check_fixed(fixed: Any, family: Any) -> dict[str, float]:
    names = parameter_names(family)
    if fixed is None:
        return {}
    if not (isinstance(fixed, Mapping) and set(fixed) <= set(names)):
        raise ValueError(
            f"fixed must be a dict of parameters of {family.name}, which has {names}; "
            f"got {fixed!r}."
        )
    if "scale" in fixed:
        check_number(fixed["scale"], "fixed['scale']", 0, strict=True)
    return {name: check_number(fixed[name], f"fixed[{name!r}]") for name in fixed}
