"""Rows that share noise with their neighbours are left out in blocks.

Repeated measurements, panels and overlapping horizons all flatter a criterion that
leaves out one row at a time, since the rows next to it give its noise away.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold

from skwic._typing import Data, FloatArray, IntArray
from skwic._validation import take_column
from skwic.dependence import Places, centred, find_noise, looks_serial
from skwic.dependence.units import LEAST_BLOCKS, SPANS
from skwic.exceptions import CriterionUnavailableError
from skwic.fit import Fit
from skwic.search.arguments import Arguments

# Blocks are noisier than rows, so they must raise the optimism this many times.
_MATERIAL = 1.5


class Blocks(NamedTuple):
    """Each row's block, and what was found, for ``criterion_reason_``."""

    codes: IntArray
    finding: str


def find_blocks(fit: Fit, arguments: Arguments, cv: Any = None) -> Blocks | None:
    """Return blocks of neighbours, if a fit shows that they are needed.

    A splitter `cv` that keeps the order supplies them; one that shuffles says that the
    order means nothing.
    """
    is_ordered = type(cv) in (KFold, StratifiedKFold) and not cv.shuffle
    is_open = is_ordered or cv is None or isinstance(cv, int | np.integer)
    is_stated = arguments.groups is not None or arguments.weight_kind == "frequency"
    if is_stated or not is_open:
        return None
    try:
        if not (memory := _memory(fit, arguments.X)):
            return None
        codes = _cut(fit.predictor, SPANS * memory)
        if (
            not fit.group_excess(replace(arguments.focus_for(fit), groups=codes))
            > _MATERIAL
        ):
            return None
    except CriterionUnavailableError:
        return None
    units = f"blocks of about {len(codes) // (codes[-1] + 1)} rows"
    if is_ordered:
        for fold, (_, test) in enumerate(cv.split(codes, arguments.y)):
            codes[test] = fold
        units = "the folds of cv"
    finding = f"neighbouring rows share noise over about {memory:.0f} rows"
    return Blocks(codes, f"{finding}, so {units} are left out")


def _memory(fit: Fit, X: Data) -> float:
    """Return over how many rows the noise is shared; 0 if it is not."""
    if (residual := fit.ordered_residual()) is None:
        return 0.0
    places = Places.of_rows([residual], fit.weight > 0)
    residual = centred(residual, places.present)
    predictor = fit.predictor.reshape(len(residual), -1)[:, 0]
    fitted = places.total(predictor) / places.count
    fitted = fitted - fitted.mean()
    # A fit hides shared noise only as far as it is itself alike in neighbours.
    hidden = fit.edf * min(
        abs(fitted[1:] @ fitted[:-1]) / (fitted @ fitted + 1e-300) * 2, 1
    )
    is_serial = looks_serial(residual[None], places, hidden)
    if is_serial and not (noise := find_noise(residual[None], places)).is_white:
        return noise.memory.item()
    # Where neighbours have like columns, the fit takes their shared noise for signal.
    is_suspect = is_serial and looks_serial(residual[None], places, hidden, 3.0)
    if not (is_suspect or fit.edf >= 10):
        return 0.0
    memory = _likeness(fitted)
    can_absorb_all = 2 * fit.edf * memory > places.length and _is_dense(X, fit.edf)
    return memory if is_suspect or can_absorb_all else 0.0


def _likeness(values: FloatArray) -> float:
    """Return the sum of centred values' correlations; 0 if they are weak or a trend."""
    square, total = values @ values + 1e-300, 1.0
    for lag in range(1, min(len(values) // 16, 256)):
        if (correlation := values[lag:] @ values[:-lag] / square) < 0.1:
            return total if total > 2 else 0.0
        total += 2 * correlation
    return 0.0


def _is_dense(X: Data, edf: float) -> bool:
    """Return whether a fit rests on measurements, which new subjects will not repeat.

    Indicators and local bases are alike in neighbours too, but new rows share them.
    """
    shape: Any = getattr(X, "shape", ())
    if len(shape) != 2 or 4 * shape[1] < edf or hasattr(X, "nnz"):
        return False
    columns = (
        np.asarray(take_column(X, j)) for j in range(0, shape[1], -(-shape[1] // 20))
    )
    shares = [
        np.unique(column, return_counts=True)[1].max() / shape[0]
        if column.dtype.kind in "fiu"
        else 1.0
        for column in columns
    ]
    return bool(np.median(shares) < 0.5)


def _cut(predictor: FloatArray, length: float) -> IntArray:
    """Cut near each multiple of `length`, where neighbours differ most."""
    n_rows = len(predictor)
    step = max(int(min(length, n_rows / LEAST_BLOCKS)), 2)
    jumps = np.abs(np.diff(predictor.reshape(n_rows, -1), axis=0)).sum(axis=1)
    offsets = np.arange(-(step // 4), step // 4 + 1)
    near = np.arange(step, n_rows - step // 2, step)[:, None] + offsets
    starts = near[np.arange(len(near)), jumps[near - 1].argmax(axis=1)]
    return np.searchsorted(starts, np.arange(n_rows), "right")
