"""Linear models: `WeightedLogistic`, and the paths and fits that others build on."""
