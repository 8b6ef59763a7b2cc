"""Every prompt that a model reads, as text."""
