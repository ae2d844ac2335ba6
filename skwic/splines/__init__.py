"""P-splines: additive models, and batches of series."""
