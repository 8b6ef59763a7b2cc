"""Labelled sets of runs, and tables of labels."""
