"""Checks: assertions about a run that are kept as data, run as a gate, and proposed from a fault."""
