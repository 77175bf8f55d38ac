"""Each command on a small and a large input."""
