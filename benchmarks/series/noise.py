"""Error and coverage under correlated noise, beside the best fixed penalty."""

from itertools import product

import numpy as np
from scipy.signal import lfilter

from benchmarks.report import table
from benchmarks.series._peers import mgcv, whittaker
from skwic import smooth_batch

CURVES = {
    "parabola": lambda x: 3 * (x - 0.35) ** 2,
    "wave": lambda x: np.sin(2.6 * np.pi * x),
    "growth": lambda x: np.log1p(9 * x),
    "hump": lambda x: 1.5 * np.exp(-50 * (x - 0.6) ** 2),
    "six cycles": lambda x: np.sin(12 * np.pi * x + 1),
    "twenty seasons": lambda x: x + np.cos(40 * np.pi * x),
}
# The numerator and denominator of a filter, and the share of white noise on top.
NOISES = {
    "white": ([1], [1], 0),
    **{f"AR(1), {rho}": ([1], [1, -rho], 0) for rho in (0.3, 0.5, 0.7, 0.9)},
    "AR(2)": ([1], [1, -1.0, 0.25], 0),
    "ARMA(1, 1)": ([1, 0.5], [1, -0.6], 0),
    "MA(4)": (np.ones(5), [1], 0),
    "AR(1) plus white": ([1], [1, -0.85], 0.4),
}
LENGTHS = (300, 1500)


def draw_noise(rng, shape, numerator, denominator, white):
    """Return stationary noise of variance 1."""
    response = lfilter(numerator, denominator, np.eye(1, 500)[0])
    slow = lfilter(numerator, denominator, rng.normal(size=(shape[0], shape[1] + 500)))
    slow = slow[:, 500:] / np.linalg.norm(response)
    return np.sqrt(1 - white) * slow + np.sqrt(white) * rng.normal(size=shape)


def best_fixed_error(x, Y, truth):
    """Return the least mean error of one penalty and size for all draws."""
    options = {"autocorrelation": 0, "criterion": "aic"}
    return min(
        np.mean(
            (smooth_batch(x, Y, alpha=alpha, n_basis=size, **options).fitted - truth)
            ** 2
        )
        for size, alpha in product((20, 80, 160), np.logspace(-6, 5, 34))
    )


def measure(rng, draws, n_points, curve, noise):
    """Return each method's error over the best fixed penalty's, and our coverage."""
    x = np.linspace(0, 1, n_points)
    truth = CURVES[curve](x)
    Y = truth + 0.3 * draw_noise(rng, (draws, n_points), *NOISES[noise])
    result, few = smooth_batch(x, Y), Y[:6]
    slow = lfilter(*NOISES[noise][:2], np.eye(1, 500)[0])
    correlation = (1 - NOISES[noise][2]) * (slow[1:] @ slow[:-1]) / (slow @ slow)
    fits = [
        result.fitted,
        smooth_batch(x, Y, autocorrelation=0).fitted,
        mgcv(x, few, [correlation], 100 if "twenty" in curve else 40),
        whittaker(few),
    ]
    errors = [np.mean((fit - truth) ** 2) for fit in fits]
    best = [best_fixed_error(x, data, truth) for data in (Y, few)]
    lower, upper = np.moveaxis(result.predict_interval(x), -1, 0)
    return [*errors / np.repeat(best, 2), np.mean((lower < truth) & (truth < upper))]


def report(draws, seed):
    rng, rows, every = np.random.default_rng(seed), [], []
    for noise in NOISES:
        found = np.array(
            [measure(rng, draws, n, c, noise) for n, c in product(LENGTHS, CURVES)]
        )
        every.append(found)
        rows.append([noise, *_cells(found)])
    header = ["Noise", "skwic", "`autocorrelation=0`", "mgcv", "Whittaker", "Coverage"]
    return table(header, [*rows, ["All", *_cells(np.concatenate(every))]])


def _cells(found):
    *errors, coverage = found.T
    cells = [f"{error.mean():.2f} ({error.max():.2f})" for error in errors]
    return [*cells, f"{coverage.mean():.1%} ({coverage.min():.1%})"]
