"""Many runs at once: what sets the failed ones apart, and how two versions differ."""
