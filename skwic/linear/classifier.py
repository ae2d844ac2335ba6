"""What skwic's classifiers share: labels, class weights, the tilt and predictions."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from skwic._typing import Data, FloatArray, IntArray, Weight
from skwic.families.classes import (
    class_log_probability,
    class_probability,
    likeliest_class,
)
from skwic.fit.row_weight import RowWeight, bind_own_weight, bind_weight
from skwic.weights import ClassWeight


class ClassTargets(NamedTuple):
    """Encoded labels with their weights."""

    codes: IntArray
    weight: FloatArray
    own_weight: RowWeight | None
    tilt: FloatArray | float


class WeightedClassifierMixin(ClassifierMixin, ABC):
    """A classifier with `weight_function`, `class_weight` and `untilt`."""

    weight_function: Any
    class_weight: Any
    untilt: bool
    __metadata_request__score: ClassVar = {"sample_weight": True}

    def _encode_targets(
        self, X: Data, y: Data, labels: np.ndarray, sample_weight: Weight
    ) -> ClassTargets:
        """Set ``classes_``. X and y are as given; `labels` is y after validation."""
        if labels.dtype.kind not in "biu":
            check_classification_targets(labels)
        sample = bind_weight(sample_weight, X, y)
        self.classes_ = np.unique(labels[sample.values > 0])
        if len(self.classes_) < 2:
            raise ValueError(
                f"y holds one class only, {self.classes_.item(0)!r}, among rows of "
                "positive weight. A classifier needs rows of at least two classes."
            )
        codes = np.searchsorted(self.classes_, labels).clip(max=len(self.classes_) - 1)
        totals = np.bincount(codes, sample.values)
        own = self._own_weight(X, y, labels, totals)
        weight = sample.values if own is None else own.values * sample.values
        if not (present := np.bincount(codes, weight) > 0).all():
            raise ValueError(
                f"The class {self.classes_[~present].item(0)!r} has zero weight. Give "
                "it a positive weight, or leave its rows out."
            )
        tilt = self._tilt(own) if self.untilt and own is not None else 0.0
        return ClassTargets(codes, weight, own, tilt)

    def _own_weight(
        self, X: Data, y: Data, labels: np.ndarray, totals: FloatArray
    ) -> RowWeight | None:
        own = bind_own_weight(self.weight_function, X, y)
        if (factors := self.class_weight) is None:
            return own
        if isinstance(factors, str) and factors == "balanced":
            factors = dict(zip(self.classes_, totals.mean() / totals, strict=True))
        if not isinstance(factors, Mapping):
            raise ValueError(
                f"class_weight must be None, 'balanced' or a dict; got {factors!r}."
            )
        by_class = bind_weight(ClassWeight(factors), X, labels, "class_weight")
        return by_class if own is None else by_class * own

    def _tilt(self, weight: RowWeight) -> FloatArray | float:
        """Return what the estimator's own weights add to the decision values."""
        rows = weight.values > 0
        by_class = np.array([weight.at(label)[rows] for label in self.classes_])
        if (by_class > 0).all():
            tilt = np.log(by_class) - np.log(by_class).mean(axis=0)
            if np.allclose(tilt, tilt[:, :1]):
                return tilt[1, 0] - tilt[0, 0] if len(tilt) == 2 else tilt[:, 0]
        raise ValueError(
            "untilt=True needs weights that favour a class by the same factor in every "
            "row. Use class_weight, or ClassWeight times a weight on X."
        )

    def score(self, X: Data, y: Data, sample_weight: Weight = None) -> float:
        """Return the accuracy on X and y, under an array or function of weights."""
        return super().score(X, y, bind_weight(sample_weight, X, y).values)

    @abstractmethod
    def decision_function(self, X: Data) -> FloatArray:
        """Return log-odds (n_samples,), or logits (n_samples, n_classes)."""

    def predict(self, X: Data) -> np.ndarray:
        """Return the likeliest class of each row of X, shape (n_samples,)."""
        position = likeliest_class(self.decision_function(X))
        return self.classes_[position]

    def predict_proba(self, X: Data) -> FloatArray:
        """Return the probabilities of ``classes_``, shape (n_samples, n_classes)."""
        return class_probability(self.decision_function(X))

    def predict_log_proba(self, X: Data) -> FloatArray:
        """Return the logarithm of `predict_proba`."""
        return class_log_probability(self.decision_function(X))
