"""`safari bench`: a file for each benchmark."""
