"""Measuring the risk score against outcomes."""
