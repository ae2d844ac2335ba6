"""Bivariate copulas, fitted by weighted maximum likelihood."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from skwic._typing import Data, FloatArray, Parameters, Weight, WeightCallable
from skwic._validation import check_integer, check_number, check_option
from skwic.fit.row_weight import bind_fit_weight, bind_weight
from skwic.likelihood.copulas import FAMILIES, Pairs, Rotated
from skwic.likelihood.copulas.margins import Margins, RankMargins, UniformMargins
from skwic.likelihood.copulas.path import CopulaPath
from skwic.likelihood.density import DensityModel, as_random
from skwic.likelihood.fit import LikelihoodFit
from skwic.likelihood.outcomes import like

_MARGINS: dict[str, type[Margins]] = {"uniform": UniformMargins, "ranks": RankMargins}


class BivariateCopula(DensityModel):
    """The dependence between two variables, apart from their margins.

    Maximizes ``Σ wᵢ log c(uᵢ, vᵢ)``, with c the family's density on the unit square.

    Parameters
    ----------
    family : str, default="gaussian"
        One of ``"independence"``, ``"gaussian"``, ``"student"``, ``"clayton"``,
        ``"gumbel"``, ``"frank"`` and ``"joe"``.
    rotation : {0, 90, 180, 270}, default=0
        180 swaps the tails of Clayton, Gumbel and Joe. 90 and 270 reflect the first and
        the second column, for negative dependence. Other families ignore it.
    margins : {"uniform", "ranks"}, default="uniform"
        ``"uniform"`` takes values in [0, 1]; an exact 0 or 1 is moved inward, halfway
        to the most extreme other training value. ``"ranks"`` takes raw data and uses
        rank / (n + 1) among the training rows.
    weight_function : callable, default=None
        ``w(U, None)``, shown the pseudo-observations. It tilts the fit; to choose among
        plain fits by a tail, give it to the search as ``score_weight``.

    Attributes
    ----------
    params_ : dict
        ``rho``, ``rho`` and ``df``, or ``theta``; empty for independence.
    kendall_tau_ : float
        Kendall's τ of the fitted copula.
    tail_dependence_ : tuple of two floats
        The coefficients of lower and upper tail dependence.
    edf_ : float
        The number of parameters that are not on a bound.
    n_iter_ : int
        Newton iterations.
    n_features_in_ : int
        2.
    feature_names_in_ : ndarray of shape (2,)
        Set if X had string column names.

    Examples
    --------
    >>> import numpy as np
    >>> from skwic import BivariateCopula
    >>> rng = np.random.default_rng(0)
    >>> X = rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], size=2000)
    >>> copula = BivariateCopula("gaussian", margins="ranks").fit(X)
    >>> round(copula.params_["rho"], 1), round(copula.kendall_tau_, 1)
    (0.6, 0.4)
    """

    path_parameters: ClassVar[Mapping[str, str]] = {
        "family": "ascending",
        "rotation": "ascending",
    }

    def __init__(
        self,
        family: str = "gaussian",
        rotation: int = 0,
        margins: str = "uniform",
        *,
        weight_function: WeightCallable | None = None,
    ) -> None:
        self.family = family
        self.rotation = rotation
        self.margins = margins
        self.weight_function = weight_function

    @classmethod
    def from_params(cls, family: str, *, rotation: int = 0, **params: float) -> Self:
        """Return a copula with known parameters and uniform margins, as if fitted.

        Parameters
        ----------
        family, rotation
            As for the class.
        **params : float
            The family's `params_`.

        Returns
        -------
        copula : BivariateCopula
            Ready to sample and to score.

        Examples
        --------
        >>> BivariateCopula.from_params("clayton", theta=2).kendall_tau_
        0.5
        """
        model = cls(family, rotation=rotation)
        copula = model._check_copula()
        names = copula.family.names
        if set(params) != set(names):
            raise ValueError(f"The {family} family takes {names}; got {tuple(params)}.")
        ranges = zip(names, *np.sort(copula.family.limits, axis=0), strict=True)
        model._store(copula, [check_number(params[k], k, *ends) for k, *ends in ranges])
        model.margins_, model.n_features_in_ = UniformMargins(np.full((2, 1), 1e-10)), 2
        return model

    def _open(
        self, X: Data, y: Data, expected: Sequence[Parameters], sample_weight: Weight
    ) -> Callable[[Self], LikelihoodFit]:
        values = self._check_pairs(X, reset=True)
        if callable(sample_weight):
            sample_weight = bind_weight(sample_weight, *self.weight_arguments(X)).values
        self.margins_, unit = self._learn_margins(values, sample_weight)
        seen = like(X, unit.T), None
        weight, own = bind_fit_weight(self.weight_function, sample_weight, *seen)
        if np.count_nonzero(weight) < 2:
            raise ValueError("A copula needs two or more pairs; got n_samples=1.")
        path = CopulaPath(Pairs.of(unit), weight)

        def fit_one(model: Self) -> LikelihoodFit:
            copula = model._check_copula()
            likelihood, minimum = path.solve(copula)
            model._store(copula, copula.family.to_parameters(minimum.point))
            remedy = "Use more pairs or another family."
            return LikelihoodFit(model, likelihood, minimum, weight, own, remedy)

        return fit_one

    def _check_copula(self) -> Rotated:
        check_option(self.family, "family", FAMILIES)
        check_option(self.rotation, "rotation", (0, 90, 180, 270))
        return Rotated(FAMILIES[self.family], self.rotation)

    def _check_pairs(self, X: Data, *, reset: bool) -> FloatArray:
        """Return the two columns as rows."""
        return _two_rows(validate_data(self, X, dtype=np.float64, reset=reset))

    def _learn_margins(
        self, values: FloatArray, sample_weight: Weight
    ) -> tuple[Margins, FloatArray]:
        """Return the margins of the weighted rows, and all pseudo-observations."""
        check_option(self.margins, "margins", _MARGINS)
        kind, present = _MARGINS[self.margins], values
        if not (sample_weight is None or callable(sample_weight)):
            is_present = bind_weight(sample_weight, values.T, None).values > 0
            present = values[:, is_present]
            values = np.where(is_present, values, np.clip(values, *kind.domain))
        margins = kind(present)
        return margins, margins.to_unit(values)

    def _store(self, copula: Rotated, values: Iterable[float]) -> None:
        parameters = [float(value) for value in values]
        self.copula_ = copula
        self.params_ = dict(zip(copula.family.names, parameters, strict=True))
        self.kendall_tau_ = copula.kendall_tau(parameters)
        self.tail_dependence_ = copula.tail_dependence(parameters)

    def weight_arguments(
        self, X: Data, y: Data = None, sample_weight: Weight = None
    ) -> tuple[Data, None]:
        """Return what weight functions see: pseudo-observations.

        The margins are the fitted ones, or else those that `fit` would learn.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.

        Returns
        -------
        U : array or data frame of shape (n_samples, 2)
            The rows on the unit square.
        y : None
            A copula has no target.
        """
        if hasattr(self, "margins_"):
            return like(X, self.pseudo_observations(X)), None
        values = _two_rows(check_array(X, dtype=np.float64, input_name="X"))
        _, unit = self._learn_margins(values, sample_weight)
        return like(X, unit.T), None

    def _log_density(self, X: Data, y: Data) -> FloatArray:
        unit = self.pseudo_observations(X).T
        return self.copula_.log_density(unit, tuple(self.params_.values()))

    def pseudo_observations(self, X: Data) -> FloatArray:
        """Map rows into the unit square by the fitted margins.

        Parameters
        ----------
        X : array-like of shape (n_samples, 2)
            Rows on the scale of the training data.

        Returns
        -------
        U : ndarray of shape (n_samples, 2)
            Ranks are interpolated between training values, and constant beyond them.
        """
        check_is_fitted(self)
        return self.margins_.to_unit(self._check_pairs(X, reset=False)).T

    def score_samples(self, X: Data) -> FloatArray:
        """Return the copula's log-density, which leaves out that of the margins.

        Parameters
        ----------
        X : array-like of shape (n_samples, 2)
            Rows on the scale of the training data.

        Returns
        -------
        log_density : ndarray of shape (n_samples,)
            0 everywhere under independence.
        """
        return self._log_density(X, None)

    def cdf(self, X: Data) -> FloatArray:
        """Return the probability that both variables are at most the given values.

        Parameters
        ----------
        X : array-like of shape (n_samples, 2)
            Rows on the scale of the training data.

        Returns
        -------
        probability : ndarray of shape (n_samples,)
            The joint distribution function.
        """
        check_is_fitted(self)
        unit = self.margins_.cdf(self._check_pairs(X, reset=False))
        return self.copula_.cdf(unit, tuple(self.params_.values()))

    def sample(self, n_samples: int = 1, random_state: Any = None) -> FloatArray:
        """Draw random pairs.

        Parameters
        ----------
        n_samples : int, default=1
            The number of pairs.
        random_state : int, RandomState, Generator or None, default=None
            The source of randomness.

        Returns
        -------
        X : ndarray of shape (n_samples, 2)
            Pairs on the scale of the training data.
        """
        check_is_fitted(self)
        n_samples = check_integer(n_samples, "n_samples", 1)
        unit = self.copula_.sample(
            n_samples, as_random(random_state), tuple(self.params_.values())
        )
        return self.margins_.from_unit(unit).T


def _two_rows(matrix: FloatArray) -> FloatArray:
    if matrix.shape[1] != 2:
        raise ValueError(
            f"A bivariate copula takes two columns, but X has {matrix.shape[1]} "
            "feature(s). Select the pair."
        )
    return np.ascontiguousarray(matrix.T)
