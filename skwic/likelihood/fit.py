"""The fit of any smooth likelihood, whose predictor is the parameter vector itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np

from skwic._typing import FloatArray, IntArray
from skwic.exceptions import CriterionUnavailableError
from skwic.fit import Expansion, Fit, LossKey
from skwic.fit.row_weight import RowWeight
from skwic.likelihood.curvature import dominant_rows, inverse_root, straighten
from skwic.solvers.bounded import Minimum, minimize
from skwic.solvers.differences import Objective, differentiate, representable

# The criteria hold a few arrays of this many numbers.
MAX_CURVATURE_SIZE = 40_000_000


class Likelihood(ABC):
    """A model's loss on the given rows, as a function of its parameters θ.

    Attributes
    ----------
    key : LossKey
    lower, upper : ndarray of shape (n_parameters,)
        Bounds on θ.
    penalty : callable or None
        Maps θ to what is added to the weighted mean loss.
    """

    key: LossKey
    lower: FloatArray
    upper: FloatArray
    penalty: Callable[[FloatArray], float] | None = None

    @abstractmethod
    def loss(self, theta: FloatArray) -> FloatArray:
        """Return each row's negative log-likelihood; not finite where θ is invalid."""

    def loss_by_row(self, theta: FloatArray, urgency: FloatArray) -> FloatArray:
        """Return each row's loss at its own column of `theta`, or NaN if not known.

        A model whose `loss` cannot broadcast evaluates the rows of greatest `urgency`.
        """
        return self.loss(theta)

    @cached_property
    def class_codes(self) -> IntArray | None:
        """Each row's class as 0 or 1, if the outcome has two classes."""
        return None

    def count_edges(self, theta: FloatArray) -> int:
        """Return how many parameters sit on a bound that the data set.

        An end of the support that rests on the extreme row has no expansion, but it
        gains one unit of log-likelihood over the true end on average.
        """
        return 0

    @abstractmethod
    def expected_weight(
        self, weight: RowWeight, theta: FloatArray, by_row: FloatArray | None
    ) -> FloatArray:
        """Return each row's mean weight under θ, or under its column of `by_row`."""

    def objective(self, weight: FloatArray) -> Objective:
        """Return the weighted mean loss, with the penalty as one more term."""
        rows = slice(None) if weight.all() else np.flatnonzero(weight)
        share, penalty = weight[rows] / weight.sum(), self.penalty

        def terms(theta: FloatArray) -> FloatArray:
            loss = self.loss(theta)[rows]
            return loss if penalty is None else np.append(loss, penalty(theta))

        share = share if penalty is None else np.append(share, 1.0)
        return Objective(terms, share, self.lower, self.upper)

    def maximize(self, weight: FloatArray, start: FloatArray) -> Minimum:
        """Return the weighted maximum-likelihood estimate nearest to `start`."""
        return minimize(self.objective(weight), start)


class LikelihoodFit(Fit):
    """A `Likelihood` at its maximum.

    `model` is the estimator, which has its own fitted attributes already, and `remedy`
    says what to do if the maximum was not found.
    """

    def __init__(
        self,
        model: object,
        likelihood: Likelihood,
        minimum: Minimum,
        weight: FloatArray,
        own_weight: RowWeight | None,
        remedy: str,
    ) -> None:
        self.model, self.likelihood, self.minimum = model, likelihood, minimum
        self.key, self.weight, self.own_weight = likelihood.key, weight, own_weight
        self.class_codes = likelihood.class_codes
        if not minimum.converged:
            self.failure = (
                f"{type(model).__name__} did not converge: no unique maximum of the "
                f"likelihood was found in {minimum.n_iter} iterations. {remedy}"
            )

    @cached_property
    def loss(self) -> FloatArray:  # type: ignore[override]
        with np.errstate(all="ignore"):
            loss = self.likelihood.loss(self.minimum.point)
        return np.where(np.isnan(loss), np.inf, loss)

    @cached_property
    def penalty_curvature(self) -> FloatArray:
        """The Hessian of the penalty along the steps of the minimum."""
        point, steps, *_ = self.minimum
        if (penalty := self.likelihood.penalty) is None:
            return np.zeros((steps.shape[1],) * 2)
        with np.errstate(all="ignore"):
            found = differentiate(lambda t: np.array([penalty(t)]), point, steps)
        return found.curvature[0]

    @cached_property
    def edf(self) -> float:  # type: ignore[override]
        point, steps, *_ = self.minimum
        if self.likelihood.penalty is None or self.failure is not None:
            return float(steps.shape[1] + self.likelihood.count_edges(point))
        objective = self.likelihood.objective(self.weight)
        with np.errstate(all="ignore"):
            found = differentiate(objective.terms, point, steps, objective.weight)
        shrinkage = np.linalg.solve(found.curvature, self.penalty_curvature)
        return float(steps.shape[1] - np.trace(shrinkage))

    @cached_property
    def expansion(self) -> "LikelihoodExpansion":  # type: ignore[override]
        n_free = self.minimum.steps.shape[1]
        if len(self.weight) * n_free**2 > MAX_CURVATURE_SIZE:
            raise CriterionUnavailableError(
                f"a Hessian of {n_free} parameters for each of {len(self.weight):,} "
                f"rows is over the limit of {MAX_CURVATURE_SIZE:,} numbers"
            )
        return LikelihoodExpansion(self)

    def loss_without(self, row: int) -> float:
        """Return the row's loss after a refit without it; NaN if that is not finite."""
        weight = np.where(np.arange(len(self.weight)) == row, 0, self.weight)
        with np.errstate(all="ignore"):
            point = self.likelihood.maximize(weight, self.minimum.point).point
            loss = float(self.likelihood.loss(point)[row])
        return loss if np.isfinite(loss) else np.nan

    def to_estimator(self) -> object:
        vars(self.model).update(edf_=self.edf, n_iter_=self.minimum.n_iter)
        return self.model

    def expected_weight(
        self, weight: RowWeight, predictor: FloatArray | None = None
    ) -> FloatArray:
        if not weight.functions:
            return weight.values
        by_row = None if predictor is None else self.expansion.parameters(predictor)
        return self.likelihood.expected_weight(weight, self.minimum.point, by_row)

    def respond(self, method: str, predictor: FloatArray) -> np.ndarray:
        if method == "score_samples":
            return -self.expansion.loss_at(predictor)
        return super().respond(method, predictor)


class LikelihoodExpansion(Expansion):
    """The expansion in coordinates z of θ, in which the Hessian is the identity.

    They are 0 at the fit, and linear in θ unless `straighten` bends them.
    Parameters on a bound, and combinations that the data do not determine, are left
    out. With none left there is one z, which changes nothing.
    """

    def __init__(self, fit: LikelihoodFit) -> None:
        self._likelihood, self._loss = fit.likelihood, fit.loss
        self._point, steps, *_ = fit.minimum
        with np.errstate(all="ignore"):
            gradient, curvature = differentiate(
                fit.likelihood.loss, self._point, steps, centre=fit.loss
            )
        # A row that is held out may lie outside the support, or absurdly far away.
        unknown = ~(np.abs(curvature).max(axis=(1, 2), initial=0) + fit.loss < 1e30)
        gradient[unknown] = curvature[unknown] = 0
        hessian = np.einsum("i,ikl->kl", fit.weight, curvature)
        root = inverse_root(hessian + fit.weight.sum() * fit.penalty_curvature)
        self._basis = representable(self._point, steps) @ root
        self.gradient = gradient @ root
        curvature = np.einsum("ikl,ka,lb->iab", curvature, root, root, optimize=True)
        self.curvature, self._turn = straighten(self.gradient, curvature, fit.weight)
        # A steep tail can rest on one row; only a refit shows how far it falls back.
        self._least = np.full(len(fit.weight), -np.inf)
        if fit.key.kind == "continuous":
            for row in dominant_rows(curvature, fit.weight):
                self._least[row] = fit.loss_without(row)
        n_edges = fit.likelihood.count_edges(self._point)
        self._edge_gain = n_edges * fit.weight / fit.weight.sum()
        self.predictor = np.zeros_like(self.gradient)
        self.influence = np.broadcast_to(np.eye(root.shape[1]), self.curvature.shape)

    def parameters(self, predictor: FloatArray) -> FloatArray:
        """Return each row's θ, kept within the bounds: shape (n_parameters, n)."""
        theta = self._point + (predictor - self._swerve(predictor)) @ self._basis.T
        return np.clip(theta, self._likelihood.lower, self._likelihood.upper).T

    def _swerve(self, predictor: FloatArray) -> FloatArray:
        if self._turn is None:
            return np.zeros_like(predictor)
        return (
            np.tensordot(predictor[:, :, None] * predictor[:, None], self._turn, 2) / 2
        )

    def loss_at(self, predictor: FloatArray) -> FloatArray:
        linear = np.einsum("ik,ik->i", self.gradient, predictor)
        bend = np.einsum("ik,ikl,il->i", predictor, self.curvature, predictor) / 2
        with np.errstate(all="ignore"):
            exact = self._likelihood.loss_by_row(
                self.parameters(predictor), np.abs(bend)
            )
        # The quadratic stands in where a step carries the support past an extreme row,
        # and where the curve turns too sharply for its second order to describe it.
        swerve, step = np.linalg.norm([self._swerve(predictor), predictor], axis=2)
        is_known = np.isfinite(exact) & (swerve <= step / 2)
        loss = np.where(is_known, exact, self._loss + linear + bend)
        # A long step uphill can cross a ridge of the row's loss; a refit would not.
        floor = np.fmax(self._loss + linear / 2, self._least)
        return np.where(linear > 0, np.maximum(loss, floor), loss) + self._edge_gain

    def whitened(self, rows: IntArray | slice) -> FloatArray:
        return self.influence[rows]

    def response(self, force: FloatArray) -> FloatArray:
        return np.broadcast_to(force.sum(axis=0), force.shape)
