"""What agent frameworks save of a run, other than a list of messages."""
