"""Warnings that point at the user's line, however deep they arise."""

import sys
import warnings
from types import FrameType

# Frames of these packages lie between the user's call and skwic's warning.
_LIBRARIES = ("skwic", "sklearn", "joblib", "contextlib")


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Issue a warning in the name of the nearest caller outside the libraries."""
    frame, level = sys._getframe(), 1
    while frame.f_back and _package(frame) in _LIBRARIES:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def _package(frame: FrameType) -> str:
    return frame.f_globals.get("__name__", "").partition(".")[0]
