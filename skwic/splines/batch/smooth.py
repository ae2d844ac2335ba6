"""`smooth_batch`: check the call, hand out the chunks, and collect them."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from skwic._typing import Data, Weight, WeightCallable
from skwic.splines.batch.chunk import STATUSES, ChunkResult, blank_columns, smooth_chunk
from skwic.splines.batch.curves import Curves
from skwic.splines.batch.points import check_on_sample
from skwic.splines.batch.result import BatchResult
from skwic.splines.batch.settings import (
    Settings,
    check_candidates,
    check_functions,
    check_model,
)
from skwic.splines.batch.sources import ListSource, TableSource, open_source
from skwic.splines.smoothing import is_spectral
from skwic.weights import on_clock_of

# Points in a chunk, where series are fitted by a decomposition and by Newton's method.
# The first is past the 4 MB from which NumPy asks for large pages. They do not depend
# on n_jobs, so neither does the rounding of the results.
_SPECTRAL_CHUNK, _NEWTON_CHUNK = 5 * 2**17, 2**15
_CHUNKS_PER_WORKER = 4


def smooth_batch(
    x: Data,
    Y: Data,
    *,
    alpha: Any = "auto",
    n_basis: Any = "auto",
    degree: int = 3,
    penalty_order: int = 2,
    family: Any = "gaussian",
    period: Any = None,
    extrapolation: str = "constant",
    max_gap: Any = None,
    weight_function: WeightCallable | None = None,
    sample_weight: Weight = None,
    criterion: str = "auto",
    out: Any = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> BatchResult:
    """Fit a P-spline to each of many series, each with its own penalty and basis size.

    A series gets what `PSplineRegressor` would give its observed points alone: the
    minimum of ``Σ vᵢ lossᵢ / Σv + α ‖Dβ‖² / 2`` at the α that the criterion prefers. A
    series that cannot be fitted gets a status, and has no effect on the others.

    Parameters
    ----------
    x : array-like of shape (n_points,), or one array per series
        Numbers or dates, in any order and with any repeats.
    Y : array-like of shape (n_series, n_points), or list of array-like
        NaN marks a gap. A table is read in chunks, so it may be a memory map.
    alpha : "auto", float or sequence of float, default="auto"
        The penalty, or a grid to choose from. A larger one gives a smoother curve.
    n_basis : "auto", int or sequence of int, default="auto"
        The number of B-splines, or a grid to choose from. "auto" grows from 20 as far
        as each series needs, and is 20 if `alpha` is given.
    degree : int, default=3
        The degree of the B-splines.
    penalty_order : int, default=2
        The order of the differences D.
    family : {"gaussian", "poisson", "gamma", "binomial"}, default="gaussian"
        The likelihood, with an identity, log, log or logit link. Binomial y is 0 or 1.
    period : float or timedelta, default=None
        Makes each curve repeat with this period.
    extrapolation : {"constant", "linear"}, default="constant"
        How a curve continues before its first observed point and after its last.
    max_gap : float or timedelta, default=None
        A gap stays NaN if the observed points on its two sides, or the one point and
        the end of x, are further apart than this.
    weight_function : callable, default=None
        ``w(X, y)``, where X holds x as its one column.
    sample_weight : array-like of shape (n_points,) or like Y, or callable, default=None
        Multiplies `weight_function`. A point of zero weight is a gap.
    criterion : str, default="auto"
        "ic_corrected" (which "auto" is), "ic", "ic_tilde", "loo", "aic" or "bic".
    out : array of floats with the shape of Y, default=None
        Where to write the curves, such as a memory map.
    n_jobs : int, default=None
        The number of joblib workers. Each receives one chunk of series at a time.
    progress : bool, default=False
        Whether to show a progress bar, which needs ``skwic[progress]``.

    Returns
    -------
    result : BatchResult
        `fitted`, `alpha`, `n_basis`, `edf`, `ic` and `status`, and a `predict` method.

    Examples
    --------
    >>> import numpy as np
    >>> from skwic import smooth_batch
    >>> x = np.linspace(0, 1, 200)
    >>> truth = np.sin(2 * np.pi * np.array([[1], [4]]) * x)
    >>> Y = truth + np.random.default_rng(0).normal(0, 0.1, truth.shape)
    >>> Y[0, 90:100] = np.nan
    >>> result = smooth_batch(x, Y)
    >>> bool(np.abs(result.fitted - truth).mean() < 0.03)
    True
    >>> bool(result.edf[0] < result.edf[1])
    True
    """
    shape = {"degree": degree, "penalty_order": penalty_order}
    settings = Settings(
        *check_candidates(
            alpha,
            n_basis,
            periodic=period is not None,
            extrapolation=extrapolation,
            **shape,
        ),
        *check_model(family, criterion),
        period,
        max_gap,
        check_functions(weight_function, sample_weight),
    )
    source = open_source(x, Y, None if callable(sample_weight) else sample_weight, out)
    # Chunks hold dates without their zone or period, which thresholds depend on.
    given = x if isinstance(source, ListSource) or hasattr(x, "schema") else [x]
    functions = {name: on_clock_of(given, f) for name, f in settings.functions.items()}
    results = _smooth_chunks(source, settings._replace(functions=functions), n_jobs)
    if progress:
        results = _with_progress(results, source.n_series)
    columns, curves = blank_columns(source.n_series), []
    for result in results:
        source.store(result.curves.rows, result.fitted)
        curves.append(result.curves)
        for name, values in result.columns.items():
            columns[name][result.curves.rows] = values
    columns["status"] = STATUSES[columns["status"]]
    return _labelled(Y, source.fitted, columns, curves, out is None)


def _smooth_chunks(
    source: TableSource | ListSource, settings: Settings, n_jobs: int | None
) -> Iterator[ChunkResult]:
    # Decompositions release the interpreter lock; Newton fits are scored in Python.
    is_fast = is_spectral(settings.family, settings.criterion)
    chunks = source.chunks(_SPECTRAL_CHUNK if is_fast else _NEWTON_CHUNK)
    if (first := next(chunks, None)) is None:
        return
    check_on_sample(first, settings.functions)
    chunks = chain([first], chunks)
    n_workers = effective_n_jobs(n_jobs)
    # In waves, so that results cannot pile up in memory faster than they are written.
    size = 1 if n_workers == 1 else _CHUNKS_PER_WORKER * n_workers
    with Parallel(n_jobs, prefer="threads" if is_fast else "processes") as parallel:
        while wave := list(islice(chunks, size)):
            yield from parallel(
                delayed(smooth_chunk)(chunk, settings) for chunk in wave
            )


def _with_progress(
    results: Iterator[ChunkResult], n_series: int
) -> Iterator[ChunkResult]:
    try:
        from rich.progress import Progress
    except ImportError as error:
        raise ImportError(
            "progress=True needs rich. Install it with: pip install 'skwic[progress]'"
        ) from error
    with Progress() as bar:
        task = bar.add_task(f"Smoothing {n_series} series", total=n_series)
        for result in results:
            bar.advance(task, len(result.fitted))
            yield result


def _labelled(
    Y: Data, fitted: Any, columns: dict[str, Any], curves: list[Curves], is_new: bool
) -> BatchResult:
    """Return the result, with the labels of a pandas or polars frame."""
    if not hasattr(Y, "columns") or not isinstance(fitted, np.ndarray):
        return BatchResult(fitted, **columns, _curves=curves)
    if not hasattr(Y, "index"):
        fitted = type(Y)(fitted, schema=Y.columns, orient="row") if is_new else fitted
        return BatchResult(fitted, **columns, _curves=curves)
    if is_new:
        fitted = type(Y)(fitted, index=Y.index, columns=Y.columns, copy=False)
    table = type(Y)(columns, index=Y.index)
    return BatchResult(fitted, **dict(table.items()), _curves=curves, _frame=type(Y))
