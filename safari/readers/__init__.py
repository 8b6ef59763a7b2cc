"""Log files in, runs out."""
