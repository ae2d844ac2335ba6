"""One candidate fitted to the data, as the criteria see it."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from skwic._typing import Data, FloatArray, IntArray
from skwic.exceptions import CriterionUnavailableError
from skwic.fit import leave_out
from skwic.fit.correction import Step, smooth_margins
from skwic.fit.expansion import Expansion
from skwic.fit.focus import CriterionValue, Focus
from skwic.fit.key import LossKey
from skwic.fit.optimism import trace
from skwic.fit.row_weight import RowWeight

# The share of the loss by which two fits may differ, and still have one score.
_SHARE_OF_LOSS = 2e-3


class Fit(ABC):
    """One candidate fitted to the data, as the criteria see it.

    A fit with an `expansion` inherits every method but `to_estimator`. Any other
    overrides those that it can serve; the rest make a search cross-validate.

    Per-row arrays cover every row that was given. A row with zero fit weight is
    held out: it has no effect on the fit, and its loss is that of a new row, which
    may be infinite. Subclasses make whatever is costly a ``cached_property``.

    Attributes
    ----------
    key : LossKey
        What the loss measures.
    weight : ndarray of shape (n_samples,)
        The fit weights, not rescaled. Fits of one path share the array.
    loss : ndarray of shape (n_samples,)
        The negative log-likelihood of each row, with its constants, or the check loss.
    edf : float
        Effective degrees of freedom, not counting a dispersion.
    n_dispersions : int
        1 if the likelihood has an estimated dispersion, else 0.
    own_weight : RowWeight or None
        The factor of `weight` that comes from the estimator's parameters.
    failure : str or None
        Why the fit cannot be trusted, with the remedy. It then cannot win a search.
    class_codes : ndarray of shape (n_samples,) or None
        Each row's class as 0, 1, ..., if the outcome is a class.
    autocorrelation : float
        That of the noise, where the fit allows for it by itself.
    tint : float
        The noise per degree of freedom then, over that of independent rows.
    """

    key: LossKey
    weight: FloatArray
    loss: FloatArray
    edf: float
    n_dispersions: int = 0
    own_weight: RowWeight | None = None
    failure: str | None = None
    class_codes: IntArray | None = None
    autocorrelation: float = 0.0
    tint: float = 1.0

    @abstractmethod
    def to_estimator(self) -> Any:
        """Return the fitted estimator, which holds no reference to this object."""

    @cached_property
    def expansion(self) -> Expansion:
        """The loss to second order about the fit."""
        raise CriterionUnavailableError(
            f"{type(self).__name__} has no likelihood over independent rows to expand"
        )

    @cached_property
    def predictor(self) -> FloatArray:
        """What each row's loss and response are functions of."""
        return self.expansion.predictor

    def respond(self, method: str, predictor: FloatArray) -> np.ndarray:
        """Return what the estimator's `method` would give at these predictors.

        `method` is a name such as ``"predict"`` or ``"predict_proba"``. A classifier's
        fit also has ``classes``.
        """
        raise CriterionUnavailableError(
            f"{type(self).__name__} has no leave-out form of {method}"
        )

    def expected_weight(
        self, weight: RowWeight, predictor: FloatArray | None = None
    ) -> FloatArray:
        """Return each row's mean weight when its outcome follows the model.

        `predictor` stands in for the fitted one; a model whose rows share one
        distribution may ignore it.
        """
        if weight.depends_on_y:
            raise CriterionUnavailableError(
                f"{type(self).__name__} has no distribution for a weight on y"
            )
        return weight.values

    def leave_out(self, focus: Focus, *, ranking: bool = False) -> FloatArray:
        """Return each row's predictor under the fit without its unit in `focus`.

        Leaving a row out also moves the mean predictor, away from the row's outcome.
        That harms no one row, but reverses the order of pooled rows under a strong
        penalty; `ranking` takes it out.
        """
        arguments = self.expansion, self.weight, focus.groups
        shift = leave_out.shift(*arguments, refine=True)
        if ranking:
            shift = shift - leave_out.shift_of_mean(*arguments, shift)
        return self.predictor + shift

    def ordered_residual(self) -> FloatArray | None:
        """Return a residual for each row, in which to look for shared noise.

        None means that there is nothing to look for.
        """
        return self.expansion.gradient.reshape(len(self.weight), -1)[:, 0]

    def leave_out_loss(self, focus: Focus) -> FloatArray:
        """Return each row's loss under the fit without its unit."""
        predictor = self.leave_out(focus)
        return leave_out.loss(self.expansion, predictor, self.weight, focus.groups)

    def group_excess(self, focus: Focus) -> float:
        """Return the rise in the loss without each group, over that without rows."""
        by_group, by_row = (
            focus.total(self.leave_out_loss(own) - self.loss)
            for own in (focus, replace(focus, groups=None))
        )
        return by_group / (abs(by_row) or 1e-300)

    def optimism(self, focus: Focus) -> float:
        """Return tr(R⁻¹K): the weighted loss that units gain by being in the fit."""
        return trace(self.expansion, self.weight, focus)

    def weighted_loss(self, focus: Focus) -> FloatArray:
        """Return each row's weighted loss, in the proper form if `focus` asks."""
        terms = focus.weight * focus.mask(self.loss)
        if focus.proper is not None:
            terms += self.expected_weight(focus.proper) - focus.weight
        return terms

    def corrected(self, focus: Focus) -> CriterionValue:
        """Return the default criterion: twice the leave-out loss, plus `charge`.

        Its first-order term is the published criterion.
        """
        step = self._step(focus)
        loss = step.loss
        if self.class_codes is not None:
            used = self.edf * focus.unit / focus.total_weight
            loss = smooth_margins(loss, self.class_codes, focus.weight, used)
        charge = 2 * self.n_dispersions + self.charge(step, focus)
        value = 2 * focus.total(loss) + charge * focus.unit
        if focus.proper is not None:
            expected = self.expected_weight(focus.proper, step.predictor)
            value += 2 * (float(expected.sum()) - focus.total_weight)
        noise = step.pearson_ratio(focus) if self.class_codes is None else 1.0
        return focus.summarize(self, value, loss, noise)

    def _step(self, focus: Focus) -> Step:
        return Step.of(self.expansion, focus)

    def charge(self, step: Step, focus: Focus) -> float:
        """Return this model's own small-sample term, in effective observations."""
        return 0.0

    def deviance(self, value: float, focus: Focus) -> float:
        """Return a criterion's `value` on the scale of a likelihood ratio."""
        return value / focus.unit

    def penalized(self, penalty: float, focus: Focus) -> CriterionValue:
        """Return the training loss, plus `penalty` on the scale of a deviance."""
        training = 2 * focus.total(self._loss_of_observations(focus))
        value = training + penalty
        return focus.record(training, value, self.edf, focus.spread(self.loss), value)

    def _loss_of_observations(self, focus: Focus) -> FloatArray:
        """Return `loss`, with the constants that suit rows that are means."""
        return self.loss

    def interpret(self, criterion: Any) -> Any:
        """Return the criterion that serves where a user asks for this one."""
        return "ic_corrected" if criterion == "auto" else criterion

    @property
    def tolerance(self) -> float:
        """The share of the loss that is immaterial; one row's worth always is."""
        return _SHARE_OF_LOSS + 1 / np.count_nonzero(self.weight)

    def is_tied_with(self, estimator: Any, X: Data) -> bool:
        """Return whether an estimator with other predictions is a minimum as well."""
        return False
