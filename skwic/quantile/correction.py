"""The corrected criterion of a quantile fit.

Two estimates of the loss on new rows are blended. The direct one adds the expected
optimism to the training loss. It assumes little, but it is fooled in the very samples
where a fit has chased noise, since their training loss is low. The other asks how far
the fit lies from a steadier pilot estimate, and so sees that noise as error.
"""

from math import inf, log

import numpy as np

from skwic._typing import FloatArray
from skwic.fit.focus import CriterionValue, Focus
from skwic.quantile.check_fit import CheckLossFit
from skwic.quantile.loss import coefficient_price, excess_check_loss
from skwic.quantile.proper import mean_weight, weighted_losses
from skwic.quantile.vertex import Vertex

_SMALL_GROUP = 0.02


def corrected(fit: CheckLossFit, vertex: Vertex, focus: Focus) -> CriterionValue:
    """Estimate twice the weighted check loss of new rows."""
    losses = weighted_losses(vertex, focus, vertex.residual)
    training = float(losses.sum())
    if focus.groups is None or has_small_groups(focus):
        value = _blend(vertex, focus, training)
    else:
        residual = vertex.leave_out(focus.groups)
        losses = weighted_losses(vertex, focus, residual)
        value = float(losses.sum())
    return record_losses(fit, focus, training, value, losses, vertex.sample.resolution)


def record_losses(
    fit: CheckLossFit,
    focus: Focus,
    training: float,
    value: float,
    losses: FloatArray,
    resolution: float,
) -> CriterionValue:
    """Return the record of a check loss `value`, built on these weighted `losses`."""
    # AIC charges 2 for what one coefficient adds to log(value) under a normal law.
    price = coefficient_price(fit.quantile, focus.total_weight / focus.unit)
    floor = resolution * focus.total_weight + 1e-300
    deviance = 2 * log(value + floor) / price
    np.divide(losses, focus.weight, out=losses, where=focus.weight > 0)
    error = focus.spread(losses)
    return focus.record(2 * training, 2 * value, fit.edf, error, deviance)


def has_small_groups(focus: Focus) -> bool:
    """Return whether each group weighs so little that its first-order pull suffices."""
    if focus.groups is None:
        return False
    weight = focus.fit_weight
    return bool(np.bincount(focus.groups, weight).max() < _SMALL_GROUP * weight.sum())


def group_excess(vertex: Vertex, focus: Focus) -> float:
    """Return the optimism by groups over that by rows, to first order."""
    assert focus.groups is not None
    gain, force = (w * vertex.dual for w in (focus.weight[vertex.rows], vertex.weight))
    by_group = gain @ vertex.group_response(force, focus.groups[vertex.rows])
    return float(by_group / ((gain * force) @ vertex.influence or 1.0))


def _blend(vertex: Vertex, focus: Focus, training: float) -> float:
    """Return the direct estimate, moved towards the pilot's."""
    weight, pilot = vertex.weight, vertex.sample.pilot
    if vertex.size >= len(weight) or not training < inf:
        return inf
    total = float(weight.sum())
    # The floor leaves a penalty to choose by among fits that have no error.
    mean_loss = (
        float(weight @ vertex.loss[vertex.rows]) / total + vertex.sample.resolution
    )
    sparsity = pilot.relative_sparsity * mean_loss
    slope = _loss_slope(vertex, focus, sparsity, weight)
    # To first order the optimism is tr R⁻¹K, but its sparsity is as much too small as
    # the training loss is. The share of rows used up accounts for that at the median;
    # in a tail, or near interpolation, the loss shrinks faster.
    used = vertex.size / len(weight)
    sparsity /= 1 - used
    growth = sparsity / mean_loss * _trace(vertex, weight, weight) / total
    growth *= max(abs(2 * vertex.quantile - 1), used**2)
    optimism = sparsity * _trace(vertex, weight, slope) * (1 + growth / 2)
    if focus.groups is not None:
        # The pilot takes the rows to be independent.
        return training + optimism * group_excess(vertex, focus)
    direct = training + optimism
    if not (pilot.trust and 0 < direct < inf):
        return direct
    return direct * (_pilot_risk(vertex, focus, slope) / direct) ** pilot.trust


def _trace(vertex: Vertex, weight: FloatArray, slope: FloatArray) -> float:
    """Return Σ slope v ψ² x′G⁻¹x, with ψ² averaged first: a tail has few rows."""
    both = slope * weight
    if not (total := float(both.sum())):
        return 0.0
    return float(both @ vertex.influence) * (float(both @ vertex.squared_dual) / total)


def _loss_slope(
    vertex: Vertex, focus: Focus, sparsity: float, weight: FloatArray
) -> FloatArray:
    """Return the weight by which each fitted row's loss changes with its fit."""
    if not focus.is_proper_in_y:
        return focus.weight[vertex.rows]
    # The weight at the fit, averaged over its sampling error, which smooths any step.
    unit = weight @ weight / weight.sum()
    variance = vertex.quantile * (1 - vertex.quantile) * unit * vertex.influence
    reach = np.zeros(len(vertex.target))
    reach[vertex.rows] = sparsity * np.sqrt(3 * variance)
    predictor = vertex.predictor
    return mean_weight(vertex, focus, predictor - reach, predictor + reach)[vertex.rows]


def _pilot_risk(vertex: Vertex, focus: Focus, slope: FloatArray) -> float:
    """Return the loss that the fit would have on new rows if the pilot were right."""
    pilot = vertex.sample.pilot
    residual = vertex.residual.copy()
    miss = pilot.residual - residual[vertex.rows]
    residual[vertex.rows] = pilot.residual
    least = float(weighted_losses(vertex, focus, residual).sum()) * pilot.inflation
    excess = slope @ excess_check_loss(miss, vertex.quantile, pilot.sparsity)
    return least + float(excess) + vertex.sample.resolution * focus.total_weight
