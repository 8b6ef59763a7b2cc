"""What two kinds of example in a prompt teach a model."""
