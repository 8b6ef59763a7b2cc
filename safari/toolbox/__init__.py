"""The tools that look into a run, and the masked view that they share."""
