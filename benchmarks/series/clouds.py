"""A vegetation index under clouds, beside the best asymmetric Whittaker smoother."""

from itertools import product

import numpy as np
from scipy.special import expit

from benchmarks.report import table
from benchmarks.series._peers import asymmetric_whittaker
from skwic import smooth_batch

# Years, points a year, the noise, and the most that a cloud lets through.
SCENARIOS = [
    (1, 46, 0.02, 0.8),
    (1, 365, 0.03, 0.8),
    (5, 23, 0.02, 0.7),
    (5, 73, 0.05, 0.9),
    (20, 23, 0.03, 0.8),
]


def draw(rng, draws, years, per_year, noise, clearest):
    """Return x, the true index, and its values without and with 15% of clouds."""
    x = np.arange(years * per_year)
    year, phase = np.divmod(x / per_year, 1)
    height, onset = rng.normal([0.55, 0.3], [0.05, 0.03], (draws, years, 2))[
        :, year.astype(int)
    ].T
    truth = 0.2 + height.T * (
        expit(25 * (phase - onset.T)) - expit(20 * (phase - 0.75))
    )
    clear = rng.normal(truth, noise)
    is_cloudy = rng.random(clear.shape) < 0.15
    return (
        x,
        truth,
        clear,
        clear * np.where(is_cloudy, rng.uniform(0.1, clearest, clear.shape), 1),
    )


def measure(rng, draws, scenario):
    """Return the RMSE without clouds, by default, resisting them, and the peer's."""
    x, truth, clear, Y = draw(rng, draws, *scenario)

    def error(curves):
        return np.sqrt(np.mean((curves - truth) ** 2))

    settings = product(np.logspace(-2, 5, 22), (0.6, 0.7, 0.8, 0.9, 0.95, 0.99))
    return [
        error(smooth_batch(x, clear).fitted),
        error(smooth_batch(x, Y).fitted),
        error(smooth_batch(x, Y, outliers="low").fitted),
        min(error(asymmetric_whittaker(Y, *setting)) for setting in settings),
    ]


def report(draws, seed):
    rng = np.random.default_rng(seed)
    header = [
        "Years × points",
        "No clouds",
        "Default",
        '`outliers="low"`',
        "Best Whittaker",
    ]
    return table(
        header,
        [
            [f"{s[0]} × {s[1]}", *(f"{e:.4f}" for e in measure(rng, draws, s))]
            for s in SCENARIOS
        ],
    )
