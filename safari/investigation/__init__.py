"""Fault attribution: the SAFARI loop and the offline ranker."""
