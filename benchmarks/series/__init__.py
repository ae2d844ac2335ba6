"""Smoothing of series: correlated noise, gaps in real series, and clouds."""
