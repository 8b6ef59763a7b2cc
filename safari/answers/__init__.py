"""What safari says of a run, whichever engine said it."""
