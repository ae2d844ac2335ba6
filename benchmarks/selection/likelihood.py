"""Choosing a copula family, or a distribution, by its log-likelihood.

A log-density has no natural zero, so the risk is the exponential of the true loss, and
regret is about the excess loss per row. It is found by quadrature. Under a tail weight
the risk and the folds both use the proper score, as the default criterion does.
"""

from functools import cache, partial

import numpy as np
from scipy import special, stats
from statsmodels.datasets import engel, macrodata

from benchmarks.selection import Problem, Scenario, negative_log_density
from skwic import BivariateCopula, DistributionModel
from skwic.likelihood.copulas import FAMILIES, Rotated
from skwic.weights import Above, JointTail

LEVEL = 0.1
COPULAS = [
    {"family": ["independence", "gaussian", "student", "frank"]},
    {"family": ["clayton", "gumbel", "joe"], "rotation": [0, 180]},
]
POSITIVE = {
    "distribution": ["expon", "gamma", "lognorm", "weibull_min", "fisk", "burr12"],
    "fixed": [{"loc": 0}],
}
REAL = {"distribution": ["norm", "logistic", "laplace", "t", "skewnorm"]}
COUNTS = {"distribution": ["poisson", "nbinom"]}


def unit_rule(cuts, n_nodes):
    """Return Gauss nodes in (0, 1), spaced as normal scores, that respect `cuts`."""
    edges = np.r_[-5.5, special.ndtri(cuts), 5.5]
    nodes, masses = special.roots_sh_legendre(n_nodes)
    z = (edges[:-1, None] + np.outer(np.diff(edges), nodes)).ravel()
    return special.ndtr(z), np.outer(np.diff(edges), masses).ravel() * stats.norm.pdf(z)


def proper_loss(model, X, y=None, *, weight, inside):
    """Return the weighted loss plus the model's expected weight, less a constant."""
    expected = (weight.factor - 1) * inside(model)
    return -weight(X, X[:, 0]) * model.score_samples(X) + expected


def problem(model, grid, X, nodes, masses, weight=None, inside=None):
    loss = negative_log_density
    if weight is not None:
        loss = partial(proper_loss, weight=weight, inside=inside)

    def risk(fitted):
        # As for class probabilities, a density is clipped at rounding.
        return np.exp(masses @ np.minimum(loss(fitted, nodes), 36))

    return Problem(model, grid, X, loss=loss, risk=risk, score_weight=weight)


@cache
def copula_rule(parts):
    unit, masses = unit_rule([LEVEL, 1 - LEVEL], 16)
    nodes = np.reshape(np.meshgrid(unit, unit), (2, -1))
    density = np.mean([np.exp(c.log_density(nodes, p)) for c, p in parts], axis=0)
    return nodes.T, np.outer(masses, masses).ravel() * density


def part(family, *parameters, rotation=0):
    return Rotated(FAMILIES[family], rotation), parameters


def copulas(n, *parts, factor=None):
    """Return a draw from an equal mixture of copulas."""

    def draw(rng):
        sizes = rng.multinomial(n, np.full(len(parts), 1 / len(parts)))
        X = np.hstack(
            [c.sample(m, rng, p) for (c, p), m in zip(parts, sizes, strict=True)]
        ).T
        weight = factor and JointTail(LEVEL, factor)
        corner = lambda model: model.cdf([[LEVEL, LEVEL]])[0]  # noqa: E731
        return problem(
            BivariateCopula(), COPULAS, X, *copula_rule(parts), weight, corner
        )

    return draw


def values(n, law, grid, factor=None):
    """Return a draw from a SciPy distribution."""
    unit, masses = unit_rule([LEVEL, 1 - LEVEL], 40)
    nodes, threshold = law.ppf(unit)[:, None], law.ppf(1 - LEVEL)
    if hasattr(law.dist, "pmf"):
        nodes = np.arange(nodes.max())[:, None]
        masses = law.pmf(nodes[:, 0])

    def draw(rng):
        X = law.rvs((n, 1), random_state=rng)
        weight = factor and Above(threshold, factor)
        tail = lambda model: 1 - model.cdf([[threshold]])[0]  # noqa: E731
        return problem(DistributionModel(), grid, X, nodes, masses, weight, tail)

    return draw


def real_splits(load, n_train, model, grid):
    """Return a draw that splits real rows, and judges by those held out."""

    def draw(rng):
        X, X_test = np.split(rng.permutation(load()), [n_train])
        return problem(model, grid, X, X_test, np.full(len(X_test), 1 / len(X_test)))

    return draw


@cache
def growth():
    """Return the ranks of quarterly US growth in output and in investment."""
    levels = macrodata.load_pandas().data[["realgdp", "realinv"]].to_numpy()
    return stats.rankdata(np.diff(np.log(levels), axis=0), axis=0) / len(levels)


@cache
def food():
    """Return the food spending of Engel's Belgian households."""
    return engel.load_pandas().data[["foodexp"]].to_numpy()


MIXED = part("clayton", 2.0), part("gumbel", 2.0)
COPULA_DRAWS = {
    "develop": {
        "Gaussian, n=50": copulas(50, part("gaussian", 0.5)),
        "Student, n=100": copulas(100, part("student", 0.59, 4.0)),
        "weak Clayton, n=100": copulas(100, part("clayton", 0.25)),
        "Gumbel, n=200, tail weight 8": copulas(200, part("gumbel", 1.67), factor=8),
    },
    "report": {
        "Frank, n=30": copulas(30, part("frank", 3.0)),
        "independent, n=100": copulas(100, part("independence")),
        "mixture, n=300": copulas(300, *MIXED),
        "Student, n=150, tail weight 4": copulas(
            150, part("student", 0.4, 8.0), factor=4
        ),
        "US growth, n=60": real_splits(growth, 60, BivariateCopula(), COPULAS),
    },
}
DISTRIBUTION_DRAWS = {
    "develop": {
        "gamma, n=40": values(40, stats.gamma(2), POSITIVE),
        "normal, n=30": values(30, stats.norm(), REAL),
        "t, n=60": values(60, stats.t(5), REAL),
        "Poisson, n=50": values(50, stats.poisson(4), COUNTS),
    },
    "report": {
        "logistic, n=35": values(35, stats.logistic(), REAL),
        "lognormal, n=150, tail weight 5": values(150, stats.lognorm(0.7), POSITIVE, 5),
        "negative binomial, n=40": values(40, stats.nbinom(6, 0.6), COUNTS),
        "Engel's food, n=50": real_splits(food, 50, DistributionModel(), POSITIVE),
    },
}
SCENARIOS = [
    Scenario(f"{group}: {name}", group, half, n_draws, draw, criteria=("ic",))
    for group, n_draws, halves in [
        ("Copula", 100, COPULA_DRAWS),
        ("Distribution", 150, DISTRIBUTION_DRAWS),
    ]
    for half, draws in halves.items()
    for name, draw in draws.items()
]
