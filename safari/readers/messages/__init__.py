"""From one message, in any dialect, to the steps of a run."""
