"""The adapter for `LogisticRegression`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import compute_class_weight

from skwic._typing import FloatArray, Parameters
from skwic.adapters.base import Adapter, Sample
from skwic.adapters.penalized import PenalizedPath
from skwic.exceptions import CriterionUnavailableError
from skwic.fit import Fit
from skwic.losses.classes import MultinomialLoss, class_loss
from skwic.row_weight import RowWeight, bind_weight
from skwic.weights import ClassWeight


class LogisticAdapter(Adapter):
    """``Σ vᵢ log_lossᵢ + penalty / C``; from scikit-learn 1.10, ``alpha`` is 1 / C."""

    @property
    def takes_repeats(self) -> bool:
        return _l1_ratio(self._parameters) == 0

    def _rehearsal_targets(self, sample: Sample) -> np.ndarray:
        return np.unique(sample.y)

    def _start_path(
        self, sample: Sample, settings: Sequence[Parameters]
    ) -> Callable[[Parameters], Fit]:
        shared = settings[0]
        classes = np.unique(sample.y)
        codes = np.searchsorted(classes, sample.y)
        _check_classes(classes, np.bincount(codes, sample.weight))
        weight, own = sample.weight, None
        if shared["class_weight"] is not None:
            own = _class_weight(sample, shared["class_weight"], classes)
            weight = weight * own.values
            _check_classes(classes, np.bincount(codes, weight))
        l1_ratio, loss = _l1_ratio(shared), class_loss(codes, classes)
        if l1_ratio and len(classes) > 2:
            # Unlike a ridge penalty, this one changes under a rotation of the logits.
            loss = MultinomialLoss(codes, classes, np.eye(len(classes)))
        X, intercept = sample.X, shared["fit_intercept"]
        if intercept and shared["solver"] == "liblinear":
            X, intercept = _append_constant(X, shared["intercept_scaling"]), False
        path = PenalizedPath(X, loss, weight, intercept, l1_ratio, own_weight=own)
        return lambda s: path.fit(_strength(s), self._refit(sample, s))

    def _agrees(self, sample: Sample, fit: Any, predictor: FloatArray) -> bool:
        if isinstance(loss := fit.problem.loss, MultinomialLoss):
            predictor = predictor @ loss.contrasts.T
        return super()._agrees(sample, fit, predictor)


def _strength(setting: Parameters) -> float:
    if setting.get("penalty", "deprecated") is None:
        return 0.0
    return float(setting["alpha"] if setting["C"] == "deprecated" else 1 / setting["C"])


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
