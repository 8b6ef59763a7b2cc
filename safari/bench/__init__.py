"""Measurement against labelled runs."""
