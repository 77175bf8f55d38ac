"""The trained system, its file, and how it is trained."""
