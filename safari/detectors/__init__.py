"""Detectors state what a log proves, as findings. They use no model and have no weights."""
