"""Recording an agent through a local endpoint, and running it again from any step."""
