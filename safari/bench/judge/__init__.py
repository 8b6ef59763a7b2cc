"""Measuring the judge against people's scores."""
