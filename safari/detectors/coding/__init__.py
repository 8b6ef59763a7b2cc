"""Detectors for runs that edit files and run commands."""
