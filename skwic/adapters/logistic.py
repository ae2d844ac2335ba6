"""The adapter for `LogisticRegression`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.utils import compute_class_weight

from skwic._typing import FloatArray, Parameters
from skwic.adapters.base import Adapter, Sample, Solver, register
from skwic.exceptions import CriterionUnavailableError
from skwic.families.classes import Multinomial, class_family
from skwic.fit.row_weight import RowWeight, bind_weight
from skwic.linear.penalized import PenalizedPath
from skwic.weights import ClassWeight


@register(LogisticRegression)
class LogisticAdapter(Adapter):
    """``Σ vᵢ log_lossᵢ + penalty / C``; from scikit-learn 1.10, ``alpha`` is 1 / C."""

    @property
    def takes_repeats(self) -> bool:
        return _l1_ratio(self.parameters) == 0

    def strength(self, sample: Sample, setting: Parameters) -> float:
        if setting.get("penalty", "deprecated") is None:
            return 0.0
        return float(
            setting["alpha"] if setting["C"] == "deprecated" else 1 / setting["C"]
        )

    def open_solver(
        self, sample: Sample, setting: Parameters, expected: Sequence[float]
    ) -> Solver:
        classes = np.unique(sample.y)
        codes = np.searchsorted(classes, sample.y)
        _check_classes(classes, np.bincount(codes, sample.weight))
        weight, own = sample.weight, None
        if setting["class_weight"] is not None:
            own = _class_weight(sample, setting["class_weight"], classes)
            weight = weight * own.values
            _check_classes(classes, np.bincount(codes, weight))
        l1_ratio, family = _l1_ratio(setting), class_family(codes, classes)
        if l1_ratio and len(classes) > 2:
            # Unlike a ridge penalty, this one changes under a rotation of the logits.
            family = Multinomial(codes, classes, np.eye(len(classes)))
        X, intercept = sample.X, setting["fit_intercept"]
        if intercept and setting["solver"] == "liblinear":
            X, intercept = _append_constant(X, setting["intercept_scaling"]), False
        return PenalizedPath(
            X, family, weight, intercept, l1_ratio=l1_ratio, own_weight=own
        )

    def predictor_of(self, model: Any, sample: Sample, fit: Any) -> FloatArray:
        logits = super().predictor_of(model, sample, fit)
        return (
            logits if logits.shape[1] == 1 else logits @ fit.problem.family.contrasts.T
        )


def _l1_ratio(setting: Parameters) -> float:
    # Until scikit-learn 1.10, an explicit penalty overrides l1_ratio.
    ratios = {None: 0.0, "l2": 0.0, "l1": 1.0}
    return ratios.get(setting.get("penalty", "deprecated"), setting["l1_ratio"] or 0.0)


def _class_weight(sample: Sample, rule: Any, classes: np.ndarray) -> RowWeight:
    factors = compute_class_weight(
        rule, classes=classes, y=sample.y, sample_weight=sample.weight
    )
    function = ClassWeight(dict(zip(classes, factors, strict=True)))
    return bind_weight(function, sample.X, sample.y, "class_weight")


def _check_classes(classes: np.ndarray, totals: np.ndarray) -> None:
    if not totals.all():
        raise CriterionUnavailableError(
            f"the class {classes.tolist()[totals.argmin()]!r} has no weight"
        )


def _append_constant(X: Any, scaling: float | str) -> Any:
    """Return X with the column that liblinear adds, and penalizes, for an intercept."""
    column = np.full((X.shape[0], 1), 1.0 if scaling == "deprecated" else scaling)
    if sparse.issparse(X):
        return sparse.hstack([X, column], "csr")
    return np.hstack([X, column])
