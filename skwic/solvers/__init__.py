"""The numerical methods that several kinds of model share."""
