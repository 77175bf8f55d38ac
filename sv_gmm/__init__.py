"""Speaker verification with Gaussian mixtures."""
