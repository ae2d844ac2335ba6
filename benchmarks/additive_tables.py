"""Default additive fits on raw real tables, beside a linear model, mgcv and gamrs.

::

    python -m benchmarks.additive_tables [--half report] [--tables 60] [--peers FILE]

Each table keeps up to 12 columns, and is split five times into at most 600 training
rows and the rest. Losses are held-out deviances. ``--peers`` keeps the other models'
losses in a file, since they take most of the time.
"""

import argparse
import json
import warnings
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple
from zlib import crc32

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from benchmarks import real_tables
from benchmarks._spline_data import deviance, make_model, predict_mean
from benchmarks.report import table
from benchmarks.speed import RPeer

FAMILIES = {"real": "gaussian", "count": "poisson", "binary": "binomial"}
QUASI = {"poisson": "quasipoisson"}
MAX_COLUMNS, MAX_ROWS, N_SPLITS = 12, 600, 5
MGCV = """sapply(seq_len({n_splits}) - 1, function(i) {{
  own <- function(name) get(paste0(name, i))
  k <- own("k")
  columns <- sprintf("V%d", seq_along(k))
  frame <- function(X) setNames(data.frame(X), columns)
  terms <- ifelse(k > 0, sprintf("s(%s, k = %d)", columns, k), columns)
  rows <- cbind(frame(own("X")), y = own("y"))
  tryCatch({{
    setTimeLimit(elapsed = 10, transient = TRUE)
    fit <- gam(reformulate(terms, "y"), {family}, rows, method = "REML")
    predict(fit, frame(own("new")), "response")
  }}, error = function(e) NaN * own("new")[, 1], finally = setTimeLimit())
}})"""


def tables(kind, half, count):
    """Return the first tables of one half, in an order that their names decide."""
    names = sorted(real_tables.names(), key=lambda name: crc32(name.encode()))
    loaded = (real_tables.load(name, kind) for name in names[half == "report" :: 2])
    return list(islice(filter(None, loaded), count))


def splits(data, kind):
    """Yield X, X_test, y and y_test."""
    seed = crc32(data.name.encode())
    X = data.X.sample(min(MAX_COLUMNS, data.X.shape[1]), axis=1, random_state=seed)
    size = min(MAX_ROWS, int(0.7 * len(X)))
    for split in range(N_SPLITS):
        yield train_test_split(
            X,
            data.y,
            train_size=size,
            test_size=min(len(X) - size, 3000),
            random_state=split,
            stratify=data.y if kind == "binary" else None,
        )


class Encoded(NamedTuple):
    """A split as scaled numbers; `k` is each column's basis size, or 0 for a line."""

    X: np.ndarray
    new: np.ndarray
    y: np.ndarray
    k: np.ndarray


def encode(X, X_test, y):
    both = pd.get_dummies(pd.concat([X, X_test]), drop_first=True).to_numpy(float)
    both = both[:, np.ptp(both[: len(X)], axis=0) > 0]
    both = StandardScaler().fit(both[: len(X)]).transform(both)
    n_values = np.array([len(np.unique(column)) for column in both[: len(X)].T])
    is_smooth = n_values > 4
    # mgcv refuses more coefficients than rows.
    room = (len(X) - 2 - np.sum(~is_smooth)) // max(is_smooth.sum(), 1)
    sizes = np.minimum(n_values - 1, np.clip(room, 3, 10)) * is_smooth
    return Encoded(both[: len(X)], both[len(X) :], y, sizes)


def linear(family, problems):
    for X, new, y, _ in problems:
        model = {
            "gaussian": LinearRegression(),
            "poisson": PoissonRegressor(alpha=1 / len(y), solver="newton-cholesky"),
            "binomial": LogisticRegression(solver="newton-cholesky"),
        }[family]
        yield predict_mean(model.fit(X, y), new)


def mgcv(family, problems):
    code = MGCV.format(family=QUASI.get(family, family), n_splits=len(problems))
    arrays = {
        f"{name}{i}": values
        for i, problem in enumerate(problems)
        for name, values in problem._asdict().items()
    }
    peer = RPeer("gam", code, "result", requires="mgcv")
    return peer.measure(SimpleNamespace(**arrays), 0, 1).answer.T


def gamrs(family, problems):
    from gamrs import CrTerm, Gam, ParametricTerm

    for X, new, y, sizes in problems:
        terms = [
            CrTerm(j, int(k)) if k else ParametricTerm(j) for j, k in enumerate(sizes)
        ]
        try:
            model = Gam(terms=terms, family=QUASI.get(family, family))
            yield model.fit(X, 1.0 * y).predict(new)
        except (RuntimeError, ValueError):
            yield np.full(len(new), np.nan)


PEERS = {"linear": linear, "mgcv": mgcv, "gamrs": gamrs}


def held_out_loss(family, y, mean):
    if family != "gaussian":
        mean = mean.clip(1e-12, 1 - 1e-12 if family == "binomial" else 1e100)
    return float(deviance(family, y, mean).mean())


def peer_losses(data, kind):
    """Return each peer's loss on each split; NaN where it fails, or takes 10 s."""
    family, parts = FAMILIES[kind], list(splits(data, kind))
    problems = [encode(*part[:3]) for part in parts]
    with warnings.catch_warnings(action="ignore"):
        return {
            name: [
                held_out_loss(family, part[3], mean)
                for part, mean in zip(parts, peer(family, problems), strict=True)
            ]
            for name, peer in PEERS.items()
        }


def own_losses(data, kind):
    family = FAMILIES[kind]
    return [
        held_out_loss(
            family, y_test, predict_mean(make_model(family).fit(X, y), X_test)
        )
        for X, X_test, y, y_test in splits(data, kind)
    ]


def compare(kind, ours, peers):
    """Return a row of the report from losses of shape (n_tables, n_splits)."""
    ratio = ours / peers["linear"]
    logs = {name: np.log(ours / losses) for name, losses in peers.items()}
    by_table = (np.ma.masked_invalid(logs[name]).mean(1) for name in ("mgcv", "gamrs"))
    better = np.ma.stack(list(by_table)).max(axis=0).mean()
    means = [*map(np.nanmean, logs.values()), better]
    extremes = [f"{np.mean(ratio > 2):.1%}", f"{ratio.max():.2f}"]
    return [kind, str(len(ours)), *extremes, *(f"{np.exp(m):.3f}" for m in means)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--half", choices=["develop", "report"], default="report")
    parser.add_argument("--tables", type=int, default=60)
    parser.add_argument("--peers", type=Path)
    options, rows = parser.parse_args(), []
    is_kept = options.peers is not None and options.peers.exists()
    known = json.loads(options.peers.read_text()) if is_kept else {}
    for kind in FAMILIES:
        chosen = tables(kind, options.half, options.tables)
        for data in chosen:
            if (key := f"{kind} {data.name}") not in known:
                known[key] = peer_losses(data, kind)
            if options.peers:
                options.peers.write_text(json.dumps(known))
        ours = np.array([own_losses(data, kind) for data in chosen])
        peers = {
            name: np.array([known[f"{kind} {data.name}"][name] for data in chosen])
            for name in PEERS
        }
        rows.append(compare(kind, ours, peers))
    titles = ["Target", "Tables", "Twice linear", "Worst", *PEERS, "The better peer"]
    print(table(titles, rows))


if __name__ == "__main__":
    main()
