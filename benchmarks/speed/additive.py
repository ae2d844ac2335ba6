"""Default additive fits beside gamrs, with its faster method and 20 functions."""

from functools import partial

import numpy as np
from sklearn.metrics import mean_pinball_loss

from benchmarks import _additive_data as sources
from benchmarks._spline_data import Simulation, deviance, make_model, predict_mean
from benchmarks.additive_terms import gamrs_quantile, split
from benchmarks.speed import Case, Peer
from skwic import PSplineQuantileRegressor, PSplineRegressor

NAMES = "X", "X_test", "y", "y_test"


def drawn(source, n):
    parts = dict(zip(NAMES, split(source, n, 0), strict=True))
    numbers = {"numbers": parts["X"], "new_numbers": parts["X_test"]}
    return parts | {name: np.asarray(X, float) for name, X in numbers.items()}


def simulated(family, n, n_terms):
    shapes = " ".join((["sine", "growth", "humps", "flat"] * 3)[:n_terms])
    simulation = Simulation(family, n, shapes, noise=0.5 * (family == "gaussian"))
    X, y, X_test, y_test = simulation.split(np.random.default_rng(5))
    numbers = {"numbers": X, "new_numbers": X_test}
    return dict(zip(NAMES, (X, X_test, y, 1.0 * y_test), strict=True)) | numbers


def peer(name, fit):
    return Peer(name, fit, lambda m, d: m.predict(d.new_numbers), requires="gamrs")


def gamrs_peers(terms, family="gaussian", methods=("REML", "fREML")):
    """Return a peer for each method; `terms` takes the module."""

    def fit(method, data):
        import gamrs

        model = gamrs.Gam(terms=terms(gamrs), family=family, method=method)
        return model.fit(data.numbers, 1.0 * data.y)

    return [peer(f"gamrs, {method}", partial(fit, method)) for method in methods]


def case(name, data, model, peers, target, family="gaussian", quality=None):
    return Case(
        name,
        data,
        lambda d: model.fit(d.X, d.y),
        answer=lambda fitted, d: predict_mean(fitted, d.X_test),
        quality=quality or (lambda mean, d: deviance(family, d.y_test, mean).mean()),
        peers=peers,
        target=target,
    )


def curves(n_terms, n, target, family="gaussian"):
    return case(
        f"Default {family} fit, {n_terms} × {n:,}",
        partial(simulated, family, n, n_terms),
        make_model(family),
        gamrs_peers(lambda g: [g.CrTerm(j, k=20) for j in range(n_terms)], family),
        target,
        family,
    )


CASES = [
    curves(1, 200, 0.33),
    curves(4, 300, 0.4),
    curves(4, 3000, 1),
    curves(12, 3000, 2),
    curves(4, 20_000, 2),
    curves(4, 10_000, 2, "poisson"),
    curves(1, 100_000, 3),
    case(
        "A curve and 1,000 levels, n = 20,000",
        partial(drawn, partial(sources.levels, 1000, 0.5, 0), 20_000),
        PSplineRegressor(),
        gamrs_peers(lambda g: [g.CrTerm(0, k=20), g.ReTerm(1)], methods=["fREML"]),
        10,
    ),
    *(
        case(
            f"A surface, n = {n:,}",
            partial(drawn, partial(sources.surface, "hills"), n),
            PSplineRegressor(interactions=[(0, 1)]),
            gamrs_peers(lambda g: [g.TeTerm((0, 1))], methods=["REML"]),
            2,
        )
        for n in (1000, 20_000)
    ),
    *(
        case(
            f"A quantile curve, n = {n:,}",
            partial(drawn, partial(sources.changing_noise, "normal", 5, 1), n),
            PSplineQuantileRegressor(0.9),
            [peer("gamrs", lambda d: gamrs_quantile(d.numbers, d.y, 0.9))],
            5,
            quality=lambda curve, d: mean_pinball_loss(d.y_test, curve, alpha=0.9),
        )
        for n in (500, 10_000)
    ),
]
