"""Frames and statistics to scores: likelihood ratios, subspaces, cohorts and calibration."""
