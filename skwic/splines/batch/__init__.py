"""Smooth many series at once, each with its own penalty."""

from skwic.splines.batch.result import BatchResult
from skwic.splines.batch.smooth import smooth_batch

__all__ = ["BatchResult", "smooth_batch"]
