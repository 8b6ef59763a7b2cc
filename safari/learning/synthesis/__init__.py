"""Synthetic requests from one differentially private steering vector (the EPSVec method)."""
