"""Per-step measurements, shared by the offline ranker and the risk score."""
