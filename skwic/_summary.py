"""Tables of results that read well as text and in a notebook."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

from skwic._validation import check_number

Table = Mapping[str, Any]

_MOST_ROWS = 60
_CAVEAT = "Errors and p-values do not allow for any search that chose this model."


class Summary(str):
    """Text that a notebook or a prompt shows as it is, without quotes."""

    __repr__ = str.__str__


class ModelSummary(Summary):
    """A fitted model's tables, as text; a notebook shows them as HTML.

    Attributes
    ----------
    coefficients, terms : dict of ndarray
        The tables in full, by column, as ``pandas.DataFrame`` takes them. A model
        without terms has an empty dict.
    """

    coefficients: Table
    terms: Table
    _html: str

    @classmethod
    def of(
        cls, title: str, coefficients: Table, terms: Table, notes: Sequence[str]
    ) -> "ModelSummary":
        """Lay out the tables that have rows."""
        tables = [_cells(table) for table in (terms, coefficients) if table]
        notes = [*notes, _CAVEAT]
        texts = ("\n".join(align(rows, 0)) for rows in tables)
        summary = cls("\n\n".join([title, *texts, "\n".join(notes)]))
        summary.coefficients, summary.terms = coefficients, terms
        body = "".join(map(_as_html, tables)) + "<br>".join(map(escape, notes))
        # The classes keep a notebook from reading dollar signs in names as formulas.
        summary._html = (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><b>{escape(title)}</b></p>{body}</div>"
        )
        return summary

    def _repr_html_(self) -> str:
        return self._html


def coefficient_table(
    names: Sequence[str],
    estimate: Any,
    variance: Any,
    freedom: Any,
    level: float,
    ratio: str | None = None,
) -> Table:
    """Return estimates with Student's tests and limits; `ratio` names their exp."""
    level = check_number(level, "level", 0, 1, strict=True)
    estimate, error = np.asarray(estimate, float), np.sqrt(variance)
    statistic = estimate / np.where(error > 0, error, np.nan)
    margin = stdtrit(freedom, (1 + level) / 2) * error
    table = {
        "name": np.array(names, object),
        "estimate": estimate,
        "std_error": error,
        "p_value": 2 * stdtr(freedom, -np.abs(statistic)),
        "lower": estimate - margin,
        "upper": estimate + margin,
    }
    if ratio is None:
        return table
    keys = {ratio: "estimate", "ratio_lower": "lower", "ratio_upper": "upper"}
    return table | {new: np.exp(table[old].clip(max=700)) for new, old in keys.items()}


def column_names(model: Any) -> list[str]:
    """Return what a fitted model's columns are called."""
    if hasattr(model, "feature_names_in_"):
        return list(model.feature_names_in_)
    return [f"x{position}" for position in range(model.n_features_in_)]


def align(table: list[list[str]], text_column: int) -> list[str]:
    """Right-align every column but that of text."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    pads = [str.rjust] * len(widths)
    pads[text_column] = str.ljust
    cells = (zip(pads, row, widths, strict=True) for row in table)
    return ["  ".join(pad(c, w) for pad, c, w in row).rstrip() for row in cells]


def _cells(table: Table) -> list[list[str]]:
    if "estimate" in table:
        # What is left of a vanished term is rounding.
        is_zero = np.abs(table["estimate"]) < 1e-3 * table["std_error"]
        table = {**table, "estimate": np.where(is_zero, 0.0, table["estimate"])}
    columns = (
        [_format(k, v) for v in values[:_MOST_ROWS]] for k, values in table.items()
    )
    rows = [
        [key.replace("_", " ") for key in table],
        *map(list, zip(*columns, strict=True)),
    ]
    rows[0][0] = "term" if "edf" in table else "coefficient"
    if (n_more := len(table["name"]) - _MOST_ROWS) > 0:
        rows.append([f"... and {n_more} more", *[""] * (len(table) - 1)])
    return rows


def _format(key: str, value: Any) -> str:
    if isinstance(value, str):
        return "".join(c if c.isprintable() else repr(c)[1:-1] for c in value)
    if np.isnan(value):
        return "-"
    if key == "p_value":
        return "<0.001" if value < 0.001 else f"{value:.3f}"
    if "ratio" in key and 0 < abs(value - 1) < 0.01:
        return f"{value:.{min(2 - int(np.log10(abs(value - 1))), 8)}f}"
    return f"{abs(value):.2f}" if key == "edf" else f"{value:.4g}"


def _as_html(rows: list[list[str]]) -> str:
    tags = ["th"] + ["td"] * (len(rows) - 1)
    lines = (
        "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row)
        for tag, row in zip(tags, rows, strict=True)
    )
    return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"
