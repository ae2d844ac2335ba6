"""`smooth_batch`: check the call, hand out the chunks, and collect them."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from skwic._dates import zones_of
from skwic._typing import Data, Weight, WeightCallable
from skwic._validation import check_option
from skwic.dependence import check_autocorrelation
from skwic.families import find_family
from skwic.splines.batch.arrange import arrange, find_axis, strip_labels
from skwic.splines.batch.chunk import STATUSES, ChunkResult, blank_columns, smooth_chunk
from skwic.splines.batch.fits import Fits
from skwic.splines.batch.layouts import Labelled, Layout
from skwic.splines.batch.lazy import LazyFits, is_lazy
from skwic.splines.batch.points import check_on_sample
from skwic.splines.batch.result import BatchResult
from skwic.splines.batch.settings import (
    Settings,
    check_candidates,
    check_criterion,
    check_functions,
)
from skwic.splines.batch.sources import ListSource, TableSource, is_list_of_series
from skwic.splines.outliers import check_side
from skwic.splines.smoothing import Smoother, is_spectral
from skwic.weights import on_clock_of

# Points in a chunk, where series are fitted by a decomposition and by Newton's method.
# The first is past the 4 MB from which NumPy asks for large pages. They do not depend
# on n_jobs, so neither does the rounding of the results.
_SPECTRAL_CHUNK, _NEWTON_CHUNK = 2**20, 2**17
_CHUNKS_PER_WORKER = 4


def smooth_batch(
    x: Data,
    Y: Data,
    *,
    axis: int = -1,
    alpha: Any = "auto",
    n_basis: Any = "auto",
    degree: int = 3,
    penalty_order: int = 2,
    knots: str = "auto",
    family: Any = "gaussian",
    period: Any = None,
    season: Any = None,
    autocorrelation: float | str = "auto",
    outliers: str | None = None,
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
    x : array-like of shape (n_points,) or like Y, one array per series, or str
        Numbers or dates, in any order and with any repeats. For an xarray `DataArray`
        it may be the name of a dimension.
    Y : array-like of any shape, or list of array-like
        NaN marks a gap. An array is read in chunks, so it may be a memory map, and one
        of Dask stays lazy.
    axis : int, default=-1
        The axis of Y along which each series runs.
    alpha : "auto", float or sequence of float, default="auto"
        The penalty, or a grid to choose from. A larger one gives a smoother curve.
    n_basis : "auto", int or sequence of int, default="auto"
        The number of B-splines, or a grid to choose from. "auto" grows from 20 as far
        as each series needs, and is 20 if `alpha` is given.
    degree : int, default=3
        The degree of the B-splines.
    penalty_order : int, default=2
        The order of the differences D.
    knots : {"auto", "uniform"}, default="auto"
        "auto" puts them closer together where a skewed x has its points.
    family : {"gaussian", "poisson", "gamma", "binomial"}, default="gaussian"
        The likelihood, with an identity, log, log or logit link. Binomial y is 0 or 1.
    period : float or timedelta, default=None
        Makes each curve repeat with this period.
    season : float or timedelta, default=None
        Makes each curve a trend plus a season of this period. `alpha` and `n_basis` are
        then the trend's.
    autocorrelation : "auto" or float, default="auto"
        That of the noise at neighbouring points. A number states AR(1) noise, and 0
        independent points.
    outliers : {"both", "low", "high"}, default=None
        The side on which points that are far from the curve are left out, such as "low"
        for clouds in a vegetation index.
    extrapolation : {"constant", "auto", "linear"}, default="constant"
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
        `fitted`, `filled`, `status` and what was chosen, with `predict` and `plot`.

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
    if period is not None and season is not None:
        raise ValueError(
            "Give period for a curve that only repeats, or season for a trend plus a "
            "season, but not both."
        )
    shape = {
        "degree": degree,
        "penalty_order": penalty_order,
        "extrapolation": extrapolation,
    }
    candidates = check_candidates(alpha, n_basis, periodic=period is not None, **shape)
    smoother = Smoother(
        *candidates, check_criterion(criterion), check_autocorrelation(autocorrelation)
    )
    x, axis = find_axis(x, Y, axis)
    # Chunks hold dates without their zone or period, which thresholds depend on.
    given = x if is_list_of_series(x) or hasattr(x, "schema") else [x]
    functions = check_functions(weight_function, sample_weight)
    check_option(knots, "knots", ("auto", "uniform"))
    settings = Settings(
        smoother,
        knots,
        kind := find_family(family, without=["tweedie"]),
        period,
        season,
        check_side(outliers, kind),
        max_gap,
        {name: on_clock_of(given, function) for name, function in functions.items()},
        []
        if period is season is None
        else list({z: None for one in given for z in zones_of(one)}),
    )
    x, values, weight = strip_labels(
        x, Y, None if callable(sample_weight) else sample_weight
    )
    if is_lazy(values) and out is None:
        arrays, fits, layout = _lazily(x, values, weight, axis, settings)
    else:
        arrays, fits, layout = _at_once(
            x, values, weight, axis, settings, out, n_jobs, progress
        )
    if values is not Y:
        layout = Labelled(
            layout,
            Y.copy(deep=False, data=np.broadcast_to(np.nan, Y.shape)),
            Y.dims[axis],
        )
    return _result(arrays, fits, layout, out)


def _result(
    arrays: dict[str, Any], fits: Fits | LazyFits, layout: Layout, out: Any = None
) -> BatchResult:
    fitted = arrays.pop("fitted")
    columns = {name: layout.per_series(values) for name, values in arrays.items()}
    fitted = layout.per_point(fitted) if out is None else out
    return BatchResult(fitted, **columns, _fits=fits, _layout=layout)


def _at_once(
    x: Data,
    Y: Data,
    weight: Any,
    axis: int,
    settings: Settings,
    out: Any = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> tuple[dict[str, Any], Any, Layout]:
    source, fitted, layout = arrange(x, Y, weight, axis, out)
    results = _smooth_chunks(source, settings, n_jobs)
    if progress:
        results = _with_progress(results, source.n_series)
    columns, curves = blank_columns(source.n_series), []
    for result in results:
        source.store(fitted, result.curves.rows, result.fitted)
        curves.append(result.curves)
        for name, values in result.columns.items():
            columns[name][result.curves.rows] = values
    columns["status"] = STATUSES[columns["status"]]
    return columns | {"fitted": fitted}, Fits(source, settings, curves), layout


def _lazily(
    x: Data, Y: Any, weight: Any, axis: int, settings: Settings
) -> tuple[dict[str, Any], Any, Layout]:
    # One blank series meets the checks that would otherwise wait for a worker.
    if np.ndim(x) == 1:
        own = weight if np.ndim(weight) == 1 else None
        _at_once(x, np.full((1, Y.shape[axis]), np.nan), own, 1, settings)
    fits = LazyFits.of(partial(_smooth_block, axis, settings), x, Y, weight, axis)
    dtypes = {name: a.dtype for name, a in blank_columns(0).items()} | {
        "status": STATUSES.dtype
    }
    arrays = {name: fits.column(name, dtype) for name, dtype in dtypes.items()}
    return arrays | {"fitted": fits.at_points("fitted")}, fits, Layout()


def _smooth_block(
    axis: int, settings: Settings, x: Data, Y: Data, weight: Any
) -> BatchResult:
    return _result(*_at_once(x, Y, weight, axis, settings))


def _smooth_chunks(
    source: TableSource | ListSource, settings: Settings, n_jobs: int | None
) -> Iterator[ChunkResult]:
    is_fast = is_spectral(settings.family, settings.smoother.criterion)
    chunks = source.chunks(_SPECTRAL_CHUNK if is_fast else _NEWTON_CHUNK)
    if (first := next(chunks, None)) is None:
        return
    check_on_sample(first, settings.functions)
    chunks = chain([first], chunks)
    n_workers = effective_n_jobs(n_jobs)
    # In waves, so that results cannot pile up in memory faster than they are written.
    size = 1 if n_workers == 1 else _CHUNKS_PER_WORKER * n_workers
    # Decompositions release the interpreter lock, and Newton's loops hold it.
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
