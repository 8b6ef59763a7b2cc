"""Fitting a risk profile to runs with known outcomes."""
