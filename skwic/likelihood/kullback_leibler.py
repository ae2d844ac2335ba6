"""So and Ando's weighted Kullback-Leibler measures."""

from math import inf, isclose
from typing import Any, NamedTuple

import numpy as np
from scipy import integrate

from skwic._typing import FloatArray, Weight
from skwic.fit.row_weight import find_jumps
from skwic.likelihood.quadrature import unit_nodes
from skwic.weights import WeightFunction

_MAX_OUTCOMES = 10_000_000


class _Terms(NamedTuple):
    """E_G[w log(g/f)], E_G[w] and E_F[w]."""

    divergence: float
    true_weight: float
    fitted_weight: float


def weighted_kl(
    g: Any, f: Any, weight_function: Weight, *, tilde: bool = False
) -> float:
    """Return the weighted Kullback-Leibler measure of `f` from the truth `g`.

    The measure is ``E_G[w(Y) log(g(Y) / f(Y))]``. It can be negative unless
    `feature_condition` holds. The tilde form adds ``E_F[w(Y)] - E_G[w(Y)]``, and is
    never negative.

    Parameters
    ----------
    g, f : array-like of shape (n_outcomes,), or scipy.stats distribution
        The true and the fitted law, both of one kind. A vector holds the probabilities
        of the outcomes 0, 1, ...
    weight_function : callable, array-like of shape (n_outcomes,) or None
        ``w(X, y)``, shown outcomes as y and as the one column of X. Vectors also take
        one weight per outcome. None gives the ordinary divergence.
    tilde : bool, default=False
        Whether to return the tilde form.

    Returns
    -------
    measure : float
        Infinite if `f` rules out an outcome that `g` allows and that has weight, or if
        its tails are too light for the integral to exist.

    Examples
    --------
    >>> from scipy import stats
    >>> from skwic import weighted_kl
    >>> from skwic.weights import Above
    >>> round(weighted_kl([0.7, 0.3], [0.9, 0.1], [1, 2]), 4)
    0.4832
    >>> round(weighted_kl(stats.t(5), stats.norm(), Above(3), tilde=True), 3)
    0.18
    """
    divergence, true_weight, fitted_weight = _terms(g, f, weight_function)
    return max(divergence + fitted_weight - true_weight, 0.0) if tilde else divergence


def feature_condition(g: Any, f: Any, weight_function: Weight) -> bool:
    """Return whether ``E_G[w(Y)] >= E_F[w(Y)]``, so that `weighted_kl` is a divergence.

    Parameters
    ----------
    g, f, weight_function
        As for `weighted_kl`.

    Returns
    -------
    holds : bool
        True if the truth `g` expects at least as much weight as `f`, up to rounding.

    Examples
    --------
    >>> from skwic import feature_condition
    >>> feature_condition([0.7, 0.3], [0.9, 0.1], [1, 2])
    True
    >>> feature_condition([0.9, 0.1], [0.7, 0.3], [1, 2])
    False
    """
    _, true_weight, fitted_weight = _terms(g, f, weight_function)
    return true_weight >= fitted_weight * (1 - 1e-9)


def _terms(g: Any, f: Any, weight: Weight) -> _Terms:
    if (kind := _kind(g)) != _kind(f):
        raise ValueError(
            f"g is a {kind} and f a {_kind(f)}, which cannot be compared. Give two "
            "of a kind."
        )
    with np.errstate(all="ignore"):
        if kind == "vector":
            g, f = _check_probabilities(g, "g"), _check_probabilities(f, "f")
            if g.shape != f.shape:
                raise ValueError(
                    f"g has {len(g)} outcomes and f {len(f)}. Give the same ones."
                )
            outcomes = np.arange(len(g))
            if isinstance(weight, WeightFunction):
                weight.check(outcomes[:, None], outcomes)
            return _sum(np.log(g), np.log(f), _weigh(weight, outcomes))
        if not (weight is None or callable(weight)):
            raise ValueError(
                "For distributions, weight_function must be a callable w(X, y)."
            )
        if np.isnan([g.support(), f.support()]).any():
            raise ValueError(
                "g or f has invalid parameters. Check them against SciPy's."
            )
        if kind == "continuous distribution":
            return _integrate(g, f, weight)
        outcomes = np.union1d(_outcomes(g), _outcomes(f))
        return _sum(g.logpmf(outcomes), f.logpmf(outcomes), _weigh(weight, outcomes))


def _kind(law: Any) -> str:
    family = getattr(law, "dist", law)
    if not hasattr(family, "logpdf") and not hasattr(family, "logpmf"):
        return "vector"
    if getattr(law, "numargs", 0):
        raise ValueError(f"{law.name} is a family. Call it with its parameters.")
    # SciPy's newer classes, such as Normal, have both methods.
    has_mass = hasattr(family, "logpmf") and (
        not hasattr(family, "logpdf") or law.pmf(law.median()) > 0
    )
    return "discrete distribution" if has_mass else "continuous distribution"


def _quantile(law: Any, level: Any) -> FloatArray:
    return law.ppf(level) if hasattr(law, "ppf") else law.icdf(level)


def _check_probabilities(values: Any, name: str) -> FloatArray:
    vector = np.asarray(values, dtype=np.float64)
    if vector.ndim != 1 or not (vector >= 0).all():
        raise ValueError(f"{name} must be a vector of non-negative probabilities.")
    if not isclose(vector.sum(), 1, abs_tol=1e-6):
        raise ValueError(
            f"The probabilities of {name} sum to {vector.sum():g}, not to one. "
            "Divide them by their sum."
        )
    return vector / vector.sum()


def _weigh(weight: Weight, outcomes: np.ndarray) -> FloatArray:
    if weight is None:
        return np.ones(len(outcomes))
    values = np.asarray(
        weight(outcomes[:, None], outcomes) if callable(weight) else weight, dtype=float
    )
    if (
        values.shape != outcomes.shape
        or not (np.isfinite(values) & (values >= 0)).all()
    ):
        raise ValueError(
            "weight_function must give one finite, non-negative weight per outcome; "
            f"got shape {values.shape} for {len(outcomes)} outcomes, from "
            f"{values.min():g} to {values.max():g}."
        )
    return values


def _sum(log_g: FloatArray, log_f: FloatArray, weight: FloatArray) -> _Terms:
    mass = weight * np.exp(log_g)
    divergence = np.sum(mass * (log_g - log_f), where=mass > 0)
    return _Terms(float(divergence), float(mass.sum()), float(weight @ np.exp(log_f)))


def _outcomes(law: Any) -> np.ndarray:
    """Return the outcomes of a discrete law, but for its negligible tails."""
    if hasattr(family := getattr(law, "dist", law), "xk"):
        return family.xk + (law.support()[0] - family.xk[0])
    reach = 32
    while True:
        outcomes = law.median() + np.arange(-reach, reach + 1)
        mass = law.pmf(outcomes)
        if mass.sum() > 1 - 1e-6 and reach * (mass[0] + mass[-1]) < 1e-10:
            return outcomes[mass > 0]
        if (reach := 4 * reach) > _MAX_OUTCOMES:
            raise ValueError(
                f"The distribution spreads over more than {_MAX_OUTCOMES:,} outcomes. "
                "Give the probabilities of a truncated one as a vector."
            )


def _integrate(g: Any, f: Any, weight: Weight) -> _Terms:
    """Integrate piece by piece, in units of g's spread so that the tails map well."""
    edges = _edges(g, f, weight)
    unit = _quantile(g, 0.75) - _quantile(g, 0.25)
    # Far beyond any mass, a weight may overflow.
    reach = 1e30 * unit + np.abs(edges[np.isfinite(edges)]).max()

    def integrand(z: FloatArray, term: np.ndarray) -> FloatArray:
        y = np.clip(z * unit, -reach, reach)
        log_g, log_f = g.logpdf(y), f.logpdf(y)
        values = np.exp(np.where(term == 2, log_f, log_g)) * np.where(
            term, 1, log_g - log_f
        )
        counts = np.isfinite(values) & (values != 0) & (np.abs(y) < reach)
        values[~counts] = 0
        if counts.any():
            values[counts] *= unit * _weigh(weight, y[counts])
        return values

    terms = np.arange(3)[:, None]
    pieces = integrate.tanhsinh(
        integrand,
        edges[:-1] / unit,
        edges[1:] / unit,
        args=(terms,),
        atol=1e-13,
        maxlevel=6,
    ).integral
    low, high = f.support()
    is_excluded = (edges[1:] <= low) | (edges[:-1] >= high)
    far = np.array([-1e29, 1e29])
    if (
        pieces[1, is_excluded].any()
        or np.max(1e29 * integrand(far, np.zeros(2))) > 1e-6
    ):
        pieces[0] = inf
    return _Terms(*map(float, pieces.sum(axis=1)))


def _edges(g: Any, f: Any, weight: Weight) -> FloatArray:
    """Return points between which both densities and the weight are smooth."""
    levels = unit_nodes(1000)
    nodes = np.union1d(_quantile(g, levels), _quantile(f, levels))
    place, is_jump = find_jumps(lambda y: _weigh(weight, y), nodes[:-1], nodes[1:])
    known = weight.breaks or () if isinstance(weight, WeightFunction) else ()
    coarse = np.r_[0, unit_nodes(25), 0.5, 1]
    quantiles = _quantile(g, coarse), _quantile(f, coarse)
    edges = np.unique(np.r_[*quantiles, place[is_jump], known])
    # A piece that is a few units of rounding wide has no point inside it.
    rounding = 1e-14 * np.minimum(abs(edges[1:]), abs(edges[:-1]))
    return edges[np.r_[True, np.diff(edges) > rounding]]
