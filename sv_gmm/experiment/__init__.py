"""Whole experiments: from a settings file to models, scores, error rates and reports."""
