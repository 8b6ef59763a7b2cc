"""Training signal from attributed failures."""
