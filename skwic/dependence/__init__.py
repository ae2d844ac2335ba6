"""Noise that neighbouring rows share: its model, and how it is told from signal."""

from skwic.dependence.detection import find_noise, looks_serial
from skwic.dependence.noise import SerialNoise, check_autocorrelation
from skwic.dependence.places import Places
from skwic.dependence.units import Units, centred, find_units, is_sorted

__all__ = [
    "Places",
    "SerialNoise",
    "Units",
    "centred",
    "check_autocorrelation",
    "find_noise",
    "find_units",
    "is_sorted",
    "looks_serial",
]
