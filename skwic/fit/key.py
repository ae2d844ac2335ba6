"""What a loss measures."""

from collections.abc import Hashable
from typing import Literal, NamedTuple


class LossKey(NamedTuple):
    """What a fit's loss measures. Criteria compare only fits with equal keys.

    Attributes
    ----------
    kind : {"continuous", "discrete", "quantile", "table"}
        A log-density, a log-probability, a check loss or a table's divergence.
    detail : hashable, default=None
        The quantile of a check loss, or whatever else narrows the comparison.
    """

    kind: Literal["continuous", "discrete", "quantile", "table"]
    detail: Hashable = None
