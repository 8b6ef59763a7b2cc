"""A result in words, which every kind of report draws."""
