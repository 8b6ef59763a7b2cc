"""One engine over many runs."""
