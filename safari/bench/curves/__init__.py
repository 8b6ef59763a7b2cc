"""Measuring how well a model reads series, with the three tasks of BEDTime (arXiv 2509.05215)."""
