"""Additive models with known truths, in each family."""

from typing import NamedTuple

import numpy as np
from scipy import special, stats
from scipy.signal import lfilter

from skwic import PSplineClassifier, PSplineRegressor


def shape(name, x):
    match name:
        case "sine" | "waves":
            return np.sin((2 if name == "sine" else 6) * np.pi * x)
        case "arch":
            return 2 * np.sin(np.pi * x) - 1.3
        case "growth":
            return np.exp(2 * x) / 3 - 1
        case "humps":
            return (2e5 * x**11 * (1 - x) ** 6 + 1e4 * x**3 * (1 - x) ** 10) / 3 - 1.1
        case "peak":
            return 2 * np.exp(-80 * (x - 0.4) ** 2) - 0.4
    return {"line": 2 * x - 1, "flat": 0 * x}[name]


class Simulation(NamedTuple):
    """`noise` is a normal variance, or the squared variation of a gamma factor."""

    family: str
    n_samples: int
    shapes: str
    level: float = 0.0
    scale: float = 1.0
    noise: float = 0.0

    def mean(self, X):
        predictor = self.level + self.scale * sum(map(shape, self.shapes.split(), X.T))
        if self.family == "gaussian":
            return predictor
        return (special.expit if self.family == "binomial" else np.exp)(predictor)

    def split(self, rng, n_test=2000):
        """Return X, y, X_test and y_test, with three or more y that are not 0."""
        n, y = self.n_samples, []
        while np.count_nonzero(y[:n]) < 3:
            X = rng.random((n + n_test, len(self.shapes.split())))
            y = self.mean(X)
            if self.family == "gaussian":
                y = rng.normal(y, np.sqrt(self.noise))
            elif self.family == "binomial":
                y = 1.0 * (rng.random(len(y)) < y)
            elif self.noise:
                y = rng.gamma(1 / self.noise, y * self.noise)
            if self.family == "poisson":
                y = 1.0 * rng.poisson(y)
        return X[:n], y[:n], X[n:], y[n:]


def make_model(family, **options):
    kind, own = PSplineRegressor, {"family": family}
    if family == "binomial":
        kind, own = PSplineClassifier, {}
    return kind(**own, **options)


def predict_mean(model, X):
    is_class = hasattr(model, "classes_")
    return model.predict_proba(X)[:, 1] if is_class else model.predict(X)


def deviance(family, y, mean):
    """Return the unit deviances of counts or of classes."""
    law = stats.poisson if family == "poisson" else stats.bernoulli
    return 2 * (law.logpmf(y, y) - law.logpmf(y, mean))


def autoregression(rng, correlation, shape):
    """Return AR(1) noise of variance 1 along the last axis."""
    shocks = rng.normal(size=shape)
    shocks[..., 1:] *= np.sqrt(1 - correlation**2)
    return lfilter([1], [1, -correlation], shocks)
