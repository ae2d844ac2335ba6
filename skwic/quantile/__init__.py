"""Linear quantile regression, and `QuantileAR`."""
