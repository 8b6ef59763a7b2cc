"""Fitting the ranker and the risk profile to labelled runs."""
