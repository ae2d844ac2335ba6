"""Keep rows that a model cannot tell apart tied in its leave-out predictions."""

import numpy as np

from skwic._typing import FloatArray

# Predictors that differ by this share of the largest differ by rounding alone.
_ROUNDING = 1e-14


def keep_ties(fitted: FloatArray, left_out: FloatArray) -> FloatArray:
    """Return `left_out`, with one value for rows that share a `fitted` predictor.

    Leaving a row out moves it away from its own outcome, and rounding may move it
    either way. Among rows that any one model would tie, that alone would decide a
    ranking metric. Rows stay apart only where they have moved past other rows, since
    that is how an overfitted order shows.
    """
    own, moved = (part.reshape(len(fitted), -1) for part in (fitted, left_out))
    # One step omits how two left-out rows interact, about one part in n of a move.
    resolution = 2 * np.quantile(np.abs(moved - own), 0.9) / len(own)
    moved = np.column_stack([_merge(column, resolution) for column in moved.T])
    left_out = moved.reshape(left_out.shape)
    # An irrational mix of a vector's entries tells unequal vectors apart.
    level = own @ np.sqrt(np.arange(2, own.shape[1] + 2))
    order = np.argsort(level)
    is_new = np.diff(level[order], prepend=-np.inf) > _ROUNDING * np.abs(level).max()
    if is_new.all():
        return left_out
    tie = np.empty(len(order), np.intp)
    tie[order] = is_new.cumsum() - 1
    is_whole = np.zeros(is_new.sum(), bool)
    for column in moved.T:
        ranked = tie[np.argsort(column)]
        is_whole |= np.bincount(ranked[np.diff(ranked, prepend=-1) != 0]) == 1
    mean = np.add.reduceat(moved[order], np.flatnonzero(is_new))
    mean /= np.bincount(tie)[:, None]
    return np.where(is_whole[tie, None], mean[tie], moved).reshape(left_out.shape)


def _merge(values: FloatArray, resolution: float) -> FloatArray:
    """Give each run of values that lie within `resolution` of the next its mean."""
    order = np.argsort(values)
    run = np.append(0, np.cumsum(np.diff(values[order]) > resolution))
    merged = np.empty_like(values)
    merged[order] = (np.bincount(run, values[order]) / np.bincount(run))[run]
    return merged
