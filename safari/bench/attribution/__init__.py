"""Measuring attribution against labelled faults."""
