"""Ranking a run's steps by how likely each is to be the decisive fault, with no language model."""
