"""The logs of coding agents."""
