"""Frequency weights: a row stands for that many rows."""

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
from sklearn.model_selection import PredefinedSplit, check_cv

from skwic._typing import Parameters
from skwic._validation import are_whole, count_rows
from skwic.search.arguments import Arguments

# The most entries of X that repeated rows may have: 2 GB of doubles.
MAX_ENTRIES = 2**28


def check_counts(arguments: Arguments) -> bool:
    """Return whether the weights count repeats, which must then be whole numbers."""
    if arguments.weight_kind != "frequency" or arguments.sample_weight is None:
        return False
    if not are_whole(arguments.sample_weight.values):
        raise ValueError(
            "With weight_kind='frequency', sample_weight must hold whole numbers. For "
            "means over an exposure, use weight_kind='precision'."
        )
    return True


def expand(arguments: Arguments) -> Arguments:
    """Return the same data with each row written out as often as it counts."""
    if not check_counts(arguments):
        return arguments
    assert arguments.sample_weight is not None
    X, counts = arguments.X, arguments.sample_weight.values
    width = getattr(X, "nnz", prod(getattr(X, "shape", ()))) / count_rows(X)
    if counts.sum() * max(width, 1) > MAX_ENTRIES:
        raise ValueError(
            f"This search must write out the {counts.sum():,.0f} rows that the weights "
            f"count, above the limit of {MAX_ENTRIES:,} entries. Search a bare "
            "linear model under a ridge penalty, without scoring, or sample the rows."
        )

    def without_counts(params: Parameters) -> Parameters:
        return {
            name: value
            for name, value in params.items()
            if value is not counts
            and not (name.endswith("sample_weight") and np.array_equal(value, counts))
        }

    focus = arguments.score_weight
    unweighted = replace(
        arguments,
        fit_params=without_counts(arguments.fit_params),
        final_params=without_counts(arguments.final_params),
        score_params={
            name: without_counts(own)
            | ({"sample_weight": focus.values} if focus else {})
            for name, own in arguments.score_params.items()
        },
        sample_weight=None,
    )
    origin = np.arange(len(counts)).repeat(counts.round().astype(np.intp))
    return replace(unweighted.take(origin), origin=origin)


def follow_repeats(cv: Any, arguments: Arguments) -> Any:
    """Return `cv`, with any row numbers in it turned into those of the repeats."""
    names_rows = isinstance(cv, PredefinedSplit) or np.iterable(cv)
    if arguments.origin is None or not names_rows:
        return cv
    return [
        tuple(np.flatnonzero(np.isin(arguments.origin, rows)) for rows in split)
        for split in check_cv(cv).split()
    ]
