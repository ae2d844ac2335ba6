"""Make scikit-learn's scorers, and find out which arguments each takes."""

from inspect import signature
from typing import Any

from sklearn.metrics import check_scoring
from sklearn.utils.metadata_routing import get_routing_for_object, process_routing

from skwic._typing import Parameters
from skwic._warn import warn
from skwic.search.pipelines import route_to_final


def make_scorers(estimator: Any, scoring: Any) -> Any:
    """Return GridSearchCV's ``scorer_``: one scorer, or a dict of them."""
    scorer = check_scoring(estimator, scoring, allow_none=True)
    if not isinstance(scoring, list | tuple | set | dict):
        return scorer
    return {k: check_scoring(estimator, v) for k, v in name_scorers(scoring).items()}


def name_scorers(scorers: Any) -> dict[str, Any]:
    """Return scorers, or a ``scoring``, by name; a lone one is called "score"."""
    if isinstance(scorers, list | tuple | set):
        return {name: name for name in scorers}
    return scorers if isinstance(scorers, dict) else {"score": scorers}


def route_to_scorers(
    search: Any, scorers: Any, params: Parameters
) -> dict[str, Parameters]:
    """Share out among the scorers what routing sent to the search's ``scoring``."""
    if isinstance(scorers, dict):
        together = check_scoring(search.estimator, search.scoring)
        routed = process_routing(together, "score", **params)
        return {name: dict(routed[name].score) for name in scorers}
    if search.scoring is None and (
        weight := route_to_final(search.estimator, "score", params)
    ):
        others = {key: value for key, value in params.items() if value != weight}
        return {"score": others | {"sample_weight": weight}}
    return {"score": dict(params)}


def drop_unsupported_weights(scorer: Any, params: Parameters, required: bool) -> None:
    """Remove ``sample_weight`` from `params`, with a warning, if the scorer takes none.

    `scorer` may also be an estimator's ``score`` method.
    """
    if "sample_weight" not in params or _takes_weights(scorer):
        return
    problem = f"The scoring {getattr(scorer, '__qualname__', scorer)} does not support"
    if required:
        raise ValueError(
            f"{problem} sample_weight, which score_weight needs. Pick another."
        )
    warn(f"{problem} sample_weight, so its scores are not weighted.")
    del params["sample_weight"]


def _takes_weights(scorer: Any) -> bool:
    if hasattr(scorer, "set_score_request"):
        # Such a scorer's signature has sample_weight even if its metric's has not.
        return "sample_weight" in get_routing_for_object(scorer).score.requests
    return "sample_weight" in signature(scorer).parameters
