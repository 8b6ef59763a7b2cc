"""Folds, intervals, metrics and correlations."""
