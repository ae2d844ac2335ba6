"""Models that are given by a log-density: distributions, copulas and your own."""
