"""A module for each log format."""
