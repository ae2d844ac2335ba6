"""Batches of series: complete, with gaps, and a million between memory maps.

The last is a command of its own, which writes about 6 GB to the given folder::

    python -m benchmarks.speed.batch FOLDER [--series N] [--gaps]
"""

import argparse
import tracemalloc
from array import array
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
from numpy.lib.format import open_memmap
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import SplineTransformer

from benchmarks.series import clouds
from benchmarks.series.noise import draw_noise
from benchmarks.speed import Case, Peer, RPeer
from skwic import smooth_batch

N_BASIS = 40


def make_batch(n_series, n_points=500, missing=0.0, seed=0):
    """Return waves of one to four cycles, with noise of different levels."""
    rng, x = np.random.default_rng(seed), np.linspace(0, 1, n_points)
    cycles, phase, noise = rng.uniform([1, 0, 0.1], [4, 1, 0.6], (n_series, 3)).T[
        ..., None
    ]
    truth = np.sin(2 * np.pi * (cycles * x + phase))
    Y = rng.normal(truth, noise)
    Y[rng.random(Y.shape) < missing] = np.nan
    return {"x": x, "Y": Y, "truth": truth}


def make_counts(n_series):
    data = make_batch(n_series, 365)
    truth = np.exp(1 + data["truth"])
    return data | {"truth": truth, "Y": np.random.default_rng(1).poisson(truth)}


def make_clouds(n_series, years, per_year):
    x, truth, _, Y = clouds.draw(
        np.random.default_rng(0), n_series, years, per_year, 0.03, 0.8
    )
    return {"x": 1.0 * x, "Y": Y, "truth": truth}


def make_correlated(n_series, missing=0.0):
    data = make_batch(n_series, missing=missing)
    slow = draw_noise(np.random.default_rng(1), data["Y"].shape, [1], [1, -0.7], 0)
    return data | {"Y": data["truth"] + 0.3 * slow + 0 * data["Y"]}


def make_lists(n_series):
    data = make_batch(n_series, missing=0.1)
    kept = ~np.isnan(data["Y"])
    series = [y[points] for y, points in zip(data["Y"], kept, strict=True)]
    return {"x": [data["x"][points] for points in kept], "Y": series}


def make_result(n_series):
    data = make_batch(n_series, missing=0.1)
    return {"result": smooth_batch(data["x"], data["Y"]), "x": np.linspace(0, 1, 1000)}


def ridge(data):
    basis = SplineTransformer(N_BASIS - 2).fit_transform(data.x[:, None])
    model = RidgeCV(np.logspace(-4, 3, 30), alpha_per_target=True)
    return model.fit(basis, data.Y.T).predict(basis).T


def whittaker(data):
    from whittaker_eilers import WhittakerSmoother

    curves = []
    for y in data.Y:
        weights = np.isfinite(y).astype(float).tolist()
        smoother = WhittakerSmoother(100.0, 2, len(y), weights=weights)
        best = smoother.smooth_optimal(np.nan_to_num(y).tolist(), False).get_optimal()
        curves.append(best.get_smoothed())
    return np.array(curves)


def modape(data):
    from modape.whittaker import ws2doptvp

    weight, penalties = np.ones(len(data.x)), array("d", np.arange(-2, 4.1, 0.2))
    return np.array([ws2doptvp(y, weight, penalties, 0.9)[0] for y in data.Y])


def gamrs(data):
    from gamrs import CrTerm, Gam

    model, X = (
        Gam(terms=[CrTerm(0, k=20)], family="poisson", method="fREML"),
        data.x[:, None],
    )
    return np.array([model.fit(X, 1.0 * y).predict(X) for y in data.Y])


MODAPE = Peer(
    "modape", modape, lambda result, data: result, requires="modape.whittaker"
)
GAMRS = Peer("gamrs", gamrs, lambda result, data: result, requires="gamrs")
RIDGE = Peer("RidgeCV per target", ridge, lambda result, data: result)
WHITTAKER = Peer(
    "whittaker-eilers",
    whittaker,
    lambda result, data: result,
    requires="whittaker_eilers",
)
SMOOTH_SPLINE = RPeer(
    "smooth.spline",
    f"""t(apply(Y, 1, function(y) {{
      seen <- !is.na(y)
      predict(smooth.spline(x[seen], y[seen], nknots = {N_BASIS - 2}), x)$y
    }}))""",
    answer="result",
)


def case(name, data, peers=(), target=None, **options):
    return Case(
        f"Batch, {name}",
        data,
        lambda data: smooth_batch(data.x, data.Y, **options),
        answer=lambda result, data: result.fitted,
        quality=(lambda fitted, data: np.mean((fitted - data.truth) ** 2))
        if peers
        else None,
        peers=peers,
        target=target,
    )


COMPLETE = partial(make_batch, 5000)
GAPS, FEW_GAPS = (partial(make_batch, n, missing=0.1) for n in (1000, 200))
CASES = [
    case("5,000 × 500, 40 functions", COMPLETE, [RIDGE], 10, n_basis=N_BASIS),
    case("5,000 × 500, defaults", COMPLETE, [RIDGE]),
    case(
        "1,000 × 500 with gaps, 40 functions", GAPS, [SMOOTH_SPLINE], 2, n_basis=N_BASIS
    ),
    case("1,000 × 500 with gaps, defaults", GAPS, [SMOOTH_SPLINE]),
    case(
        "200 × 500 with gaps, 40 functions", FEW_GAPS, [WHITTAKER], 20, n_basis=N_BASIS
    ),
    case("200 × 500 with gaps, defaults", FEW_GAPS, [WHITTAKER]),
    case("200 × 500 with gaps, leave-one-out", FEW_GAPS, criterion="loo"),
    case("1,000 lists of about 450", partial(make_lists, 1000)),
    case("5,000 × 500, correlated noise", partial(make_correlated, 5000), [RIDGE]),
    case(
        "1,000 × 500 with gaps, correlated noise",
        partial(make_correlated, 1000, 0.1),
        [SMOOTH_SPLINE],
    ),
    case(
        "1,000 × 365 counts", partial(make_counts, 1000), [GAMRS], 2, family="poisson"
    ),
    case(
        "1,000 × 365 under clouds",
        partial(make_clouds, 1000, 1, 365),
        [MODAPE],
        2,
        outliers="low",
    ),
    case(
        "1,000 × 460 under clouds, 20 years",
        partial(make_clouds, 1000, 20, 23),
        [MODAPE],
        2,
        outliers="low",
    ),
    case("1,000 × 460 with a season", partial(make_clouds, 1000, 20, 23), season=23),
    case("one series of 100", partial(make_batch, 1, 100)),
    Case(
        "Batch, predict 1,000 × 1,000",
        partial(make_result, 1000),
        lambda data: data.result.predict(data.x),
    ),
    Case(
        "Batch, intervals 200 × 1,000",
        partial(make_result, 200),
        lambda data: data.result.predict_interval(data.x),
    ),
]


def between_memory_maps(folder, n_series, missing):
    """Return the seconds and the peak allocation of a batch from file to file."""
    shape = (n_series, 365)
    Y, out = (open_memmap(folder / name, "w+", float, shape) for name in ("in", "out"))
    for start in range(0, n_series, 10_000):
        data = make_batch(min(10_000, n_series - start), 365, missing, seed=start)
        Y[start : start + 10_000] = data["Y"]
    start = perf_counter()
    smooth_batch(data["x"], Y, out=out)
    seconds = perf_counter() - start
    tracemalloc.start()
    smooth_batch(data["x"], Y, out=out)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return seconds, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--series", type=int, default=1_000_000)
    parser.add_argument(
        "--gaps", action="store_true", help="drop a tenth of the points"
    )
    options = parser.parse_args()
    for n_series in (options.series // 10, options.series):
        with TemporaryDirectory(dir=options.folder) as folder:
            seconds, peak = between_memory_maps(
                Path(folder), n_series, 0.1 * options.gaps
            )
        print(f"{n_series:>9,} series: {seconds:5.1f} s, {peak / 1e6:.0f} MB allocated")


if __name__ == "__main__":
    main()
