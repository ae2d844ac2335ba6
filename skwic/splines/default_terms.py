"""The terms that a model's parameters ask for."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from skwic.splines.basis import BSplineBasis
from skwic.splines.columns import Roles, column_name
from skwic.splines.scale import UnitScale
from skwic.splines.terms import (
    CategoricalTerm,
    LinearTerm,
    MissingTerm,
    SmoothTerm,
    Term,
    interaction,
)
from skwic.splines.warp import find_warp


def default_terms(
    model: Any, columns: list[np.ndarray], bases: Sequence[BSplineBasis]
) -> list[Term]:
    """Return each column's term, the interactions, and the levels of missing values."""
    roles: Roles = model._roles
    smooth_bases, terms, missing = iter(bases), [], []
    for position, column in enumerate(columns):
        is_shrunk = position not in roles.linear
        if position in roles.categorical:
            name = column_name(model, position)
            terms.append(CategoricalTerm.of((position,), name, column, is_shrunk))
            continue
        is_known = np.isfinite(column)
        if is_known.any() and not is_known.all():
            missing.append(MissingTerm((position,), is_shrunk))
        basis = next(smooth_bases) if is_shrunk else None
        terms.append(_numeric(position, column[is_known], roles, basis, model.knots))
    products = [
        interaction(terms[j], terms[k], columns[j], columns[k]) for j, k in roles.pairs
    ]
    return [*terms, *products, *missing]


def _numeric(
    position: int,
    known: np.ndarray,
    roles: Roles,
    basis: BSplineBasis | None,
    knots: str,
) -> Any:
    values = np.unique(known) if len(known) else np.zeros(1, known.dtype)
    scale = UnitScale.of(
        values, roles.periods.get(position), roles.zones.get(position, ())
    )
    arguments, sign = ((position,), scale, len(values)), roles.signs.get(position, 0)
    if basis is None:
        return LinearTerm(*arguments, sign=sign)
    if position in roles.periods:
        basis = replace(basis, periodic=True)
    elif knots == "auto":
        basis = replace(basis, warp=find_warp(scale(values)))
    return SmoothTerm(*arguments, basis, sign)


def find_time(terms: Sequence[Term], columns: list[np.ndarray]) -> np.ndarray | None:
    """Return what orders the rows: the only column in use, or the first of dates."""
    used = {position for term in terms for position in term.columns}
    labels = {term.columns[0] for term in terms if term.levels is not None}
    for position in sorted(used - labels):
        if len(used) == 1 or columns[position].dtype.kind == "M":
            return columns[position]
    return None
