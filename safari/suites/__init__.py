"""A suite says once how to run, reset and grade an agent, and on which tasks."""
