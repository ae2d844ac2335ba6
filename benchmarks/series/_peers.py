"""Smoothers to compare with. Those that are not installed give NaN."""

from types import SimpleNamespace

import numpy as np
from scipy import sparse
from scipy.linalg import solveh_banded

from benchmarks.speed import Peer, RPeer

# bam takes AR(1) errors of a given correlation; REML chooses among a few.
_MGCV = """t(apply(Y, 1, function(y) {
  fits <- lapply(rhos, function(rho) bam(y ~ s(x, bs = "ps", k = size), rho = rho))
  predict(fits[[which.min(sapply(fits, function(fit) fit$gcv.ubre))]], data.frame(x))
}))"""


def _run(peer, shape, **data):
    timing = peer.measure(SimpleNamespace(**data), 0, 1)
    return np.full(shape, np.nan) if timing is None else timing.answer.reshape(shape)


def mgcv(x, Y, correlations, size):
    """Return mgcv's curves under AR(1) errors with the likeliest of `correlations`."""
    peer = RPeer("mgcv", _MGCV, "result", requires="mgcv")
    rhos = np.array(correlations, float)
    return _run(peer, Y.shape, x=x, Y=Y, rhos=rhos, size=size)


def whittaker(Y):
    """Return the curves of whittaker-eilers, with its remedy for serial correlation."""

    def call(data):
        from whittaker_eilers import WhittakerSmoother

        curves = []
        for y in data.Y:
            weights = np.isfinite(y).astype(float).tolist()
            smoother = WhittakerSmoother(100.0, 2, len(y), weights=weights)
            search = smoother.smooth_optimal(np.nan_to_num(y).tolist(), True)
            curves.append(search.get_optimal().get_smoothed())
        return np.array(curves)

    return _run(Peer("Whittaker", call, requires="whittaker_eilers"), Y.shape, Y=Y)


def asymmetric_whittaker(Y, penalty, share):
    """Return Eilers's smoother in which points above the curve have this `share`."""
    n_series, n_points = Y.shape
    differences = sparse.csr_array(np.diff(np.eye(n_points), 2, axis=0))
    roughness = penalty * differences.T @ differences
    band = np.array([np.pad(roughness.diagonal(k), (0, k)) for k in range(3)])
    y, weight = Y.ravel(), np.full(Y.size, 0.5)
    for _ in range(10):
        bands = np.tile(band, n_series)
        bands[0] += weight
        curve = solveh_banded(bands, weight * y, lower=True)
        weight = np.where(y > curve, share, 1 - share)
    return curve.reshape(Y.shape)
