"""Enrolled speakers: the store, and the Verifier that decides against it."""
