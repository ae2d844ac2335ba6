"""One quantile or several, as estimators take and score them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.metrics import d2_pinball_score

from skwic._typing import Data, FloatArray, Weight
from skwic._validation import check_number
from skwic.fit import LossKey
from skwic.fit.row_weight import bind_weight


def check_quantiles(quantile: Any) -> list[float]:
    """Return the levels, each strictly between 0 and 1, in the order given."""
    given = quantile if is_several(quantile) else [quantile]
    levels = [check_number(level, "quantile", 0, 1, strict=True) for level in given]
    if not levels or len(set(levels)) < len(levels):
        raise ValueError(f"quantile must list each level once; got {quantile!r}.")
    return levels


def is_several(quantile: Any) -> bool:
    """Return whether predictions have a column for each level."""
    return np.iterable(quantile) and not isinstance(quantile, str)


def quantile_key(quantile: Any) -> LossKey | None:
    """Return what the loss measures; None if `quantile` is not valid."""
    try:
        levels = check_quantiles(quantile)
    except ValueError:
        return None
    return LossKey("quantile", tuple(levels) if is_several(quantile) else levels[0])


def crossing_order(values: FloatArray, levels: Sequence[float]) -> np.ndarray:
    """Return for each level the column of `values` (n, k) that `rearrange` takes."""
    return values.argsort(axis=1, kind="stable")[:, np.argsort(np.argsort(levels))]


def rearrange(values: FloatArray, levels: Sequence[float]) -> FloatArray:
    """Sort each row as the levels are sorted, which never raises their check loss."""
    return np.take_along_axis(values, crossing_order(values, levels), 1)


def explained_share(model: Any, X: Data, y: Data, sample_weight: Weight) -> float:
    """Return the mean over a model's quantiles of their D²."""
    weight = None if sample_weight is None else bind_weight(sample_weight, X, y).values
    levels = check_quantiles(model.quantile)
    pairs = zip(model.predict(X).reshape(-1, len(levels)).T, levels, strict=True)
    scores = [d2_pinball_score(y, p, sample_weight=weight, alpha=q) for p, q in pairs]
    return float(np.mean(scores))
