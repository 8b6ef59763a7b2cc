"""Verdicts from binary questions."""
