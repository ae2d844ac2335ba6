"""`DistributionModel`, for SciPy's families."""
