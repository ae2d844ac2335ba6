"""The default criterion of a Gaussian smoother."""
