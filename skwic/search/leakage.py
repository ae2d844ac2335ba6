"""Test that a Pipeline's steps do not flatter the rows that they were fitted to.

Leaving a row out of the last step does not undo what the earlier steps learned from
it. They may have read its y, or bent towards its X, as PCA does on wide data.
"""

from collections.abc import Iterator
from math import sqrt
from pickle import PicklingError
from typing import Any

import joblib
import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing

from skwic._typing import FloatArray, IntArray
from skwic._validation import count_rows
from skwic.exceptions import CriterionUnavailableError
from skwic.fit import Fit
from skwic.search.arguments import Arguments
from skwic.search.pipelines import (
    LEARNS_FROM_Y,
    Prefix,
    apply_prefix,
    fit_steps,
    is_pipeline,
    replace_final,
)
from skwic.search.plan import Branch
from skwic.search.steps import is_stock, list_transformers, treats_rows_alike

_N_FOLDS = 5
# A step flatters fewer rows more, so a small sample that passes clears the whole.
_SAMPLE_SHARE, _LEAST_SAMPLE = 1 / 25, 200


def check_steps(branch: Branch, fitted: Any, arguments: Arguments) -> None:
    """Refuse the one candidate of `branch` if its `fitted` steps flatter its score."""
    if not is_pipeline(fitted):
        return
    n_samples = count_rows(arguments.X)
    steps = list_transformers(replace_final(fitted, "passthrough"))
    unknown = [step for step in steps if not treats_rows_alike(step, n_samples)]
    if not unknown or arguments.y is None:
        return
    is_foreign = not all(map(is_stock, unknown))
    size = max(int(_SAMPLE_SHARE * n_samples), _LEAST_SAMPLE)
    if 4 * size <= n_samples:
        rows = np.sort(np.random.default_rng(0).choice(n_samples, size, replace=False))
        # Whatever goes wrong on a sample, all the rows decide.
        if _find_fault(branch, arguments.take(rows), is_foreign) is None:
            return
    if fault := _find_fault(branch, arguments, is_foreign):
        raise CriterionUnavailableError(fault)


def _find_fault(branch: Branch, arguments: Arguments, is_foreign: bool) -> str | None:
    trial = _Trial(branch, arguments)
    try:
        seen = trial.fit_steps(arguments)
        if is_foreign and trial.depends_on_y(seen):
            return LEARNS_FROM_Y
        if trial.flatters(seen):
            return (
                "a step of the Pipeline suits the rows that it was fitted to better "
                "than new ones, and one fit cannot see by how much"
            )
    except PicklingError:
        return "a step of the Pipeline cannot be pickled, to see if it learns from y"
    except Exception as error:
        return f"the Pipeline fails when some rows are held out, with {error!r}"
    return None


class _Trial:
    """Refits of one candidate, with its steps' random draws held still."""

    def __init__(self, branch: Branch, arguments: Arguments) -> None:
        self.arguments, (self.path,) = arguments, branch.paths
        self.pipeline = clone(branch.estimator)
        for step in list_transformers(self.pipeline):
            if getattr(step, "random_state", 0) is None:
                step.random_state = 0

    def fit_steps(self, arguments: Arguments, y: Any = None) -> Prefix:
        y = arguments.y if y is None else y
        params = arguments.params_for(self.pipeline)
        return fit_steps(self.pipeline, arguments.X, y, params)

    def depends_on_y(self, seen: Prefix) -> bool:
        """Return whether a resampled y changes what the steps keep or hand on."""
        y = self.arguments.y
        rows = np.random.default_rng(0).integers(count_rows(y), size=count_rows(y))
        other = _safe_indexing(y, rows)
        if hasattr(y, "iloc"):
            other = other.set_axis(y.index)
        return _digest(self.fit_steps(self.arguments, other)) != _digest(seen)

    def flatters(self, seen: Prefix) -> bool:
        """Return whether rows lose over a standard error when the steps miss them.

        The last step misses them on both sides, so the steps alone make the
        difference. Folds are added only while the answer is in doubt.
        """
        gaps, losses, weights = np.empty((3, 0))
        for held_out in self._folds():
            (kept,) = np.nonzero(~held_out)
            unseen = self.fit_steps(self.arguments.take(kept))
            inside = self._fit_last(seen.X, seen, held_out)
            X = apply_prefix(unseen.pipeline, self.arguments.X)
            outside = self._fit_last(X, seen, held_out)
            weight = self._criterion_weight(inside)
            rows = held_out & (weight > 0)
            gaps = np.append(gaps, outside.loss[rows] - inside.loss[rows])
            losses = np.append(losses, inside.loss[rows])
            weights = np.append(weights, weight[rows])
            if len(gaps) > 1:
                tolerance = _error(losses, weights) * sqrt(len(gaps) / len(held_out))
                excess = np.average(gaps, weights=weights) - tolerance
                if not abs(excess) < 2 * _error(gaps, weights):
                    break
        return not excess <= 0

    def _folds(self) -> Iterator[np.ndarray]:
        units: IntArray | None = self.arguments.group_codes
        if units is None:
            units = np.arange(count_rows(self.arguments.X))
        fold = np.random.default_rng(0).permutation(units.max() + 1)[units] % _N_FOLDS
        return (fold == k for k in np.unique(fold))

    def _fit_last(self, X: Any, seen: Prefix, held_out: np.ndarray) -> Fit:
        weight = seen.fit_params.get("sample_weight", 1.0) * ~held_out
        params = seen.fit_params | {"sample_weight": weight}
        return self.path.fit_first(X, self.arguments.y, params)

    def _criterion_weight(self, fit: Fit) -> FloatArray:
        arguments = self.arguments
        if fit.own_weight or arguments.sample_weight or arguments.score_weight:
            return arguments.focus_for(fit).weight
        # Not the fit's weights, which leave the held-out rows out.
        return np.ones(len(fit.weight))


def _error(values: FloatArray, weight: FloatArray) -> float:
    """Return the standard error of a weighted mean."""
    deviation = weight * (values - np.average(values, weights=weight))
    return sqrt(deviation @ deviation) / weight.sum()


def _digest(prefix: Prefix) -> str:
    """Hash the steps' output and all that they hold beyond their parameters."""
    states = []
    for step in list_transformers(prefix.pipeline):
        given = step.get_params(deep=False)
        states.append({k: v for k, v in vars(step).items() if v is not given.get(k)})
    return joblib.hash((prefix.X, states))
