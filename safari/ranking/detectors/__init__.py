"""Each module looks for one family of faults in a run."""
