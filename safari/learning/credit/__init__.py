"""Advantages for each run and each turn, for reinforcement learning."""
