"""Timings of sv-gmm: beside its peers, and on small and large inputs."""
