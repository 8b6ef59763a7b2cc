"""Failure risk without a language model."""
