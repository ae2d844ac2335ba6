"""Coordinates in which a `scipy.stats` family's likelihood is nearly unconstrained.

Shapes are taken on a scale that suits their range, and location and scale relative to
the data. An end of the support that they move is taken by the logarithm of its gap to
the nearest value, so that no coordinate leaves a value outside.
"""

from collections.abc import Callable, Mapping
from itertools import product
from math import log
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from skwic._typing import FloatArray

_PROBES = [-3.0, -0.4, 0.1, 0.3, 0.7, 1.4, 3.0, 10.0, 40.0]
_MAX_STARTS = 100
# Gaps, in units of the data's range. The widest stands for a limit such as the normal.
_LEAST_GAP, _WIDEST_GAP = 1e-10, 30.0


class Scale(NamedTuple):
    """The map from a coordinate to a shape, its inverse, and the coordinate's bound."""

    forward: Callable[[Any], Any]
    inverse: Callable[[Any], Any]
    bound: float


_REAL = Scale(np.sinh, np.arcsinh, log(1e4))
_POSITIVE = Scale(np.exp, np.log, log(1e8))
_UNIT = Scale(special.expit, special.logit, log(1e12))


def parameter_names(family: Any) -> list[str]:
    """Return the names of the shapes, then ``loc`` and, if there is one, ``scale``."""
    shapes = (family.shapes or "").replace(",", " ").split()
    is_discrete = isinstance(family, stats.rv_discrete)
    return [*shapes, "loc"] if is_discrete else [*shapes, "loc", "scale"]


class Coordinates:
    """The free parameters of `family` for the sorted distinct `values`.

    θ holds the free shapes, then one coordinate for each of `roles`: ``"loc"``,
    ``"scale"``, or the gap at the ``"low"`` or ``"high"`` end of the support.
    """

    def __init__(
        self, family: Any, fixed: Mapping[str, float], values: FloatArray
    ) -> None:
        self.family, self.values = family, values
        self.is_discrete = isinstance(family, stats.rv_discrete)
        self.fixed = {"loc": 0, **fixed} if self.is_discrete else dict(fixed)
        self.span = float(values[-1] - values[0]) or abs(float(values[0])) or 1.0
        self.shapes, self.ends = self._probe()
        self.scales = {
            name: self._scale_of(name) for name in self.shapes if name not in self.fixed
        }
        self.roles = self._roles()
        resolution = 8 * np.spacing(np.abs(values).max()) / self.span
        gaps = log(max(_LEAST_GAP, resolution)), log(_WIDEST_GAP)
        limits = {
            "low": gaps,
            "high": gaps,
            "loc": (-np.inf, np.inf),
            "scale": (-60, 60),
        }
        bounds = [(-scale.bound, scale.bound) for scale in self.scales.values()]
        bounds += [limits[role] for role in self.roles]
        self.lower, self.upper = np.reshape(bounds, (-1, 2)).T.astype(float)

    def _probe(self) -> tuple[dict[str, FloatArray], dict[str, float]]:
        """Return some valid shapes, and the finite ends that their supports share."""
        names = [n for n in parameter_names(self.family) if n not in ("loc", "scale")]
        probes = _PROBES
        if self.is_discrete:
            size = float(np.abs(self.values - self.fixed["loc"]).mean()) + 0.1
            probes = [*probes, size, 1 / (1 + size), size / (1 + size)]
        grid = np.array(
            list(
                product(
                    *([self.fixed[n]] if n in self.fixed else probes for n in names)
                )
            )
        )
        support = [
            np.broadcast_to(end, len(grid)) for end in self.family.support(*grid.T)
        ]
        if not (valid := ~np.isnan(support[0])).any():
            raise ValueError(
                f"{self.family.name} has no valid shapes with fixed={self.fixed}. "
                "Check them against its documentation."
            )
        ends = {
            role: float(end[valid][0])
            for role, end in zip(("low", "high"), support, strict=True)
            if np.isfinite(end[valid]).all() and np.ptp(end[valid]) == 0
        }
        return dict(zip(names, grid[valid].T, strict=True)), ends

    def _scale_of(self, name: str) -> Scale:
        valid = self.shapes[name]
        if np.all(valid == np.round(valid)):
            raise ValueError(
                f"The parameter {name!r} of {self.family.name} is an integer, which "
                f"cannot be estimated smoothly. Give it as fixed={{{name!r}: ...}}, or "
                "search over several values of fixed."
            )
        if valid.min() < 0:
            return _REAL
        if valid.max() < 1:
            return _UNIT
        if self.is_discrete:
            return _POSITIVE._replace(bound=log(1e8 + 10 * np.abs(self.values).max()))
        # With a free location a huge shape only approaches a limit, and loses digits.
        return _POSITIVE if "loc" in self.fixed else _POSITIVE._replace(bound=log(1e4))

    def _roles(self) -> list[str]:
        free = (
            []
            if self.is_discrete
            else [n for n in ("loc", "scale") if n not in self.fixed]
        )
        if "loc" in free and self.ends:
            return [*self.ends, "scale"][: len(free)]
        if free == ["scale"]:
            return [role for role, end in self.ends.items() if end != 0][-1:] or free
        return free

    def parameters(self, theta: FloatArray) -> dict[str, Any]:
        """Return all parameters at θ, of shape (k,) or (k, n), by name."""
        found: dict[str, Any] = dict(self.fixed)
        for (name, scale), value in zip(self.scales.items(), theta, strict=False):
            found[name] = scale.forward(value)
        given = dict(zip(self.roles, theta[len(self.scales) :], strict=True))
        if "loc" in given:
            found["loc"] = self.values[0] + self.span * given["loc"]
        if "scale" in given:
            found["scale"] = self.span * np.exp(given["scale"])
        # Each anchor says that the standard value `end` lies at `place`.
        anchors = [
            (self.ends[role], nearest + sign * self.span * np.exp(given[role]))
            for role, nearest, sign in self._sides()
        ]
        if anchors and "scale" not in found:
            (end, place), (other, other_place) = [*anchors, (0, found.get("loc", 0))][
                :2
            ]
            found["scale"] = (place - other_place) / (end - other)
        if "loc" not in found:
            found["loc"] = anchors[0][1] - anchors[0][0] * found["scale"]
        return found

    def _sides(self) -> list[tuple[str, float, int]]:
        sides = [("low", self.values[0], -1), ("high", self.values[-1], 1)]
        return [side for side in sides if side[0] in self.roles]

    def starts(self, quantiles: FloatArray) -> FloatArray:
        """Return θ of shape (k, m) that match the 10%, 50% and 90% `quantiles`."""
        n_probes = max(map(len, self.shapes.values()), default=1)
        chosen = np.random.default_rng(0).permutation(n_probes)[:_MAX_STARTS]
        shapes = {name: values[chosen] for name, values in self.shapes.items()}
        theta = [scale.inverse(shapes[name]) for name, scale in self.scales.items()]
        if self.roles:
            theta += self._match(shapes, quantiles)
        starts = np.reshape(theta, (len(theta), len(chosen)))
        return np.clip(starts.T, self.lower, self.upper).T

    def _match(self, shapes: dict[str, FloatArray], quantiles: FloatArray) -> list[Any]:
        low, middle, high = self.family.ppf([[0.1], [0.5], [0.9]], **shapes)
        scale = (quantiles[2] - quantiles[0] or self.span) / (high - low)
        if "loc" in self.fixed and 0 in self.ends.values():
            scale = (quantiles[1] - self.fixed["loc"] or self.span) / middle
        scale = np.broadcast_to(self.fixed.get("scale", np.abs(scale)), middle.shape)
        loc = self.fixed.get("loc", quantiles[1] - scale * middle)
        given = {
            "loc": (loc - self.values[0]) / self.span,
            "scale": np.log(scale / self.span),
        }
        least = np.median(np.diff(self.values)) if len(self.values) > 1 else self.span
        for role, nearest, sign in self._sides():
            least = min(least, abs(nearest - self.fixed.get("loc", np.inf)) / 2)
            gap = sign * (loc + self.ends[role] * scale - nearest)
            given[role] = np.log(np.maximum(gap, least) / self.span)
        return [given[role] for role in self.roles]

    def count_closed(self, theta: FloatArray) -> int:
        """Return how many ends of the support are as near the data as they may be."""
        is_closed = (theta == self.lower)[len(self.scales) :]
        return sum(is_closed[self.roles.index(role)] for role, *_ in self._sides())

    def has_collapsed(self, theta: FloatArray) -> bool:
        """Return whether the law has shrunk to a spike, as it can on tied values."""
        if "scale" not in self.roles:
            return False
        spacing = np.diff(self.values).min(initial=self.span)
        return bool(self.parameters(theta)["scale"] < 1e-6 * spacing)

    def back_off(self, theta: FloatArray) -> bool:
        """Bound each gap whose closing makes the likelihood infinite; say if any did.

        The end then stays as far from the nearest value as that is from the next.
        """
        found, changed = self.parameters(theta), False
        shapes = {name: found[name] for name in self.shapes}
        for role, _, sign in self._sides():
            axis = len(self.scales) + self.roles.index(role)
            spacing = np.diff(self.values, append=np.inf)[0 if sign < 0 else -2]
            floor = min(log(spacing / self.span), 0)
            is_infinite = np.isposinf(self.family.logpdf(self.ends[role], **shapes))
            if is_infinite and theta[axis] < floor > self.lower[axis]:
                self.lower[axis], changed = floor, True
        return changed
