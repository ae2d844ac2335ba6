"""What is known of a Pipeline's transformers without running them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline

# These learn a few numbers from each column, which no one row can sway.
_COLUMNWISE_PACKAGES = (
    "preprocessing",
    "feature_extraction",
    "feature_selection",
    "random_projection",
)
# A projection leans towards its training rows by about the ratio of columns to rows,
# and a kernel approximation by the share of rows that are its landmarks.
_ROWS_PER_COLUMN = 10


def list_transformers(step: Any) -> Iterator[Any]:
    """Yield the estimators inside scikit-learn's containers, fitted ones if any."""
    if type(step) is Pipeline:
        parts = [part for _, part in step.steps]
    elif type(step) is FeatureUnion:
        parts = [part for _, part in step.transformer_list]
    elif type(step) is ColumnTransformer:
        unfitted = [*step.transformers, (None, step.remainder, None)]
        parts = [part for _, part, _ in getattr(step, "transformers_", unfitted)]
    else:
        parts = []
        if hasattr(step, "fit"):
            yield step
    for part in parts:
        yield from list_transformers(part)


def is_stock(transformer: Any) -> bool:
    """Return whether the transformer is one of scikit-learn's own."""
    return type(transformer).__module__.startswith("sklearn.")


def treats_rows_alike(transformer: Any, n_samples: int) -> bool:
    """Return whether a fitted transformer is known not to favour its training rows."""
    if not is_stock(transformer):
        return False
    package = type(transformer).__module__.split(".")[1]
    if package == "decomposition" and not hasattr(transformer, "kernel"):
        return n_samples >= _ROWS_PER_COLUMN * getattr(transformer, "n_features_in_", 0)
    if package == "kernel_approximation":
        n_landmarks, *_ = np.shape(getattr(transformer, "components_", []))
        return n_samples >= _ROWS_PER_COLUMN * n_landmarks
    return package in _COLUMNWISE_PACKAGES or isinstance(
        transformer, SimpleImputer | MissingIndicator
    )
