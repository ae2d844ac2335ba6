"""Sort the arguments of ``fit`` into weights, groups and the estimator's own."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.utils import _safe_indexing, indexable
from sklearn.utils.metadata_routing import process_routing

from skwic._typing import Data, IntArray, Parameters, Weight
from skwic._validation import are_whole, check_option, count_rows, encode_groups
from skwic.fit import Fit
from skwic.fit.focus import WEIGHT_KINDS, Focus
from skwic.fit.row_weight import RowWeight, bind_weight, check_some_weight
from skwic.search.pipelines import configure, find_final, fit_prefix, route_to_final
from skwic.search.scorers import name_scorers, route_to_scorers


@dataclass(eq=False)
class Arguments:
    """The data of a search, with every weight checked and evaluated.

    Attributes
    ----------
    X, y, groups
        As given.
    fit_params, split_params : dict
        For the estimator and the splitter.
    final_params : dict
        For the last step of a Pipeline, whatever a candidate calls that step.
    score_params : dict of dicts
        For each scorer, by its name.
    sample_weight, score_weight : RowWeight or None
        For the criterion.
    weight_kind : str
        What `sample_weight` means.
    origin : ndarray or None
        Where rows have been repeated, the given row that each one is.
    blocks : ndarray or None
        Runs of dependent rows, which the criterion treats as groups.
    hands_on_groups : bool
        Whether a last step that takes `groups` gets them.
    """

    X: Data
    y: Data
    groups: Data = None
    fit_params: Parameters = field(default_factory=dict)
    split_params: Parameters = field(default_factory=dict)
    final_params: Parameters = field(default_factory=dict)
    score_params: dict[str, Parameters] = field(default_factory=dict)
    sample_weight: RowWeight | None = None
    score_weight: RowWeight | None = None
    weight_kind: str = "importance"
    origin: IntArray | None = None
    blocks: IntArray | None = None
    hands_on_groups: bool = True

    def focus_for(self, fit: Fit) -> Focus:
        """Return what the criterion weights, for fits with this one's weights."""
        kind = self.weight_kind
        if kind == "importance" and fit.key.kind == "discrete" and self._are_rates:
            kind = "precision"
        weights = self.sample_weight, self.score_weight
        units = self.group_codes if self.blocks is None else self.blocks
        return Focus.of(fit, *weights, units, kind)

    @cached_property
    def _are_rates(self) -> bool:
        """Whether y holds fractions that the weights turn into whole counts."""
        if self.sample_weight is None:
            return False
        y, weight = np.asarray(self.y).ravel(), self.sample_weight.values
        is_number = y.dtype.kind == "f" and y.shape == weight.shape
        return is_number and not are_whole(y[weight > 0]) and are_whole(y * weight)

    def take(self, rows: IntArray) -> "Arguments":
        """Return the arguments of these rows."""
        data = self.take_rows(
            {k: getattr(self, k) for k in ("X", "y", "groups", "blocks")}, rows
        )
        for name in ("fit_params", "split_params", "final_params"):
            data[name] = self.take_rows(getattr(self, name), rows)
        data["score_params"] = {
            name: self.take_rows(own, rows) for name, own in self.score_params.items()
        }
        for name in ("sample_weight", "score_weight"):
            data[name] = (weight := getattr(self, name)) and weight.take(rows)
        return replace(self, **data)

    def params_for(self, estimator: Any) -> Parameters:
        """Return the keyword arguments of ``estimator.fit``."""
        (final, address), own = find_final(estimator), self.final_params
        has_groups = self.groups is not None and self.hands_on_groups
        wants_groups = has_groups and getattr(final, "takes_groups", False)
        if wants_groups and not get_config()["enable_metadata_routing"]:
            own = own | {"groups": self.groups}
        return self.fit_params | {address + k: v for k, v in own.items()}

    def take_rows(self, params: Parameters, rows: IntArray) -> Parameters:
        """Return these rows of each argument that has one entry per row."""
        n_samples = count_rows(self.X)
        taken = dict(params)
        for name, value in params.items():
            if _length(value) == n_samples:
                # Plain indexing is many times faster, and this runs in every fold.
                is_array = isinstance(value, np.ndarray)
                taken[name] = value[rows] if is_array else _safe_indexing(value, rows)
        return taken

    @cached_property
    def group_codes(self) -> IntArray | None:
        """The groups as 0, 1, ..."""
        codes = encode_groups(self.groups, count_rows(self.X))
        if codes is not None and not codes.any():
            raise ValueError(
                "groups holds one label, so nothing can be left out. Give at least two."
            )
        return codes


def _length(value: Any) -> int | None:
    if isinstance(value, list | tuple):
        return len(value)
    return next(iter(getattr(value, "shape", ())), None)


def gather(
    search: Any, first: Parameters, scorers: Any, X: Data, y: Data, params: Parameters
) -> Arguments:
    """Return the arguments of a search whose first candidate is `first`.

    The weights may be spelled ``sample_weight``, ``step__sample_weight`` or as a routed
    alias.
    """
    if not (isinstance(X, np.ndarray) and _length(y) == _length(X)):
        X, y = indexable(X, y)
    check_option(search.weight_kind, "weight_kind", WEIGHT_KINDS)
    params = dict(params)
    if (score_weight := params.pop("score_weight", None)) is None:
        score_weight = search.score_weight
    elif search.score_weight is not None:
        raise ValueError("Pass score_weight to the search or to its fit, not to both.")
    arguments = Arguments(X, y, params.get("groups"), weight_kind=search.weight_kind)
    arguments.score_params = {name: {} for name in name_scorers(scorers)}
    binder = _Binder(search.estimator, first, arguments)
    if params and get_config()["enable_metadata_routing"]:
        _route(arguments, search, scorers, params, binder)
    elif params:
        _spell(arguments, find_final(search.estimator, first)[1], params, binder)
    if score_weight is not None:
        arguments.score_weight = weight = binder.bind(score_weight, "score_weight")
        for own in arguments.score_params.values():
            own["sample_weight"] = own.get("sample_weight", 1.0) * weight.values
            check_some_weight(own["sample_weight"])
    return arguments


@dataclass
class _Binder:
    """Evaluates weights on the X and y that the final estimator wants them to see."""

    estimator: Any
    first: Parameters
    arguments: Arguments

    def bind(self, weight: Weight, name: str) -> RowWeight:
        X, y = self.arguments.X, self.arguments.y
        final, _ = find_final(self.estimator, self.first)
        if callable(weight) and hasattr(final, "weight_arguments"):
            estimator = configure(self.estimator, self.first)
            given = self.arguments.sample_weight
            X, y = find_final(estimator)[0].weight_arguments(
                fit_prefix(estimator, X, y, {}).X, y, given and given.values
            )
        return bind_weight(weight, X, y, name)

    def bind_all(self, params: Parameters, names: Any) -> dict[str, RowWeight]:
        given = [name for name in params if name in names and params[name] is not None]
        return {name: self.bind(params[name], name) for name in given}


def _spell(
    arguments: Arguments, address: str, params: Parameters, binder: _Binder
) -> None:
    """Fill in the arguments by their names, as when routing is off."""
    names = [name for name in params if name.rpartition("__")[2] == "sample_weight"]
    weights = binder.bind_all(params, names)
    arguments.fit_params = params | {name: w.values for name, w in weights.items()}
    arguments.split_params["groups"] = arguments.fit_params.pop("groups", None)
    if address and {"sample_weight", address + "sample_weight"} <= weights.keys():
        raise ValueError(f"Pass sample_weight or {address}sample_weight, not both.")
    if "sample_weight" in weights:
        weight = arguments.fit_params.pop("sample_weight")
        arguments.final_params["sample_weight"] = weight
    for name, row_weight in weights.items():
        if name == "sample_weight" or name.startswith(address):
            arguments.sample_weight = row_weight
            for own in arguments.score_params.values():
                own["sample_weight"] = row_weight.values


def _route(
    arguments: Arguments, search: Any, scorers: Any, params: Parameters, binder: _Binder
) -> None:
    """Fill in the arguments by metadata routing."""
    # Routing the names shows which argument each receiver gets, under any alias.
    given = {name: name for name, value in params.items() if value is not None}
    routed = process_routing(search, "fit", **given)
    fit_name = route_to_final(search.estimator, "fit", routed.estimator.fit)
    to_scorers = route_to_scorers(search, scorers, routed.scorer.score)
    for name, scorer in name_scorers(scorers).items():
        # A scorer can decline "sample_weight". It cannot decline an alias that it has
        # not heard of, and a plain function makes no requests at all.
        can_decline = "sample_weight" in given and hasattr(
            scorer, "get_metadata_routing"
        )
        if fit_name and not can_decline:
            to_scorers[name].setdefault("sample_weight", fit_name)
    score_names = [names.get("sample_weight") for names in to_scorers.values()]
    weights = binder.bind_all(params, [fit_name, *score_names, "sample_weight"])
    values = params | {name: weight.values for name, weight in weights.items()}

    def look_up(names: Parameters) -> Parameters:
        return {key: values[name] for key, name in names.items()}

    arguments.fit_params = look_up(routed.estimator.fit)
    arguments.split_params = look_up(routed.splitter.split)
    arguments.score_params = {k: look_up(names) for k, names in to_scorers.items()}
    arguments.groups = arguments.split_params.get("groups", arguments.groups)
    arguments.sample_weight = weights.get(score_names[0] or fit_name)
