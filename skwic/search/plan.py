"""Group a grid's candidates by Pipeline prefix, and then by path."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from sklearn import get_config
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline

from skwic._typing import Data, Parameters
from skwic.adapters import adapt
from skwic.exceptions import CriterionUnavailableError
from skwic.fit import Fit, PathEstimator
from skwic.search.pipelines import configure, find_final, replace_final

MAX_CANDIDATES = 1_000_000


@dataclass
class Path:
    """Candidates that one call of ``fit_path`` serves.

    Attributes
    ----------
    estimator : PathEstimator
        The final estimator or its adapter, with all other parameters set.
    indices : list of int
        The candidates' positions in the grid, in the order of fitting.
    candidates : list of dict
        Their values of the path's parameters.
    """

    estimator: PathEstimator
    indices: list[int] = field(default_factory=list)
    candidates: list[Parameters] = field(default_factory=list)

    @property
    def orders(self) -> Mapping[str, str]:
        """The estimator's ``path_parameters``, which are optional."""
        return getattr(self.estimator, "path_parameters", {})

    def fit(self, X: Data, y: Data, params: Parameters) -> Iterator[Fit | Exception]:
        """Yield the candidates' fits, given the keyword arguments of ``fit``."""
        params = dict(params)
        weight = params.pop("sample_weight", None)
        return self.estimator.fit_path(X, y, self.candidates, weight, **params)

    def fit_first(self, X: Data, y: Data, params: Parameters) -> Fit:
        """Return the first candidate's fit, or raise its error."""
        if isinstance(fit := next(iter(self.fit(X, y, params))), Exception):
            raise fit
        return fit


@dataclass
class Branch:
    """The paths that share the steps of `estimator` before its last."""

    estimator: Any
    paths: list[Path] = field(default_factory=list)


def list_candidates(param_grid: Any) -> list[Parameters]:
    """Return the grid's candidates in GridSearchCV's order."""
    grid = ParameterGrid(param_grid)
    # len() would overflow on the largest grids.
    if (size := grid.__len__()) > MAX_CANDIDATES:
        raise ValueError(
            f"The grid has {size:,} candidates, above the limit of {MAX_CANDIDATES:,}. "
            "Search a coarser grid, and then a finer one around its winner."
        )
    if size == 0:
        raise ValueError("No fits were performed: param_grid holds no candidates.")
    return list(grid)


def plan(estimator: Any, candidates: Sequence[Parameters]) -> list[Branch]:
    """Return the work to do, or refuse if some candidate has no path."""
    layouts: dict[Hashable, _Layout] = {}
    branches: dict[Hashable, Branch] = {}
    paths: dict[Hashable, Path] = {}
    for index, candidate in enumerate(candidates):
        final, address = find_final(estimator, candidate)
        layout_key = (id(final), address, *candidate)
        if (layout := layouts.get(layout_key)) is None:
            layout = layouts[layout_key] = _Layout(final, address, candidate)
        path_key = (id(final), address, _identify(candidate, layout.shared))
        if (path := paths.get(path_key)) is None:
            path = paths[path_key] = layout.new_path(candidate)
            if (branch_key := layout.branch_key(candidate)) not in branches:
                branches[branch_key] = layout.new_branch(estimator, candidate)
            branches[branch_key].paths.append(path)
        path.indices.append(index)
        path.candidates.append({own: candidate[name] for name, own in layout.on_path})
    for path in paths.values():
        _sort(path)
    return list(branches.values())


class _Layout:
    """The roles of a candidate's parameters: prefix, final step, or along its path."""

    def __init__(self, final: Any, address: str, candidate: Parameters) -> None:
        self.final = final
        self.path_estimator = find_path_estimator(final)
        cheap = getattr(self.path_estimator, "path_parameters", {})
        own = {k: k[len(address) :] for k in candidate if k.startswith(address)}
        self.on_path = [(k, name) for k, name in own.items() if name in cheap]
        self.off_path = [(k, name) for k, name in own.items() if name not in cheap]
        self.prefix = [k for k in candidate if k not in own and k + "__" != address]
        self.shared = self.prefix + [k for k, _ in self.off_path]

    def new_path(self, candidate: Parameters) -> Path:
        final = self.final
        parameters = {own: candidate[name] for name, own in self.off_path}
        if any("__" in name for name in parameters):
            final = configure(final, parameters)
        elif parameters:
            # fit_path changes nothing, so the cost of `clone` can be spared.
            final = copy(final).set_params(**parameters)
        path_estimator = (
            find_path_estimator(final) if parameters else self.path_estimator
        )
        if path_estimator is None:
            raise CriterionUnavailableError(_explain_no_path(final))
        return Path(path_estimator)

    def branch_key(self, candidate: Parameters) -> Hashable:
        # Under routing, the metadata that a prefix hands on depends on its receiver.
        receiver = id(self.final) if get_config()["enable_metadata_routing"] else None
        return receiver, _identify(candidate, self.prefix)

    def new_branch(self, estimator: Any, candidate: Parameters) -> Branch:
        if self.prefix:
            estimator = configure(estimator, {k: candidate[k] for k in self.prefix})
        return Branch(replace_final(estimator, self.final))


def find_path_estimator(final: Any) -> Any:
    """Return the estimator if it has ``fit_path``, or else its adapter or None."""
    return final if has_path(final) else adapt(final)


def has_path(estimator: Any) -> bool:
    """Return whether it has ``fit_path``, and does not just hand on its attributes."""
    return hasattr(type(estimator), "fit_path") and hasattr(estimator, "fit_path")


def _explain_no_path(final: Any) -> str:
    kind = type(final)
    if isinstance(final, FrozenEstimator):
        return "a FrozenEstimator is not fitted to these rows"
    if isinstance(final, Pipeline):
        package = kind.__module__.partition(".")[0]
        return f"{package}'s {kind.__name__} may resample the rows between its steps"
    return f"{kind.__name__} has no likelihood that skwic can expand"


def _identify(candidate: Parameters, names: list[str]) -> Hashable:
    """Return a key that is equal for equal scalars and for identical objects."""
    key: list[Any] = []
    for name in names:
        value = candidate[name]
        is_scalar = isinstance(value, int | float | str)
        key.append((name, type(value), value if is_scalar else id(value)))
    return tuple(key)


def _sort(path: Path) -> None:
    """Order the candidates as the path prefers; values that are not numbers go last."""
    positions = list(range(len(path.indices)))
    for name, order in reversed(list(path.orders.items())):
        sign = -1.0 if order == "descending" else 1.0
        values: list[Any] = [candidate.get(name) for candidate in path.candidates]
        keys = [
            (0, sign * float(value)) if _is_number(value) else (1, 0.0)
            for value in values
        ]
        positions.sort(key=keys.__getitem__)
    path.indices = [path.indices[k] for k in positions]
    path.candidates = [path.candidates[k] for k in positions]


def _is_number(value: Any) -> bool:
    return isinstance(value, float | int | Real) and value == value
