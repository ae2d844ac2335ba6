"""The tables of a fitted additive model."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from skwic._summary import ModelSummary, coefficient_table, column_names
from skwic.splines.evidence import TermTests
from skwic.splines.function import AdditiveFunction, Effect
from skwic.splines.labels import name_levels
from skwic.splines.path import SplinePath
from skwic.splines.row_dependence import Clustered
from skwic.splines.stack import FunctionStack
from skwic.splines.terms import LinearTerm, MissingTerm, SmoothTerm, TensorTerm, Term


class Inference(NamedTuple):
    """What a summary needs of one fit, beside its function."""

    tests: TermTests
    n_residuals: float
    n_rows: int
    note: str


def describe_rows(path: SplinePath, fit: Any, has_spread: bool) -> str:
    """Return what the errors allow for."""
    allowed = ["noise that changes with the columns"] * has_spread
    if isinstance(dependence := path.dependence, Clustered):
        allowed.append(f"dependence within {dependence.groups.max() + 1} groups")
    elif dependence is not None:
        allowed.append(
            f"a correlation of {path.autocorrelation:.2f} between neighbours"
        )
    note = f"Errors allow for {' and for '.join(allowed)}."
    note = note if allowed else "Errors take the rows to be independent."
    if fit.class_codes is not None and np.median(np.abs(fit.predictor)) > 15:
        note += " The classes are all but separated, so odds ratios mean little."
    return note


def summarize(model: Any, level: float, ratio: str | None) -> ModelSummary:
    """Return a model's terms and coefficients; `ratio` names the exp of those."""
    function, names = model.function_, column_names(model)
    is_stack, is_list = (
        isinstance(function, FunctionStack),
        isinstance(model._inference, list),
    )
    functions = function.functions if is_stack else [function]
    prefixes = [f"{name}: " for name in function.names] if is_stack else [""]
    fits = model._inference if is_list else [model._inference]
    edfs = model.term_edf_.reshape(len(model._effects), -1).T
    terms = [
        (prefix * is_list + name, _kind(own, effect), edf, _p_value(own, effect, fit))
        for prefix, own, fit, column in zip(
            prefixes, functions, fits, edfs, strict=False
        )
        for name, effect, edf in zip(
            model.term_names_, model._effects, column, strict=True
        )
    ]
    rows = [
        (prefix + name, estimate, variance, fits[k * is_list].n_residuals)
        for k, (prefix, own) in enumerate(zip(prefixes, functions, strict=True))
        for name, estimate, variance in _coefficients(own, names)
    ]
    labels, values, variances, freedom = zip(*rows, strict=True)
    keys = "name", "kind", "edf", "p_value"
    title = (
        f"{type(model).__name__}, {fits[0].n_rows} rows, {np.sum(model.edf_):.1f} edf"
    )
    notes = [
        "The intercept is the mean predictor. Levels are compared with the first.",
        fits[0].note,
    ]
    return ModelSummary.of(
        title,
        coefficient_table(labels, values, variances, freedom, level, ratio),
        dict(zip(keys, map(np.array, zip(*terms, strict=True)), strict=True)),
        notes,
    )


def _p_value(function: AdditiveFunction, effect: Effect, fit: Inference) -> float:
    members = [j for j in function.members(effect) if not function.terms[j].is_constant]
    return (
        fit.tests.p_value(function.terms, members, fit.n_residuals)
        if members
        else np.nan
    )


def _kind(function: AdditiveFunction, effect: Effect) -> str:
    if not (members := function.members(effect)):
        return "unused"
    term = function.terms[members[0]]
    if isinstance(term, TensorTerm):
        return (
            "surface"
            if term.left.levels is term.right.levels is None
            else "curve per level"
        )
    if isinstance(term, LinearTerm):
        return (
            "line" if _is_line(term) else "periodic" if term.basis.periodic else "curve"
        )
    if term.is_random:
        return "missing or not" if isinstance(term, MissingTerm) else "shrunken levels"
    return type(term).__name__ if term.levels is None else "levels"


def _is_line(term: Term) -> bool:
    if not isinstance(term, SmoothTerm):
        return isinstance(term, LinearTerm)
    return term.can_vanish and term.n_values == 2 and term.basis.nullity == 2


def _coefficients(
    function: AdditiveFunction, names: list[str]
) -> Iterator[tuple[str, float, float]]:
    """Yield the name, value and variance of the intercept, slopes and levels."""
    means = np.concatenate([[1.0], *function.means])
    yield "intercept", function.intercept, means @ function.covariance @ means
    order = sorted(range(len(function.terms)), key=lambda j: function.terms[j].columns)
    for position in order:
        term = function.terms[position]
        name = names[term.columns[0]]
        if isinstance(term, MissingTerm):
            yield f"{name}[(missing)]", *function.combination(position, np.ones(1))
        elif isinstance(term, LinearTerm) and _is_line(term):
            slope = term.slope(0, np.array([term.scale.origin])).rows(slice(None))[0]
            yield name, *function.combination(position, slope)
        elif term.levels is not None:
            labels = [f"{name}[{label}]" for label in name_levels(term.levels)[1:]]
            yield from zip(labels, *function.contrasts(position), strict=True)
