"""Noise that neighbouring rows share: its model, and how it is told from signal."""

from skwic.dependence.detection import find_noise, looks_serial
from skwic.dependence.noise import SerialNoise, check_autocorrelation
from skwic.dependence.places import Places

__all__ = [
    "Places",
    "SerialNoise",
    "check_autocorrelation",
    "find_noise",
    "looks_serial",
]
