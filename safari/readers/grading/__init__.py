"""Whether a run's outcome says anything about the agent. It does not if the grader or the provider broke."""
