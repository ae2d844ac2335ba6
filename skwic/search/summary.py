"""Write a search's results as text."""

from collections.abc import Mapping
from inspect import isfunction
from typing import Any

import numpy as np
from scipy.stats import rv_continuous, rv_discrete

from skwic._summary import Summary, align
from skwic.search.outcome import Outcome
from skwic.search.selection import list_metrics

_CRITERION_COLUMNS = {
    "ic": "ic",
    "delta_ic": "delta",
    "edf": "edf",
    "akaike_weight": "weight",
}


def summarize(search: Any, metric: str, n_rows: int) -> Summary:
    """Return a heading and the best `n_rows` candidates of a fitted search."""
    results = search.cv_results_
    order = np.argsort(results[f"rank_test_{metric}"], kind="stable").tolist()
    best = getattr(search, "best_index_", None)
    rows = order[:n_rows] + ([best] if best in order[n_rows:] else [])
    columns = {f"rank_test_{metric}": "rank"}
    columns |= {f"mean_test_{name}": name for name in list_metrics(results)}
    columns |= {k: title for k, title in _CRITERION_COLUMNS.items() if k in results}
    table = [["", *columns.values(), "parameters"]]
    for row in rows:
        cells = [_format_number(key, results[key][row]) for key in columns]
        parameters = format_parameters(results["params"][row])
        table.append(["*" if row == best else "", *cells, parameters])
    lines = [f"Criterion: {search.criterion_}, {search.criterion_reason_}."]
    if search.scoring is not None and search.criterion_ != "cv":
        lines.append(
            f"Ranked by {_name(search.scoring, metric)} on leave-out predictions."
        )
    if search.model_averaging and hasattr(search, "average_"):
        lines.append(f"Predictions average {len(search.average_.weights)} candidates.")
    lines += align(table, -1)
    if len(rows) < len(order):
        lines.append(f"... and {len(order) - len(rows)} more.")
    return Summary("\n".join(lines))


def describe(outcome: Outcome, parameters: Mapping[str, Any], verbose: int) -> str:
    """Return the line that `verbose` prints for one candidate."""
    line = f"[IC] END {format_parameters(parameters)}"
    if outcome.value is None:
        line += "; failed"
    elif verbose > 2:
        scores = (
            outcome.scores.test if outcome.scores else {"score": outcome.value.score}
        )
        line += "".join(f"; {name}={score:.3f}" for name, score in scores.items())
    return f"{line}; total time={outcome.fit_time + outcome.score_time:.3f}s"


def format_parameters(parameters: Mapping[str, Any]) -> str:
    """Return ``name=value`` pairs on one line."""
    return ", ".join(f"{k}={_format_value(value)}" for k, value in parameters.items())


def _name(scoring: Any, metric: str) -> str:
    return scoring if isinstance(scoring, str) else metric


def _format_value(value: Any) -> str:
    if isinstance(value, rv_continuous | rv_discrete):
        return value.name
    if isfunction(value):
        return value.__name__
    text = f"{value:.4g}" if isinstance(value, float) else " ".join(str(value).split())
    return text if len(text) <= 60 else text[:57] + "..."


def _format_number(key: str, value: Any) -> str:
    if key.startswith("rank"):
        return str(value)
    if key.startswith("mean"):
        return f"{value:#.5g}"
    if key == "akaike_weight":
        return f"{value:.3f}"
    return f"{value:.2f}" if abs(value) >= 0.1 or value == 0 else f"{value:.2g}"
