"""The one loop of damped Newton steps, and secant updates of their Hessians."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from skwic._typing import FloatArray

Point = TypeVar("Point")


class Newton(ABC, Generic[Point]):
    """One minimization. A problem says how to step, and when a step is good."""

    max_iter: ClassVar[int] = 200
    max_halvings: ClassVar[int] = 100

    @abstractmethod
    def propose(self, point: Point) -> FloatArray | None:
        """Return the step from `point`, or None if no more are needed."""

    @abstractmethod
    def attempt(self, point: Point, step: FloatArray) -> Point | None:
        """Return the point at the end of `step`, or None if that is worse."""

    def shorten(self, step: FloatArray) -> FloatArray:
        """Return the step to attempt after one that failed."""
        return step / 2

    def descend(self, point: Point) -> tuple[Point, int]:
        """Step until the problem is content or no step helps; count the steps."""
        for n_iter in range(self.max_iter):
            if (step := self.propose(point)) is None:
                return point, n_iter
            for _ in range(self.max_halvings):
                if (trial := self.attempt(point, step)) is not None:
                    break
                step = self.shorten(step)
            else:
                return point, n_iter
            point = trial
        return point, self.max_iter


class Secant(NamedTuple):
    """A step, the change in the gradient along it, and their reciprocal product."""

    step: FloatArray
    change: FloatArray
    scale: Any

    @classmethod
    def of(cls, step: FloatArray, change: FloatArray, dot: Any = np.vdot) -> "Secant":
        """Return it; one that shows no curvature has no effect."""
        product = dot(step, change)
        return cls(step, change, (product > 1e-300) / (abs(product) + 1e-300))


def quasi_newton_step(
    solve: Callable[[FloatArray], FloatArray],
    secants: Sequence[Secant],
    gradient: FloatArray,
    dot: Any = np.vdot,
) -> FloatArray:
    """Apply an inverse Hessian after its BFGS updates; `dot` may pair rows."""
    if not secants:
        return solve(gradient)
    step, change, scale = secants[-1]
    share = scale * dot(step, gradient)
    inner = quasi_newton_step(solve, secants[:-1], gradient - share * change, dot)
    return inner + (share - scale * dot(change, inner)) * step
