"""Gaussian mixtures: parameters, statistics, EM and MAP. Knows nothing of speech."""
