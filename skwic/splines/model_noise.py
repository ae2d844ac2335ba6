"""Find how the rows of an additive model depend on each other."""

from typing import cast

import numpy as np

from skwic._typing import FloatArray
from skwic.dependence import (
    Places,
    SerialNoise,
    centred,
    find_noise,
    is_sorted,
    looks_serial,
)
from skwic.solvers.glm import Solution
from skwic.splines.path import SplinePath
from skwic.splines.row_dependence import Clustered, Dependence, Serial
from skwic.splines.smoothing import Smoother
from skwic.splines.terms.base import Curve
from skwic.splines.tuning import alpha_for_edf


def stated_dependence(path: SplinePath) -> Dependence | None:
    """Return the groups, or the autocorrelation, that the user gave."""
    data = path.data
    if data.groups is not None:
        return Clustered(data.groups, path.is_level)
    if data.serial is not None:
        return Serial(data.serial.places, data.serial.noise)
    return along(path, SerialNoise.first_order(data.autocorrelation or 0.0).parameters)


def along(path: SplinePath, parameters: FloatArray) -> Serial | None:
    """Return this `SerialNoise` in the model's order of rows, unless it is white."""
    noise = SerialNoise(parameters)
    return None if noise.is_white else Serial(_places(path), noise)


def find_dependence(
    path: SplinePath, alpha: FloatArray | None = None
) -> Dependence | None:
    """Return the stated dependence, or else that which a fit's residuals show.

    Without `alpha` the fit is a moderately flexible one.
    """
    data = path.data
    if data.groups is not None or data.autocorrelation is not None:
        return stated_dependence(path)
    if path.is_one_curve and path.is_quadratic:
        # The fits to come share this decomposition.
        squares = path.squares
        gain = squares.spectrum.gain(squares.alpha_at(np.array([-0.3])))
        residual, edf = (
            squares.residual(gain * squares.moment),
            np.sum(gain * squares.data),
        )
        return (
            _about_curve(path) if looks_serial(residual, _places(path), edf) else None
        )
    alpha = alpha_for_edf(path, 10) if alpha is None else alpha
    solution, places = path.solve(alpha), _places(path)
    found = _find_along(places, path, solution)
    is_panel = 2 * places.length <= places.present.sum() and len(data.columns) > 1
    # Units that share their dates are usually listed one after the other.
    return found or (
        _find_along(_as_listed(path), path, solution) if is_panel else None
    )


def _find_along(places: Places, path: SplinePath, solution: Solution) -> Serial | None:
    residual, scale = path.data.family.pearson_residuals(
        solution.point.predictor, places.present
    )
    residual = centred(residual, places.present)
    if not looks_serial(residual[None], places, solution.hessian.edf / path.n_outputs):
        return None
    if path.data.time is None and is_sorted(path.data.family.y[places.present]):
        return None
    if path.is_one_curve:
        return _about_curve(path)
    trend = np.zeros(places.length)
    for position, coefficients in enumerate(
        path.split(solution.point.coefficients)[1:]
    ):
        if follows_time(path, position, places) and (curve := path.curve(position)):
            unit = curve.unit[places.present][places.rank[places.present].argsort()]
            steps = np.linspace(unit[0], unit[-1], len(trend))
            trend += scale * curve.basis.design(steps).predict(
                coefficients.reshape(len(coefficients), -1)[:, 0]
            )
    noise = SerialNoise(find_noise(residual[None], places, trend[None]).parameters[0])
    return None if noise.is_white else Serial(places, noise)


def _about_curve(path: SplinePath) -> Serial | None:
    curve = cast(Curve, path.curve(0))
    return along(path, Smoother(curve.basis)(path.series(curve)).noise[0])


def follows_time(path: SplinePath, position: int, places: Places) -> bool:
    """Return whether a term is a curve in a column that runs with the time."""
    if (curve := path.curve(position)) is None or np.isnan(curve.unit).any():
        return False
    mean = places.total(curve.unit) / places.count
    steps, rows = np.diff(mean), places.present
    is_tied_alike = np.allclose(mean[places.rank[rows]], curve.unit[rows])
    return is_tied_alike and bool((steps >= 0).all() or (steps <= 0).all())


def _places(path: SplinePath) -> Places:
    if (time := path.data.time) is None:
        return _as_listed(path)
    is_known = np.isfinite(time)
    time = np.where(is_known, time, time[is_known.argmax()])
    return Places.of(time, is_known & (path.data.weight > 0))


def _as_listed(path: SplinePath) -> Places:
    data = path.data
    return Places.of_rows([data.family.y, *data.columns[:2]], data.weight > 0)
