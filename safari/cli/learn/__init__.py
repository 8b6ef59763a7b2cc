"""`safari learn`: a file for each command."""
